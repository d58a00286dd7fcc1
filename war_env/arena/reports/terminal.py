"""Plain text for a terminal of 80 columns, in which a name is never markup."""

import io
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from war_env.text import printable

WIDTH = 80


def paragraph(text: str) -> str:
    return _render(Text(printable(text), overflow="fold"))


def table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], names: int | range = 0, gap: int = 2
) -> str:
    """Numbers to the right. The `names` columns are set to the left, and fold if room is short."""
    grid = Table.grid(padding=(0, gap, 0, 0))
    for index in range(len(headers)):
        if index in (names if isinstance(names, range) else [names]):
            grid.add_column(overflow="fold")
        else:
            grid.add_column(justify="right", no_wrap=True)
    for row in (headers, *rows):
        # Rich drops the trailing spaces that keep numbers in line with marked ones.
        grid.add_row(*(Text(printable(cell).replace(" ", "\xa0")) for cell in row))
    return _render(grid)


def shorten(name: str, width: int) -> str:
    """A name without its middle, since paths tend to differ at either end."""
    name = printable(name)
    if cell_len(name) <= width:
        return name
    head, tail = name[: (width - 1) // 2], name[-(width // 2) :]
    while cell_len(head + tail) >= width:
        head, tail = head[:-1], tail[1:]
    return f"{head}…{tail}"


def _render(content: RenderableType) -> str:
    page = io.StringIO()
    Console(file=page, width=WIDTH, height=25, force_terminal=False, force_jupyter=False).print(
        content
    )
    return "\n".join(line.rstrip() for line in page.getvalue().replace("\xa0", " ").splitlines())
