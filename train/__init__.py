"""Training: recipes, run folders, the league, exploiters and sweeps. Needs the `train` extra."""
