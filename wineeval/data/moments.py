"""The time of each row, from a date, a number, a label such as 2021Q3, or several such columns."""

import re

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.schema import Floats, code_column
from wineeval.errors import InputError

_MONTH = re.compile(
    r"(?i)(?<![a-z])(?:(jan(?:uary)?)|(feb(?:ruary)?)|(mar(?:ch)?)|(apr(?:il)?)|(may)|(june?)"
    r"|(july?)|(aug(?:ust)?)|(sep(?:t|tember)?)|(oct(?:ober)?)|(nov(?:ember)?)|(dec(?:ember)?))"
    r"(?![a-z])"
)
_YEAR = re.compile(r"(?<!\d)(?:1[89]|20)\d\d(?!\d)")


def time_columns(time: str, frame: pd.DataFrame) -> list[str]:
    """The columns that --time names: one, or the parts of a date from the largest down."""
    return [time] if time in frame else [name.strip() for name in time.split(",")]


def moments(frame: pd.DataFrame, names: list[str]) -> Floats:
    """Numbers in the order of time; NaN where a part is missing."""
    parts = []
    for name in names:
        if (part := in_order(frame[name])) is None:
            raise InputError(f"--time needs dates or numbers, but {name!r} holds neither")
        parts.append(part)
    if len(parts) == 1:
        return parts[0]
    ranks = pd.DataFrame(np.column_stack(parts)).groupby(list(range(len(parts)))).ngroup()
    return ranks.to_numpy(float)


def in_order(column: pd.Series) -> Floats | None:
    """None for a column that cannot be a time."""
    kind = kind_of(column)
    if kind != "text":
        return None if kind == "boolean" else code_column(column)
    numbers, shapes = [], set()
    for label in column.cat.categories:
        number, shape = _period(label)
        shapes.add(shape)
        if number is None or len(shapes) > 1:
            return None
        numbers.append(number)
    return np.array([*numbers, np.nan])[column.cat.codes]


def has_year(column: pd.Series) -> bool:
    """Whether the labels of a text column that is `in_order` hold a year."""
    return any(_YEAR.search(label) for label in column.cat.categories[:1])


def _period(label: str) -> tuple[int | None, str]:
    """The place of `2021Q3`, `Q3 2021`, `Mar 2021`, `March` or `week 7`, and its other letters."""
    label = _MONTH.sub(lambda month: f" {month.lastindex} ", label)
    year = _YEAR.search(label)
    rest = re.findall(r"\d+", _YEAR.sub(" ", label, count=1))
    shape = re.sub(r"[\d\s]+", "", label).casefold()
    if len(rest) > 1 or not (year or rest):
        return None, shape
    return (int(year[0]) * 10_000 if year else 0) + (int(rest[0]) if rest else 0), shape
