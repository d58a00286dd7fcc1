"""Small games, walked whole through the engine: exact scores, best responses and solutions."""
