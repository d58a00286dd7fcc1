"""TorchRL's PPO on the native vector env, then scored. See requirements.txt. Takes a seed."""

import sys

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import war_env

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
torch.manual_seed(seed)
# TorchRL expects a finished game to be replaced in the same step.
games = gym.make_vec("war_env:ArnesonThreeWars-v0", 256, autoreset_mode="SameStep")
env = GymWrapper(games, categorical_action_encoding=True)
env.set_seed(seed)

(size,) = games.single_observation_space.shape
network = MLP(size, int(games.single_action_space.n), num_cells=[64, 64])
actor = ProbabilisticActor(
    TensorDictModule(network, in_keys=["observation"], out_keys=["logits"]),
    in_keys=["logits"],
    distribution_class=torch.distributions.Categorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]))
advantage = GAE(gamma=0.99, lmbda=0.9, value_network=critic)
objective = ClipPPOLoss(actor, critic, normalize_advantage=True)
optimizer = torch.optim.Adam(objective.parameters(), 2e-3)

for batch in Collector(env, actor, frames_per_batch=256 * 32, total_frames=256 * 32 * 25):
    with torch.no_grad():
        batch = advantage(batch).reshape(-1)
    for rows in torch.randperm(len(batch)).split(512):
        losses = objective(batch[rows])
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()

agent = war_env.policy(network, name="torchrl")
print(war_env.evaluate(agent, "random", games=1000, rules=games.rules))
