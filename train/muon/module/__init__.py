"""`muon-ppo` for a user's own torch module, feed-forward or recurrent."""
