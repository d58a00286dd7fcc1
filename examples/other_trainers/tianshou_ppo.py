"""Tianshou's PPO on the native vector env, then scored. See requirements.txt. Takes a seed."""

import sys

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic

import war_env

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
np.random.seed(seed)
torch.manual_seed(seed)
training, testing = (gym.make_vec("war_env:ArnesonThreeWars-v0", count) for count in (256, 16))
training.reset(seed=1000 * seed)
testing.reset(seed=1000 * seed + 500)


def body():
    return Net(state_shape=training.single_observation_space.shape, hidden_sizes=[64, 64])


slots = training.single_action_space
actor = DiscreteActor(preprocess_net=body(), action_shape=int(slots.n), softmax_output=False)
ppo = PPO(
    policy=DiscreteActorPolicy(actor=actor, action_space=slots),
    critic=DiscreteCritic(preprocess_net=body()),
    optim=AdamOptimizerFactory(lr=2e-3),
    gae_lambda=0.9,
    max_batchsize=8192,
)
ppo.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(ppo, training, VectorReplayBuffer(256 * 32, len(training))),
        test_collector=Collector(ppo, testing),
        max_epochs=2,
        epoch_num_steps=256 * 32 * 10,
        collection_step_num_env_steps=256 * 32,
        update_step_num_repetitions=2,
        batch_size=512,
        test_step_num_episodes=32,
        show_progress=False,
    )
)

agent = war_env.policy(lambda obs: actor(obs)[0], name="tianshou")
print(war_env.evaluate(agent, "random", games=1000, rules=training.rules))
