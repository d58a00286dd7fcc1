"""Magnetic mirror descent (arXiv 2206.05825) as a module with its own `loss` and `after_update`.

It adds two KL terms to PPO's loss. One keeps each step near the policy that played, and the other
pulls towards a magnet: a slow average of past policies, which damps the cycles of self-play.

python examples/mirror_descent.py [STEPS]
war-env train --opponent self --set module=examples/mirror_descent.py:Net --set module.pull=0.2
"""

import copy
import sys
import tempfile

from torch import nn

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train


def mlp(inputs, outputs, width=64):
    hidden = nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def kl(logits, others):
    # Transposed, since torch is slow along so short a last axis.
    log_p, log_q = logits.T.log_softmax(0), others.T.log_softmax(0)
    return (log_p.exp() * (log_p - log_q)).sum(0).mean()


class Net(nn.Module):
    def __init__(self, observation_size, action_count, pull=0.1, stay=0.1, magnet_rate=0.05):
        super().__init__()
        self.pull, self.stay, self.magnet_rate = pull, stay, magnet_rate
        self.actor, self.value = mlp(observation_size, action_count), mlp(observation_size, 1)
        self.magnet = copy.deepcopy(self.actor).requires_grad_(False)

    def forward(self, obs):
        return self.actor(obs), self.value(obs)

    def loss(self, batch):
        to_magnet = kl(batch.logits, self.magnet(batch.obs))
        batch.log("kl_to_magnet", to_magnet)
        to_old = kl(batch.logits, batch.old_logits)
        return batch.ppo_loss + self.pull * to_magnet + self.stay * to_old

    def after_update(self, steps):
        for slow, fast in zip(self.magnet.parameters(), self.actor.parameters(), strict=True):
            slow.lerp_(fast, self.magnet_rate)


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    game = {"rules": war_env.Rules.tiny(), "observation": "table", "opponents": ("self",)}
    sizes = {"steps": steps, "num_envs": 1024, "n_steps": 6, "batch_size": 2048, "learn_share": 1}
    settings = MuonPPOSettings(module=f"{__file__}:Net", score_points=1, **game, **sizes)
    with tempfile.TemporaryDirectory() as folder:
        run = train(settings, folder)
        print(f"a best response scores {war_env.best_response(run.agent).score:.1%}")
