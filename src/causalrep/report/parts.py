"""What every page is made of: tables of text, figures as images, and the templates.

matplotlib is imported where a figure is made, as the commands that draw none need its tables too.
"""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import jinja2
import numpy as np
import pandas as pd

from causalrep.core.files import sheet_bytes, write_text
from causalrep.core.names import printable, spreadsheet_text

REPORT = "report.html"
NO_FIGURE = "–"
BLUE = "#1f6fb2"
ORANGE = "#d9731a"
GREY = "#8a8f98"
LONGEST_NAME = 28  # In a figure.
MOST_SHAPES = 200  # More points than this take less room as pixels.
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, in fonts that cover any language.
    "svg.hashsalt": "causalrep",  # The same figure then gives the same file.
    "text.parse_math": False,  # A dollar sign in a name is text.
}


@dataclass
class Table:
    """A table of text. If it names a `file`, it is also saved there beside its page."""

    title: str
    header: list[str]
    note: str = ""
    file: str = ""
    rows: list[list[str]] = field(default_factory=list)
    styles: list[str] = field(default_factory=list)

    def add(self, *cells: str, style: str = "") -> None:
        """Add a row. `style` is a CSS class of base.html."""
        self.rows.append(list(cells))
        self.styles.append(style)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=self.header)


class Site(NamedTuple):
    """What a reader calls a domain: "site", or the name of their own column.

    Examples
    --------
    >>> Site.called("facility").many, Site.called("").many, Site.called("ward").named("7")
    ('facilities', 'sites', 'ward 7')
    """

    one: str = "site"
    many: str = "sites"

    @classmethod
    def called(cls, column: str) -> Self:
        if not re.fullmatch(r"[^\W\d_][\w ]{1,23}", column):  # It would not read as a noun.
            return cls()
        if re.search("[^aeiou]y$", column):
            return cls(column, f"{column[:-1]}ies")
        return cls(column, column if column.endswith("s") else f"{column}s")

    def counted(self, count: int) -> str:
        return f"{count:,} {self.one if count == 1 else self.many}"

    def worded(self, text: str) -> str:
        """Put the reader's word into one of the library's sentences about sites or domains."""
        return re.sub(r"(?<= )(sites|domains)\b", self.many, text)

    def named(self, name: str) -> str:
        """Return a name for a sentence, in which a bare number would read as a figure."""
        return f"{self.one} {name}" if name[:1].isdigit() else name


def capitalised(text: str) -> str:
    """Start with a capital, and leave the other letters as they are."""
    return text[:1].upper() + text[1:]


def short(name: str) -> str:
    """Return a name that fits a figure. Names often differ only in their ends, so those stay."""
    name = printable(name)
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


class Picture(NamedTuple):
    """A finished figure. `name` is that of its files."""

    title: str
    caption: str
    name: str
    figure: Any
    svg: bytes

    @property
    def source(self) -> str:
        """A data URL, so that the page needs no other file."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"

    def pdf(self) -> bytes:
        """Return it as vectors. Its letters are outlines, so a printer needs no font."""
        from matplotlib import patheffects, text

        with drawing():  # The style decides how many ticks there are.
            for each in self.figure.findobj(text.Text):
                each.set_path_effects([patheffects.Normal()])
        return _saved(self.figure, format="pdf", dpi=600, metadata={"CreationDate": None})

    def png(self) -> bytes:
        return _saved(self.figure, format="png", dpi=130, metadata={"Software": None})


@contextmanager
def drawing() -> Iterator[None]:
    """Set the style of every figure. A function that makes one has this as its decorator."""
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(rows: int, columns: int, width: float, height: float, **layout: Any) -> tuple[Any, Any]:
    """Return a figure and its 2-D array of axes. `width` and `height` are one panel's inches."""
    from matplotlib.figure import Figure

    figure = Figure((columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **layout)


def picture(figure: Any, title: str, caption: str, name: str = "figure") -> Picture:
    """Return the figure as an SVG image, ready for a page."""
    for collection in (each for axis in figure.axes for each in axis.collections):
        shapes = np.size(collection.get_offsets()) // 2 + sum(map(len, collection.get_paths()))
        collection.set_rasterized(shapes > MOST_SHAPES)
    figure.get_layout_engine().execute(figure)  # Once. Otherwise each saving draws it twice.
    figure.set_layout_engine(None)
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    svg = _saved(figure, format="svg", dpi=100, metadata=no_metadata).decode()
    return Picture(title, caption, name, figure, NOT_IN_XML.sub("\ufffd", svg).encode())


@drawing()
def _saved(figure: Any, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, **options)
    return file.getvalue()


def tiled(images: Any, across: int) -> Any:
    """Set images of shape (height, width, 3) in a grid, with white lines between them."""
    scale = -(-40 // len(images[0]))  # So that the lines are thin beside a tiny image.
    images = np.array(images, np.uint8).repeat(scale, axis=1).repeat(scale, axis=2)
    padding = [(0, -len(images) % across), (1, 1), (1, 1), (0, 0)]
    framed = np.pad(images, padding, constant_values=255)
    return np.vstack([np.hstack(list(line)) for line in np.split(framed, len(framed) // across)])


class Page(NamedTuple):
    """A self-contained page, and the figures and tables on it."""

    html: str
    pictures: list[Picture]
    tables: list[Table]

    def write(self, folder: Path) -> None:
        """Write the page, and beside it its figures and those of its tables that name a file."""
        write_text(folder / REPORT, self.html)
        for each in self.pictures:
            (folder / "figures").mkdir(exist_ok=True)
            (folder / "figures" / f"{each.name}.pdf").write_bytes(each.pdf())
            (folder / "figures" / f"{each.name}.svg").write_bytes(each.svg)
        for table in self.tables:
            if table.file:
                write_sheet(table.frame(), folder / table.file)


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which a spreadsheet runs no text as a formula."""
    table = table.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    text = table.rename(columns=spreadsheet_text).to_csv(index=False, lineterminator="\n")
    path.write_bytes(sheet_bytes(text))


def fill(template: str, **values: Any) -> Page:
    """Return the named template filled with `values`, each escaped so that text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("causalrep.report", ""),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        # A macro's output is a subclass of str, and is HTML already.
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pictures: list[Picture] = []
    tables: list[Table] = []
    environment.globals |= {"pictures_drawn": pictures, "tables_shown": tables}
    return Page(environment.get_template(template).render(**values), pictures, tables)
