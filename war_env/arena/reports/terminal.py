"""Plain text for a terminal of 80 columns, in which a name is never markup."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

from war_env.drawing.names import PART
from war_env.text import printable

_WIDTH = 80
_GAP = 2  # between columns
_NAME_WIDTH = 20  # the room that a long name is sure of


def paragraph(text: str) -> str:
    return "\n".join(_fold(printable(text), _WIDTH))


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """The first `names` columns fold if room is short. Too many others are split into panels."""
    columns = [list(map(printable, column)) for column in zip(headers, *rows, strict=True)]
    labels, numbers = columns[:names], list(map(_aligned, columns[names:]))
    room = _WIDTH - sum(min(_width(column), _NAME_WIDTH) for column in labels)
    for count in range(1, len(numbers) + 1):
        size = math.ceil(len(numbers) / count)
        panels = [numbers[start : start + size] for start in range(0, len(numbers), size)]
        if all(sum(map(_width, panel)) - _GAP <= room for panel in panels):
            break
    return "\n\n".join(_panel(labels, panel) for panel in panels)


def _aligned(column: list[str]) -> list[str]:
    """Numbers without a star keep in line with those that have one."""
    starred = any(cell.endswith("*") for cell in column)
    return [cell + " " * (starred and not cell.endswith("*")) for cell in column]


def _width(column: list[str]) -> int:
    return max(map(cell_len, column)) + _GAP


def _panel(labels: list[list[str]], numbers: list[list[str]]) -> str:
    room, widths = _WIDTH + _GAP - sum(map(_width, numbers)), list(map(_width, labels))
    while sum(widths) > room and max(widths) > _NAME_WIDTH:
        widths[widths.index(max(widths))] -= 1
    columns = [
        [[set_cell_size(line, width) for line in _fold(cell, width - _GAP)] for cell in column]
        for column, width in zip(labels, widths, strict=True)
    ]
    for column in numbers:
        widths.append(width := _width(column))
        columns.append([[" " * (width - _GAP - cell_len(c)) + c + " " * _GAP] for c in column])
    lines = (line for row in zip(*columns, strict=True) for line in zip_longest(*row))
    return "\n".join(
        "".join(part or " " * width for part, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def _fold(text: str, width: int) -> list[str]:
    """Break at spaces, and a longer word between its parts, so that a number stays whole."""
    lines = [""]
    for word in re.findall(r" *[^ ]+", text):
        parts = re.findall(f"{PART.pattern}|.", word) if cell_len(word.strip()) > width else [word]
        for part in parts:
            if cell_len(lines[-1] + part) <= width:
                lines[-1] += part
            else:
                lines += chop_cells(part.lstrip(), width)
    return lines if lines[0] else lines[1:] or lines
