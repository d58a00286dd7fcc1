"""The game itself: rules, state, turns, card memory and observations. It knows no RL API."""
