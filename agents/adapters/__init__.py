"""Users' own functions and models, as agents."""
