"""New rows, for `predict` or --test, read the way that the training table was written."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.cells import UNNAMED, Cells, as_strings
from wineeval.data.columns import ColumnKind, Style, type_columns
from wineeval.data.labels import known_spellings, missing_words, respelt
from wineeval.data.read import Source, naming, read_cells
from wineeval.data.schema import Column
from wineeval.data.shift import Shift, likelier_scale, shift_of
from wineeval.data.spellings import FALSE, MISSING, TRUE, matches, tidy
from wineeval.errors import InputError, require_known
from wineeval.experiment import Question, Reading
from wineeval.wording import listed

_LAYOUT = ("sep", "header_line", "encoding")
_MOST_NOTES = 5
_GAPPY = {"int64": "Int64", "bool": "boolean"}  # beside an empty row, 5 must not become 5.0


@dataclass(frozen=True)
class NewRows:
    """`frame` and `kept` lack the rows that `cells` skipped, because they hold no data."""

    frame: pd.DataFrame
    kept: pd.DataFrame
    cells: Cells
    notes: tuple[str, ...]

    def beside(self, answers: pd.DataFrame) -> pd.DataFrame:
        """The kept columns and the frame's answers, with an empty row for each skipped one."""
        table = pd.concat([self.kept, answers], axis=1)
        if not (skipped := self.cells.skipped).any():
            return table
        table = table.astype({name: _GAPPY.get(str(t), t) for name, t in table.dtypes.items()})
        return table.set_axis(np.flatnonzero(~skipped)).reindex(range(len(skipped)))


def layout_of(question: Question, names: list[str]) -> Style:
    """The options that the training file needed. Without a header, a column's place is its name."""
    layout = {k: str(given) for k in _LAYOUT if (given := getattr(question, k)) is not None}
    if question.header_line == 0 and question.target in names:
        layout |= {"columns": str(len(names)), "target": str(names.index(question.target))}
    return layout


def read_new_rows(
    source: Source,
    reading: Reading,
    columns: Sequence[Column],
    target: str | None = None,
    called: str = "the table",
    keep: Sequence[str] = (),
) -> NewRows:
    """Raises InputError where one of `columns` is absent, or cannot be what it was in training.

    `target` is the one of them that is predicted, if the rows are to be scored.
    """
    names = [column.name for column in columns]
    require_known("column in --allow-shift", reading.allow_shift, names)
    with naming(source):
        cells = _cells(source, reading, columns[0].style, names)
    given = {column.name: column for column in cells.columns}
    if absent := [name for name in [*names, *keep] if name not in given]:
        lacks = "lacks the" if target else "has no"
        raise InputError(f"{called} {lacks} column {listed(map(repr, absent), 10)}")
    known = {name: ("text", Style()) for name in keep} | {
        column.name: (_kind_in(cells, column), column.style) for column in columns
    }
    unused = {*given} - {*known}
    with naming(source):
        frame, styles = type_columns(cells, reading, known, unused)  # type: ignore[arg-type]
    # Kept columns are copied as they were typed, where the model reads them as something else.
    recoded = [n for n in keep if styles[n].keys() & {"unit", "digits"}]
    as_typed = replace(cells, columns=[given[name] for name in recoded], notes=[])
    kept = frame[list(keep)]
    kept[recoded] = type_columns(as_typed, reading, dict.fromkeys(recoded, ("text", {})))[0]

    notes, shifts = list(cells.notes), {}
    for column in (column for column in columns if column.typical):
        values, style = frame[column.name], styles[column.name]
        values = frame[column.name] = _as_trained(values, style, column, target, notes)
        if column.name != target or values.count():
            shifts[column.name] = _other_unit(style, column) or shift_of(values, column)
    notes += _counted_or_refused(shifts, reading.allow_shift, called)
    return NewRows(frame, kept, cells, tuple(notes))


def _cells(source: Source, reading: Reading, style: Style, names: list[str]) -> Cells:
    """The file as it is, or else under the options that the training file needed."""
    usual: dict[str, Any] = {k: style[k] for k in _LAYOUT if k in style}
    usual = {k: value for k, value in usual.items() if getattr(reading, k) is None}
    decoding = {k: usual.pop(k) for k in ["encoding"] if k in usual}
    tries = [{}, usual, decoding, usual | decoding]
    results: list[Cells | InputError] = []
    for attempt in dict.fromkeys(replace(reading, **options) for options in tries):
        try:
            cells = read_cells(source, attempt)
            if "columns" in style:
                _name_by_place(cells, attempt, int(style["columns"]), int(style["target"]))
        except InputError as error:
            results.append(error)
            continue
        # UTF-8 and UTF-16 show themselves; any other bytes are in the training file's encoding.
        if cells.encoding == "cp1252" and decoding and not attempt.encoding:
            continue
        if {column.name for column in cells.columns}.issuperset(names):
            return cells
        results.append(cells)
    if isinstance(result := results[-1 if "columns" in style else 0], InputError):
        raise result
    return result


def _name_by_place(cells: Cells, reading: Reading, width: int, target: int) -> None:
    """Rows with no header may lack the target, which moves the columns after it."""
    found = [column.name for column in cells.columns]
    is_numbered = found == [str(place) for place in range(len(found))]  # a DataFrame's
    if reading.header_line != 0 and not is_numbered:
        return
    if len(found) not in (width, width - 1):
        raise InputError(
            f"has {len(found)} columns and no header, where training had {width} with the target"
        )
    places = [place for place in range(width) if place != target or len(found) == width]
    for column, place in zip(cells.columns, places, strict=True):
        column.name = f"{UNNAMED}{place}"


def _kind_in(cells: Cells, column: Column) -> ColumnKind:
    """A column of 0 and 1 may come back as yes and no."""
    if [column.typical.get(key) for key in ("low", "high", "values")] != [0, 1, 2]:
        return column.kind
    values = next(found.values for found in cells.columns if found.name == column.name)
    labels = tidy(as_strings(values).fill_null("").unique())
    return "boolean" if matches(labels, f"{MISSING}|{TRUE}|{FALSE}").all() else "number"


def _as_trained(
    values: pd.Series, style: Style, column: Column, target: str | None, notes: list[str]
) -> pd.Series:
    """The values in the training table's spelling and scale."""
    if column.kind == "text":
        spellings = known_spellings(values.cat.categories.tolist(), column.levels)
        changes = [
            f"{old!r} as {new!r}" if new else f"{old!r} as empty" for old, new in spellings.items()
        ]
        values = respelt(values, spellings) if spellings else values
        # pandas and R turn the labels NA and None into gaps.
        lost = missing_words(column.levels) if values.hasnans and column.name != target else []
        if len(lost) == 1 and not column.typical["gaps"] and lost[0] not in values.cat.categories:
            values = values.cat.add_categories(lost).fillna(lost[0])
            changes.append(f"an empty cell as {lost[0]!r}")
        notes += [f"in {column.name!r}, read {listed(changes, 3)}"] * bool(changes)
    elif column.kind == "number":
        values = values.astype(float) if values.dtype == "boolean" else values
        units = column.style.get("unit"), style.get("unit")
        scale = {("%", None): 0.01, (None, "%"): 100}.get(units)
        scale = likelier_scale(values, scale, column.typical) if scale else 1
        if scale is None:
            sign = "with" if units[0] else "without"
            raise InputError(
                f"{column.name!r} may be a percentage or a fraction here; write it {sign} a % "
                "sign, as in training"
            )
        if scale != 1:
            how = "12 as 12%" if scale < 1 else "12% as 12"
            notes.append(f"in {column.name!r}, read {how}, as the training range suggests")
            # Rounding undoes the error of scaling: 7 times 0.01 is not 0.07.
            values = values.map(lambda number: float(f"{number * scale:.15g}"))
    return values


def _other_unit(style: Style, column: Column) -> Shift | None:
    old, new = column.style.get("unit"), style.get("unit")
    if old and new and old != new:
        return Shift(f"is in {new!r}, where training had {old!r}", True)
    return None


def _counted_or_refused(
    shifts: dict[str, Shift | None], allowed: Sequence[str], called: str
) -> list[str]:
    found = {name: shift for name, shift in shifts.items() if shift}
    if refused := [name for name, shift in found.items() if shift.is_other and name not in allowed]:
        quoted = ",".join(f'"{name}"' if "," in name else name for name in [*allowed, *refused])
        raise InputError(
            f"in {called}, {listed((f'{name!r} {found[name].what}' for name in refused), 3)}; "
            f"fix that, or go on with --allow-shift {shlex.quote(quoted)}"
        )
    notes = [f"{name!r} {shift.what}" for name, shift in found.items()]
    if rest := list(found)[_MOST_NOTES:]:
        notes[_MOST_NOTES:] = [f"unusual values also in: {listed(rest)}"]
    return notes
