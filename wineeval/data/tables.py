"""The tables of a question: the data, its labelled rows, and a fixed test table."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from wineeval.data.cells import Cells
from wineeval.data.columns import ColumnKind, kind_of
from wineeval.data.labels import tidy_target
from wineeval.data.new_rows import layout_of, read_new_rows
from wineeval.data.read import Source, TypedTable, read_table
from wineeval.data.schema import Column, Schema
from wineeval.data.screen import lookalike_labels
from wineeval.data.shift import typical_of
from wineeval.data.wine import WINE, load_wine
from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import FRAME, Question, Reading
from wineeval.options import names as split_names


def source_of(name: str, frame: pd.DataFrame | None) -> Source:
    """A built-in table, a file or, when given, the frame."""
    if frame is not None:
        return frame
    if name in WINE:
        return load_wine(name)
    if name == FRAME:
        raise InputError("this run was made from a DataFrame; give the same data again")
    if not Path(name).exists() and not Path(name).suffix and Path(name).name == name:
        raise unknown("data set or file", name, WINE)
    return name


def open_table(name: str, frame: pd.DataFrame | None, question: Question) -> TypedTable:
    """The table that a model learns from."""
    if frame is None and name in WINE:
        return TypedTable(load_wine(name), ())
    kinds: dict[str, ColumnKind] = {}
    if question.na_label == "class" and question.target:  # also among numbers, where NA is a gap
        kinds[question.target] = "text"
    table = read_table(source_of(name, frame), question, kinds)
    layout = layout_of(question, list(table.frame))
    return replace(table, styles={name: style | layout for name, style in table.styles.items()})


def without_gaps(frame: pd.DataFrame, needed: list[str], notes: list[str]) -> pd.DataFrame:
    for name in needed:
        missing = frame[name].isna()
        if missing.all():
            raise InputError(f"the column {name!r} is empty")
        if missing.any():
            notes.append(f"rows with no {name!r} are left out: {missing.sum():,}")
            frame = frame[~missing]
    return frame


def with_test_table(
    source: TypedTable,
    frame: pd.DataFrame,
    needed: list[str],
    question: Question,
    given: pd.DataFrame | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Cells]:
    """`frame` with the test table's rows below, and that table. `needed` has the target first."""
    own = Schema.of(frame[needed]).columns
    columns = [_remembering(column, source, frame) for column in own]
    # New groups and later times are what a test table is for.
    unchecked = [
        *question.allow_shift,
        question.group,
        question.time,
        *split_names(question.time or ()),
    ]
    name = str(question.test)
    reading = Reading(
        sheet=question.sheet if Path(name).suffix.lower().startswith(".xls") else None,
        decimal=question.decimal,
        date_order=question.date_order,
        allow_shift=tuple(column for column in unchecked if column and column in needed),
    )
    require_known("column in --allow-shift", question.allow_shift, source.frame.columns)
    rows = read_new_rows(source_of(name, given), reading, columns, needed[0], "the test table")
    test, test_notes = rows.frame, list(rows.notes)
    if test[needed[0]].isna().all():
        raise InputError(f"the test table has no {needed[0]!r} to score against")
    test = without_gaps(test, needed[:1], test_notes)
    notes += [f"in the test table, {note}" for note in test_notes]
    shared = [
        name for name in frame if name in test and kind_of(test[name]) == kind_of(frame[name])
    ]
    texts = {name: "category" for name in shared if kind_of(frame[name]) == "text"}
    return pd.concat([frame[shared], test[shared]]).astype(texts), rows.cells


def lookalikes(frame: pd.DataFrame, names: list[str]) -> list[str]:
    pairs = {name: pair for name in names if (pair := lookalike_labels(frame[name]))}
    shown = [f"{a!r} and {b!r} in {name!r}" for name, (a, b) in list(pairs.items())[:3]]
    return [f"labels that look alike are kept apart: {'; '.join(shown)}"] if shown else []


def labelled_rows(
    table: TypedTable, target: str, question: Question, notes: list[str]
) -> pd.DataFrame:
    """The rows that have a target, under their row numbers."""
    frame = table.frame
    if kind_of(frame[target]) == "text":
        frame = frame.copy(deep=False)
        frame[target] = tidy_target(frame[target], question.na_label, notes)
    return without_gaps(frame, [target], notes)


def schema_of(table: TypedTable, features: pd.DataFrame, given: pd.DataFrame | None) -> Schema:
    """`features` are columns of the table, and `given` the user's own DataFrame."""
    columns = Schema.of(features, given).columns
    return Schema([_remembering(column, table, features) for column in columns])


def _remembering(column: Column, table: TypedTable, rows: pd.DataFrame) -> Column:
    style = table.styles.get(column.name, {})
    return replace(column, style=style, typical=typical_of(rows[column.name]))
