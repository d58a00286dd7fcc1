"""Stable-Baselines3's models, live or saved. Importing these does not import torch."""
