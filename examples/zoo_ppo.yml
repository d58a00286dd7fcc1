# PPO settings for the SB3 zoo (rl_zoo3), which takes the ids without their "war_env:" prefix:
#   python -m rl_zoo3.train --algo ppo --env ArnesonThreeWars-v0 \
#       --gym-packages war_env --conf-file examples/zoo_ppo.yml
ArnesonWar-v0: &war
  policy: MlpPolicy
  n_timesteps: 2000000
  n_envs: 64
  n_steps: 128
  batch_size: 1024
  n_epochs: 2
  learning_rate: 0.001
  gamma: 0.995
  gae_lambda: 0.85
  ent_coef: 0.005
  policy_kwargs: "dict(net_arch=[64, 64], activation_fn=nn.ReLU)"

ArnesonThreeWars-v0: *war
