"""A report as data: sections of text, tables and figures, rendered to one offline page."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import jinja2
import polars as pl

from genorisk.version import __version__

if TYPE_CHECKING:  # A report of tables alone is spared Matplotlib's half a second.
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under every common colour blindness.
BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
    "#666666",
)
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.5,
    "svg.hashsalt": "genorisk",
    "text.parse_math": False,  # Labels hold users' text.
    "axes.formatter.use_mathtext": False,
}
_PHONE_CHARACTERS = 44
_UNBROKEN = re.compile(r"\([^(]*\d\)$|\S+")  # A word, or a closing interval.


def log_axis(axes: "Axes", with_zero: bool = False) -> None:
    """A logarithmic x axis with plain numbers."""
    from matplotlib.ticker import EngFormatter, NullFormatter

    if with_zero:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.set_xlim(left=0)
    else:
        axes.set_xscale("log")
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())


@dataclass(frozen=True)
class Text:
    text: str
    code: bool = False


@dataclass(frozen=True)
class Table:
    """`rows`, if any, are shown. `data`, if any, is saved whole as `name`.tsv."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    name: str = ""
    data: pl.DataFrame | None = None

    @property
    def fits_a_phone(self) -> bool:
        """By the longest piece of each column that cannot be broken over lines."""
        widths = [
            max(len(piece) for cell in column for piece in _UNBROKEN.findall(cell) or [""])
            for column in zip(self.header, *self.rows, strict=False)
        ]
        return sum(widths) + len(widths) <= _PHONE_CHARACTERS


@dataclass(frozen=True)
class Figure:
    """`draw` plots `data`, which is saved beside the picture."""

    name: str
    caption: str
    data: pl.DataFrame
    draw: Callable[["Axes", pl.DataFrame], None]
    wide: bool = False
    height: float = 3.2

    @cached_property
    def svg(self) -> str:
        import matplotlib.figure

        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            figure = matplotlib.figure.Figure((7.2 if self.wide else 3.6, self.height), layout="constrained")
            self.draw(figure.add_subplot(), self.data)
            text = io.StringIO()
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")), dpi=300)
        return text.getvalue()

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Details:
    """Parts that stay folded under `summary` until the reader asks for them, or prints the page."""

    summary: str
    parts: Sequence["Part"]

    @property
    def has_content(self) -> bool:
        return any(not isinstance(part, Table) or part.rows for part in self.parts)


Part = Text | Table | Figure | Details


def _unfolded(parts: Iterable[Part]) -> Iterator[Text | Table | Figure]:
    for part in parts:
        if isinstance(part, Details):
            yield from _unfolded(part.parts)
        else:
            yield part


def paragraph(sentences: Iterable[str]) -> Text:
    return Text(" ".join(sentences))


@dataclass(frozen=True)
class Document:
    title: str
    verdict: list[str]
    cautions: list[str]
    sections: dict[str, list[Part]] = field(default_factory=dict)
    has_folder: bool = True  # Whether its figures are saved beside it too.

    @property
    def figures(self) -> list[Figure]:
        return [part for parts in self.sections.values() for part in _unfolded(parts) if isinstance(part, Figure)]

    @property
    def data(self) -> dict[str, pl.DataFrame]:
        parts = [part for parts in self.sections.values() for part in _unfolded(parts) if not isinstance(part, Text)]
        return {part.name: part.data for part in parts if part.data is not None}

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("genorisk.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        sections = {title: parts for title, parts in self.sections.items() if parts}
        numbering = {"next": next, "figures": count(1), "tables": count(1)}
        page = environment.get_template("page.html")
        return page.render(document=self, sections=sections, version=__version__, **numbering)
