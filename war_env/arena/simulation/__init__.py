"""How long games last and how they end, from random deals or a given one."""
