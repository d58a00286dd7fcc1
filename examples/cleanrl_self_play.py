"""PPO against itself in one file, in CleanRL's style, then scored against the heuristics.

Needs torch. Give a number of steps to train for longer, and then a seed.
"""

import sys

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

import war_env

TOTAL_STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 330_000
SEED = int(sys.argv[2]) if len(sys.argv) > 2 else 0
NUM_ENVS, NUM_STEPS, EPOCHS, MINIBATCH = 512, 32, 2, 1024
LEARNING_RATE, GAMMA, GAE_LAMBDA = 2e-3, 0.99, 0.9
CLIP, ENTROPY_WEIGHT, VALUE_WEIGHT, MAX_GRAD_NORM = 0.2, 0.01, 0.5, 0.5


def mlp(inputs, outputs):
    hidden = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(64, outputs))


torch.manual_seed(SEED)
# Rows 2i and 2i + 1 are the two seats of game i. To the learner they are just more envs.
envs = gym.make_vec(
    "war_env:ArnesonThreeWars-v0", NUM_ENVS, opponent="self", autoreset_mode="SameStep"
)
(size,) = envs.single_observation_space.shape
actor, critic = mlp(size, envs.single_action_space.n), mlp(size, 1)
parameters = [*actor.parameters(), *critic.parameters()]
optimizer = torch.optim.Adam(parameters, LEARNING_RATE, eps=1e-5)

observations = torch.zeros(NUM_STEPS, NUM_ENVS, size)
actions = torch.zeros(NUM_STEPS, NUM_ENVS, dtype=torch.long)
log_probs, rewards, dones, values, advantages = torch.zeros(5, NUM_STEPS, NUM_ENVS)
obs = torch.from_numpy(envs.reset(seed=SEED)[0])

updates = max(TOTAL_STEPS // (NUM_ENVS * NUM_STEPS), 1)
for update in range(updates):
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)

    with torch.no_grad():
        for step in range(NUM_STEPS):
            dist = Categorical(logits=actor(obs))
            observations[step], actions[step] = obs, dist.sample()
            log_probs[step], values[step] = dist.log_prob(actions[step]), critic(obs)[:, 0]
            # The turn limit is a rule with a result, so no game is truncated.
            stepped = envs.step(actions[step].numpy())
            obs, rewards[step], dones[step] = map(torch.from_numpy, stepped[:3])

        next_value, last_gae = critic(obs)[:, 0], 0
        for step in reversed(range(NUM_STEPS)):
            discount = GAMMA * (1 - dones[step])
            delta = rewards[step] + discount * next_value - values[step]
            last_gae = advantages[step] = delta + discount * GAE_LAMBDA * last_gae
            next_value = values[step]

    batch = observations, actions, log_probs, advantages, advantages + values
    batch = [part.flatten(0, 1) for part in batch]
    for _ in range(EPOCHS):
        for rows in torch.randperm(NUM_STEPS * NUM_ENVS).split(MINIBATCH):
            mb_obs, mb_actions, old_log_probs, adv, returns = (part[rows] for part in batch)
            adv = (adv - adv.mean()) / (adv.std() + 1e-8)
            dist = Categorical(logits=actor(mb_obs))
            ratio = (dist.log_prob(mb_actions) - old_log_probs).exp()
            policy_loss = -torch.min(ratio * adv, ratio.clamp(1 - CLIP, 1 + CLIP) * adv).mean()
            value_loss = (critic(mb_obs)[:, 0] - returns).square().mean()
            entropy = dist.entropy().mean()
            optimizer.zero_grad()
            (policy_loss + VALUE_WEIGHT * value_loss - ENTROPY_WEIGHT * entropy).backward()
            nn.utils.clip_grad_norm_(parameters, MAX_GRAD_NORM)
            optimizer.step()

    # The two seats' returns cancel, so only a match against others shows progress.
    if update % 10 == 0:
        steps = (update + 1) * NUM_ENVS * NUM_STEPS
        print(f"{steps:,} steps: entropy {entropy:.2f}, value loss {value_loss:.3f}")

agent = war_env.policy(actor, name="self-play")
for opponent in ("random", "saver"):
    print(war_env.evaluate(agent, opponent, games=400, rules=envs.unwrapped.rules))
