"""Results as tables: in the terminal, in a notebook, in LaTeX and in pandas."""

import html
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from war_env.arena.reports import terminal
from war_env.arena.reports.wording import describe_rules
from war_env.arena.stats.estimates import Interval
from war_env.engine.rules import Rules
from war_env.errors import require_extra
from war_env.text import printable

if TYPE_CHECKING:
    import pandas

Cell = str | float
Row = dict[str, Cell]  # its first value names it

_LATEX = str.maketrans(
    {char: "\\" + char for char in "{}$&#_%"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a line's end these would be its options
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
_NOTE_WIDTH = 100  # LaTeX never breaks a cell
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<!\w)-(?=\d)")


class Table(NamedTuple):
    """Cells of plain text. The first `names` columns hold names, and the rest numbers."""

    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1
    notes: Sequence[str] = ()

    def to_text(self) -> str:
        grid = terminal.table(self.headers, self.rows, self.names)
        notes = "\n".join(map(terminal.paragraph, self.notes))
        return "\n\n".join(filter(None, [terminal.paragraph(self.caption), grid, notes]))

    def to_html(self) -> str:
        def cell(tag: str, text: str, side: str = "left", span: int = 1) -> str:
            shown = html.escape(printable(text))
            return f'<{tag} colspan="{span}" style="text-align: {side}"><bdi>{shown}</bdi></{tag}>'

        def line(tag: str, texts: Sequence[str]) -> str:
            cells = [cell(tag, text) for text in texts[: self.names]]
            cells += [cell(tag, text, "right") for text in texts[self.names :]]
            return f"<tr>{''.join(cells)}</tr>"

        notes = (f"<tr>{cell('td', note, span=len(self.headers))}</tr>" for note in self.notes)
        return (
            # Or a notebook would set a name between dollar signs as mathematics.
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{html.escape(printable(self.caption))}</caption>\n"
            f"<thead>{line('th', self.headers)}</thead>\n"
            f"<tbody>{''.join(line('td', row) for row in self.rows)}</tbody>\n"
            f"<tfoot>{''.join(notes)}</tfoot></table>\n"
        )

    def to_latex(self) -> str:
        """A `tabular` has no caption, so that is the first note under it."""

        def line(texts: Sequence[str]) -> str:
            numbers = (_MINUS.sub("$-$", _latex(text)) for text in texts[self.names :])
            return " & ".join([*map(_latex, texts[: self.names]), *numbers]) + r" \\"

        width = len(self.headers)
        lines = [
            rf"\begin{{tabular}}{{{('l' * self.names).ljust(width, 'r')}}}",
            r"\toprule",
            line(self.headers),
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            *(
                rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {_latex(part)}}} \\"
                for note in (self.caption, *self.notes)
                for part in textwrap.wrap(printable(note), _NOTE_WIDTH, break_on_hyphens=False)
            ),
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


class Tabular(ABC):
    """A result that shows as tables."""

    rules: Rules

    @abstractmethod
    def rows(self) -> list[Row]:
        """The metrics, unrounded."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """The metrics for reading, the main table first."""

    def to_frame(self) -> "pandas.DataFrame":
        """`rows` as a pandas frame, indexed by name."""
        require_extra("pandas", "pandas")
        import pandas

        rows = self.rows()
        frame = pandas.DataFrame(rows, index=[next(iter(row.values())) for row in rows])
        return frame.assign(game=describe_rules(self.rules))

    def to_latex(self) -> str:
        """The main table as a `tabular`, which needs the package booktabs."""
        return self.tables()[0].to_latex()

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self.tables())


def columns(name: str, value: float | None, interval: Interval, missing: Cell = math.nan) -> Row:
    low, high = interval or (missing, missing)
    return {name: missing if value is None else value, f"{name}_low": low, f"{name}_high": high}


def fields_of(result: object, *names: str) -> Row:
    return {name: getattr(result, name) for name in names}


def _latex(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", printable(text).translate(_LATEX))
