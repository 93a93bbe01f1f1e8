"""The merged cells of an ODS file, which calamine does not list."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Position = tuple[int, int]
"""A row and a column, counted from 0."""


def merged_ranges(path: Path, sheet: str, width: int) -> Iterator[tuple[Position, Position]]:
    """Yield the top and bottom of each cell that spans rows, in the first `width` columns."""
    top = 0
    for row in _rows(path, sheet):
        left = 0
        for cell in row:
            right = left + _count(cell, "number-columns-repeated")
            bottom = top + _count(cell, "number-rows-spanned") - 1
            if bottom > top:
                for column in range(left, min(right, width)):
                    yield (top, column), (bottom, column)
            left = right
        top += _count(row, "number-rows-repeated")


def _rows(path: Path, sheet: str) -> Iterator[Element]:
    """Yield a sheet's rows, with only one of them in memory."""
    sheets: list[str | None] = []  # A chart or a cell may hold a table of its own.
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if element.tag == f"{TABLE}table":
                if event == "start":
                    sheets.append(element.get(f"{TABLE}name"))
                else:
                    sheets.pop()
            elif element.tag == f"{TABLE}table-row" and event == "end":
                if sheets == [sheet]:
                    yield element
                element.clear()


def _count(element: Element, attribute: str) -> int:
    return int(element.get(f"{TABLE}{attribute}", 1))
