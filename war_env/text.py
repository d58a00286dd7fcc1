"""Words for messages, in which users' text stays text."""


def printable(text: str) -> str:
    """Spell out control and direction characters, so that a terminal shows and never obeys them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
