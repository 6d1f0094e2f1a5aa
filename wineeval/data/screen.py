"""Columns that a model should not learn from: ids, row numbers, free text and constants."""

import re
import unicodedata

import numpy as np
import pandas as pd

from wineeval.data.cells import UNNAMED
from wineeval.data.columns import kind_of

_ID_WORDS = {"id", "uid", "uuid", "guid", "rowid", "userid", "customerid", "patientid"}
_CODE_WORDS = {"code", "key", "no", "nr", "num", "number", "ref"}
_ROW_NAMES = re.compile(
    rf"(?i){UNNAMED}0(\.\d+)*|\.\.\.1|_c0|level_0|__index_level_0__|index|idx|#"
    r"|row[ ._]?(names?|num|number|no|index)?|(s|sl|sr|serial)?[ ._]*(no|nr)\.?"
)
# With fewer rows, being all different or all in a row says little.
_ENOUGH_ROWS = 20


def unusable_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Column name -> why to leave it out, for a table that `read_table` returned."""
    reasons = {name: _why_unusable(name, column) for name, column in frame.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def lookalike_labels(column: pd.Series) -> tuple[str, str] | None:
    """Two labels that differ only in case, width or a final full stop."""
    seen: dict[str, str] = {}
    for label in column.cat.categories.tolist() if kind_of(column) == "text" else ():
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if seen.setdefault(plain, label) != label:
            return seen[plain], label
    return None


def is_text(reason: str) -> bool:
    """Whether a column left out for this reason may be prose, of a few words or many."""
    return reason.startswith(("free text", "an id: "))


def names_rows(reason: str) -> bool:
    """Whether a column left out for this reason is an id of some sort."""
    return reason.startswith(("an id", "row "))


def _why_unusable(name: str, column: pd.Series) -> str | None:
    present, kind = column.dropna(), kind_of(column)
    if present.empty:
        return "empty"
    distinct = present.nunique()
    if distinct == 1:
        # One label among empty cells is a tick box: whether it is there is the information.
        return None if kind == "text" and column.hasnans else "constant"
    if kind == "text":
        return _why_not_a_category(name, present, distinct)
    if kind == "number" and (present % 1 == 0).all():
        return _why_not_a_quantity(name, present.to_numpy(), distinct)
    return None


def _why_not_a_category(name: str, labels: pd.Series, distinct: int) -> str | None:
    rows = len(labels)
    if distinct == rows and _ROW_NAMES.fullmatch(name):
        return "row names"
    if is_named_as_id(name) and distinct > 0.5 * rows:
        return "an id"
    if rows < _ENOUGH_ROWS or distinct <= 0.5 * rows:
        return None
    if labels.iloc[:: max(1, rows // 1000)].astype("str").str.count(" ").mean() >= 3:
        return "free text"
    return "an id: nearly every row has its own value" if distinct > 0.9 * rows else None


def _why_not_a_quantity(name: str, integers: np.ndarray, distinct: int) -> str | None:
    rows = len(integers)
    # Stacked tables repeat their row numbers, and pandas leaves that column unnamed.
    if name.startswith(f"{UNNAMED}0") or (_ROW_NAMES.fullmatch(name) and distinct > 0.9 * rows):
        return "row numbers"
    if is_named_as_id(name) and distinct > 0.5 * rows:
        return "an id"
    if distinct < rows or rows < _ENOUGH_ROWS:
        return None
    has_one_length = integers.min() >= 10_000 and len(str(integers.min())) == len(
        str(integers.max())
    )
    if has_one_length and not _CODE_WORDS.isdisjoint(words(name)[-1:]):
        return "an id"
    # Drawn at random from so narrow a range, this many measurements would hold ten repeats or more.
    span = float(integers.max()) - float(integers.min()) + 1
    is_dense = span <= 10 * rows and (span == rows or rows * (rows - 1) / 2 / span >= 10)
    is_year = integers.min() >= 1700 and integers.max() <= 2200
    return "row numbers" if is_dense and not is_year else None


def is_named_as_id(name: str) -> bool:
    parts = words(name)
    return not _ID_WORDS.isdisjoint(parts[:1] + parts[-1:])


def words(name: str) -> list[str]:
    """CustomerID and customer_id both give customer, id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
