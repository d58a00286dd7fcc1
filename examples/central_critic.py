"""A critic that sees all the cards, and a head that learns to predict the other hand.

Both serve training alone. The saved agent is `forward`, which sees what its seat sees.

python examples/central_critic.py [STEPS]
war-env train --opponent self --set module=examples/central_critic.py:Net --set module.guess=0.5
"""

import sys
import tempfile

from torch import nn

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train

RANKS = 13  # an observation begins with this many values for each slot of its hand
PILES = 4 * 52  # a full state has both observations, and then both piles and both pots


def hidden_layers(inputs, width):
    first, second = nn.Linear(inputs, width), nn.Linear(width, width)
    return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True))


class Net(nn.Module):
    def __init__(self, observation_size, action_count, guess=1.0, width=64):
        super().__init__()
        self.guess = guess
        self.their_hand = slice(observation_size, observation_size + RANKS * action_count)
        self.trunk = hidden_layers(observation_size, width)
        self.policy = nn.Linear(width, action_count)
        self.hand_head = nn.Linear(width, RANKS * action_count)
        state_size = 2 * observation_size + PILES
        self.value = nn.Sequential(hidden_layers(state_size, width), nn.Linear(width, 1))

    def forward(self, obs):
        return self.policy(self.trunk(obs))  # beside a critic it needs no value

    def critic(self, obs, full_state):
        return self.value(full_state)

    def loss(self, batch):
        predicted = self.hand_head(self.trunk(batch.obs))
        hand = batch.full_state[:, self.their_hand]
        hand_loss = nn.functional.binary_cross_entropy_with_logits(predicted, hand)
        batch.log("hand_loss", hand_loss)
        return batch.ppo_loss + self.guess * hand_loss


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    game = {"rules": war_env.Rules.tiny(), "observation": "table", "opponents": ("self",)}
    sizes = {"steps": steps, "num_envs": 1024, "n_steps": 6, "batch_size": 2048, "learn_share": 1}
    settings = MuonPPOSettings(module=f"{__file__}:Net", score_points=1, **game, **sizes)
    with tempfile.TemporaryDirectory() as folder:
        run = train(settings, folder)
        print(f"a best response scores {war_env.best_response(run.agent).score:.1%}")
