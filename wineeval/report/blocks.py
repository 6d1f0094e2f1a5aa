"""The parts of a report. Their text is plain; each format escapes it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import pandas as pd

from wineeval.wording import decimals, figure


@dataclass(frozen=True)
class Cell:
    """A page sorts by `value`, and tints by `shade`, from 0 to 1."""

    text: str
    value: float | None = None
    bold: bool = False
    shade: float | None = None


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of(
        cls, frame: pd.DataFrame, formats: Mapping[str, Callable[[float], str]] | None = None
    ) -> Table:
        cells = [
            [cell(value, (formats or {}).get(name)) for value in column.tolist()]
            for name, column in frame.items()
        ]
        return cls([str(name) for name in frame.columns], list(map(list, zip(*cells, strict=True))))

    @property
    def numeric(self) -> list[bool]:
        columns = range(len(self.headers))
        return [any(row[index].value is not None for row in self.rows) for index in columns]


@dataclass(frozen=True)
class Plot:
    """`draw` fills a matplotlib Figure of `size` inches. `name` names its file."""

    name: str
    caption: str
    draw: Callable[[Any], None]
    size: tuple[float, float] = (8, 4.5)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Lead:
    """What a reader came for, in one sentence, and the lines that go with it."""

    text: str
    lines: list[str]


@dataclass(frozen=True)
class Notes:
    """Remarks, which the terminal sends to standard error."""

    lines: list[str]


@dataclass(frozen=True)
class Details:
    """Blocks that a page folds away."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    is_open: bool = False


Block = Table | Plot | Heading | Paragraph | Lead | Notes | Details


def flattened(blocks: list[Block]) -> list[Block]:
    return [
        part
        for block in blocks
        for part in (
            [Heading(block.title), *flattened(block.blocks)]
            if isinstance(block, Details)
            else [block]
        )
    ]


def cell(value: Any, show: Callable[[float], str] | None = None) -> Cell:
    if isinstance(value, bool):
        return Cell("yes" if value else "")
    if not isinstance(value, Real):
        return Cell("" if pd.isna(value) else str(value))
    number = float(value)
    if math.isnan(number):
        return Cell("")
    return Cell((show or (whole if isinstance(value, Integral) else figure))(number), number)


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    return f"{value:.0%}"


def signed(value: float) -> str:
    return f"{value:+z,.{4 if abs(value) < 0.001 else min(3, decimals(value))}f}"


def short(value: float) -> str:
    """Three digits, with k and M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}" if value >= 1 else f"{value:.{3 if value >= 0.001 else 5}f}"
