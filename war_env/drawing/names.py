"""Names that fit a width and can still be told apart."""

import itertools
import re
from collections.abc import Sequence

from rich.cells import cell_len

from war_env.text import printable

# A number, such as 1e-3 or a hash, or else a word or a piece of one.
PART = re.compile(r"\d(?:[^\W_]|[._,]\d|(?<=e)[-+]\d)*|[A-Za-z]{1,12}|[^\W_]")


def short_names(names: Sequence[str], width: int, gap: str = "…") -> list[str]:
    """Each within `width` cells, with `gap` for what is left out. Only equal names come out equal.

    A long name keeps the parts that tell it from the names most like it, and never cuts a number.
    """
    whole = {name: printable(name) for name in names}
    short = {name: name for name in whole if whole[name] == name and cell_len(name) <= width}
    parts = {name: _parts(text) for name, text in whole.items()}
    for name in [name for name in whole if name not in short]:
        own = parts[name]
        # For each part, how much this name shares with the most similar one that lacks it.
        likeness = dict.fromkeys(own, 0.0)
        for other in parts.values():
            shared = len(own.keys() & other.keys())
            likeness |= {part: max(likeness[part], shared) for part in own if part not in other}
        for label, part in itertools.pairwise(own):
            if " " in part:  # a number, which says little without its label
                likeness[label] = max(likeness[label], likeness[part] - 0.5)
        spans = sorted(((likeness[part], *span) for part, span in own.items()), reverse=True)
        numbers = itertools.chain([""], (f" ({number})" for number in itertools.count(2)))
        tries = (_cut(whole[name], spans, width - len(number), gap) + number for number in numbers)
        short[name] = next(each for each in tries if each not in short.values())
    return [short[name] for name in names]


def _parts(name: str) -> dict[str, tuple[int, int]]:
    """Where each part lies. A number goes by its label too, and takes in the signs around it."""
    parts, label = {}, ""
    for found in PART.finditer(name):
        key, (start, end) = found[0], found.span()
        if key[0].isdigit():
            key, start, end = f"{label} {key}", max(start - 1, 0), end + 1
        while key in parts:
            key += "'"
        parts[key], label = (start, end), found[0]
    return parts


def _cut(name: str, spans: Sequence[tuple[float, int, int]], width: int, gap: str) -> str:
    """Keep each telling span that fits, and then as much of the name's end as does."""

    def showing(kept: set[int]) -> str:
        runs = itertools.groupby(range(len(name)), kept.__contains__)
        texts = (("".join(name[at] for at in run), shown) for shown, run in runs)
        return "".join(text if shown or _is_sign(text) else gap for text, shown in texts)

    kept: set[int] = set()
    for telling, start, end in spans:
        if cell_len(showing(more := kept | set(range(start, end)))) <= width:
            kept = more
        elif kept and not telling:
            break
    return name if cell_len(name) <= width else showing(kept) if kept else gap


def _is_sign(text: str) -> bool:
    return len(text) == 1 and not text.isalnum()
