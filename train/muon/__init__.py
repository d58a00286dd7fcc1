"""The fast learner, `muon-ppo`."""
