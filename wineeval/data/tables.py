"""The tables of a question: the data, its labelled rows, and a fixed test table."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from wineeval.data.columns import ColumnKind, kind_of
from wineeval.data.read import Table, read_table
from wineeval.data.schema import Schema
from wineeval.data.screen import lookalike_labels
from wineeval.data.wine import WINE, load_wine
from wineeval.errors import InputError, unknown
from wineeval.experiment import FRAME, Question, Reading


def open_table(
    name: str,
    frame: pd.DataFrame | None,
    reading: Reading,
    kinds: dict[str, ColumnKind] | None = None,
) -> Table:
    """A built-in table, a file or, when given, the frame."""
    if frame is not None:
        return read_table(frame, reading, kinds)
    if name in WINE:
        return Table(load_wine(name), ())
    if name == FRAME:
        raise InputError("this run was made from a DataFrame; give the same data again")
    if not Path(name).exists() and not Path(name).suffix and Path(name).name == name:
        raise unknown("data set or file", name, WINE)
    return read_table(name, reading, kinds)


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
    source: Table,
    frame: pd.DataFrame,
    needed: list[str],
    question: Question,
    given: pd.DataFrame | None,
    notes: list[str],
) -> pd.DataFrame:
    kinds = {name: kind_of(frame[name]) for name in needed}
    reading = question
    if not Path(str(question.test)).suffix.lower().startswith(".xls"):
        reading = replace(question, sheet=None)
    table = open_table(str(question.test), given, reading, kinds)
    test, test_notes = table.frame, list(table.notes)
    if missing := [name for name in needed if name not in test]:
        raise InputError(f"the test table lacks the column {missing[0]!r}")
    if other := [name for name in needed if kind_of(test[name]) != kinds[name]]:
        raise InputError(f"in the test table, {other[0]!r} is not a {kinds[other[0]]} column")
    if test[needed[0]].isna().all():
        raise InputError(f"the test table has no {needed[0]!r} to score against")
    test = without_gaps(test, needed[:1], test_notes)
    notes += [f"in the test table, {note}" for note in test_notes]
    shared = [
        name for name in frame if name in test and kind_of(test[name]) == kind_of(frame[name])
    ]
    texts = {name: "category" for name in shared if kind_of(frame[name]) == "text"}
    return pd.concat([frame[shared], test[shared]]).astype(texts)


def lookalikes(frame: pd.DataFrame, names: list[str]) -> list[str]:
    pairs = {name: pair for name in names if (pair := lookalike_labels(frame[name]))}
    shown = [f"{a!r} and {b!r} in {name!r}" for name, (a, b) in list(pairs.items())[:3]]
    return [f"labels that look alike are kept apart: {'; '.join(shown)}"] if shown else []


def labelled_rows(table: Table, target: str, question: Question, notes: list[str]) -> pd.DataFrame:
    """The rows that have a target, under their row numbers."""
    return without_gaps(table.frame, [target], notes)


def schema_of(table: Table, features: pd.DataFrame, given: pd.DataFrame | None) -> Schema:
    """`features` are columns of the table, and `given` the user's own DataFrame."""
    return Schema.of(features, given)
