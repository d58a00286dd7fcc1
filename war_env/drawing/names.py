"""Names that fit a width and can still be told apart."""

import itertools
from collections.abc import Collection, Sequence

from rich.cells import cell_len

from war_env.text import printable

_REST_OF_WORD = 4  # the most characters kept after a difference, to finish its word


def short_names(names: Sequence[str], width: int, gap: str = "…") -> list[str]:
    """Each within `width` cells, with `gap` for what is left out. Only equal names come out equal.

    A long name keeps the last place at which it differs from each other, and what precedes it.
    """
    whole = {name: printable(name) for name in names}
    short = {name: name for name in whole if whole[name] == name and cell_len(name) <= width}
    long = {name: text for name, text in whole.items() if name not in short}
    for name, text in long.items():
        ends = {_end_of_difference(text, other) for other in long.values() if other != text}
        numbers = itertools.chain([""], (f" ({number})" for number in itertools.count(2)))
        tries = (_cut(text, ends, width - len(number), gap) + number for number in numbers)
        short[name] = next(each for each in tries if each not in short.values())
    return [short[name] for name in names]


def _end_of_difference(name: str, other: str) -> int:
    alike = map(str.__eq__, reversed(name), reversed(other))
    end = len(name) - sum(itertools.takewhile(bool, alike))
    return end + len(list(itertools.takewhile(str.isalnum, name[end : end + _REST_OF_WORD])))


def _cut(name: str, ends: Collection[int], width: int, gap: str) -> str:
    """As much as fits of what leads up to each of `ends`, or to the name's own end."""
    if cell_len(name) <= width:
        return name

    def distance(index: int) -> int:
        ahead = (end - index for end in ends or [len(name)] if end > index)
        return min(ahead, default=len(name) + index)

    nearest = sorted(range(len(name)), key=distance)

    def keeping(count: int) -> str:
        runs = itertools.groupby(range(len(name)), set(nearest[:count]).__contains__)
        return "".join("".join(name[at] for at in run) if kept else gap for kept, run in runs)

    most = next((count for count in range(width, 0, -1) if cell_len(keeping(count)) <= width), 0)
    # It reads better from the start of a word, if that costs little.
    for count in range(most, most * 3 // 5, -1):
        first = min(nearest[:count])
        if first == 0 or not name[first - 1].isalnum():
            return keeping(count)
    return keeping(most)
