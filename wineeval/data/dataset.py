"""From a table and a question to features, a target and a fingerprint."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.moments import moments, time_columns
from wineeval.data.own_table import OwnTable
from wineeval.data.read import TypedTable
from wineeval.data.schema import Floats, Ints, Schema
from wineeval.data.screen import is_text, names_rows, unusable_columns
from wineeval.data.tables import (
    labelled_rows,
    lookalikes,
    open_table,
    schema_of,
    with_test_table,
    without_gaps,
)
from wineeval.data.target import Target, Values, read_target
from wineeval.data.weights import row_weights
from wineeval.data.wine import QUALITY, WINE
from wineeval.errors import InputError, require_known
from wineeval.experiment import Question

Frames = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target. A fixed test table's rows come last.

    `x` is coded by `schema`. `rows` are the row numbers in the user's table. Rows that share a
    number in `groups` stay in one fold. `unchosen` codes the usable columns that are not features.
    `ids` indexes the features that are ids, which --features brought back. `decisions` are the
    sentences that qualify every score, and go wherever the scores go. `group_column` and
    `time_column` are in force, asked for or not, and spelt as --group and --time take them. `own`
    has the same rows as the user has them, for the user's own models.
    """

    name: str
    schema: Schema
    x: Floats
    target: Target
    y: Values
    rows: Ints
    groups: Ints
    in_test_table: Values
    time: Floats | None
    unchosen: Floats
    copies: str = "split"
    group_column: str | None = None
    weight: Floats | None = None
    time_column: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()
    own: OwnTable | None = None
    only_text: bool = False  # no other column is left, so no built-in model can learn

    def only(self, rows: Ints) -> Dataset:
        arrays: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, own=self.own and self.own.only(rows), **arrays)

    def fingerprint(self) -> str:
        """Of the values, so the same for one table in any file format."""
        columns = [(column.name, column.kind, column.levels) for column in self.schema.columns]
        digest = hashlib.sha256(json.dumps([columns, self.target.classes]).encode())
        for values in (self.x, self.y, self.rows):
            digest.update(np.ascontiguousarray(values, "<f8").data)
        if self.weight is not None:
            digest.update(np.ascontiguousarray(self.weight, "<f8").data)
        return digest.hexdigest()[:32]


def load_dataset(
    question: Question, frames: Frames | None = None, table: TypedTable | None = None
) -> Dataset:
    """As asked, with no search for leaks. `frames` holds the tables that come from memory, under
    "data" and "test". `table` is the data, where it has been read already."""
    frames = frames or {}
    table = table or open_table(question.data, frames.get("data"), question)
    return dataset_and_rows(question, frames, table)[0]


def dataset_and_rows(
    question: Question, frames: Frames, table: TypedTable
) -> tuple[Dataset, pd.DataFrame]:
    """The dataset, and its rows with every column but the target, features or not."""
    frame, notes = table.frame, list(table.notes)
    target_name = _target_name(question, frame)
    group, time = (
        None if name == "none" and name not in frame else name
        for name in (question.group, question.time)
    )
    times = time_columns(time, frame) if time else []
    roles = dict.fromkeys(times, "the time") | ({group: "the group"} if group else {})
    roles |= {question.sample_weight: "the weight"} if question.sample_weight else {}
    named = [*question.drop, *(name for name in question.features if name != "*")]
    require_known("column", [*named, *roles], frame.columns)
    if target_name in (*roles, *question.drop):
        raise InputError(f"the target {target_name!r} cannot also be in --group, --time or --drop")

    hidden = [target_name, QUALITY] if question.data in WINE else [target_name]
    if used := [name for name in question.features if name in hidden]:
        raise InputError(f"{used[0]!r} cannot be a feature: it is what the table predicts")
    left_out = unusable_columns(frame.drop(columns=hidden))
    usable = [name for name in frame.columns if name not in {*hidden, *left_out}]
    ids = {name for name, why in left_out.items() if names_rows(why)}
    left_out |= roles

    frame = labelled_rows(table, target_name, question, notes)
    frame = without_gaps(frame, times, notes)
    features = _features(list(frame.columns), usable, left_out, question)

    n_own, test = len(frame), None
    if question.test is not None:
        needed = [target_name, *features, *roles]
        frame, test = with_test_table(table, frame, needed, question, frames.get("test"), notes)
    notes += lookalikes(frame, [target_name, *filter(None, [group]), *features])
    target, y = read_target(frame[target_name], question)
    schema = schema_of(table, frame[features], frames.get("data"))
    unchosen = frame[[name for name in usable if name in frame and name not in features]]
    data = Dataset(
        name=Path(question.data).name,
        schema=schema,
        x=schema.code(frame),
        target=target,
        y=y,
        rows=frame.index.to_numpy(np.int64),
        groups=group_codes(frame[group]) if group else np.arange(len(frame)),
        in_test_table=np.arange(len(frame)) >= n_own,
        time=moments(frame, times) if times else None,
        unchosen=Schema.of(unchosen).code(unchosen),
        group_column=group,
        weight=row_weights(frame[question.sample_weight]) if question.sample_weight else None,
        time_column=time,
        left_out={name: why for name, why in left_out.items() if name not in features},
        notes=tuple(notes),
        ids=tuple(index for index, name in enumerate(features) if name in ids),
        only_text=not question.features and set(features) <= set(left_out),
        own=OwnTable.of(table, test, frame, schema, left_out, target, y[:n_own], question),
    )
    return data, frame.drop(columns=hidden, errors="ignore")


def _target_name(question: Question, frame: pd.DataFrame) -> str:
    if question.target is None and QUALITY not in frame:
        shown = ", ".join(frame.columns[:15]) + (", ..." if frame.shape[1] > 15 else "")
        raise InputError(f"name the column to predict with --target; the columns are: {shown}")
    name = question.target or QUALITY
    require_known("target column", [name], frame.columns)
    return name


def _features(
    columns: list[str], usable: list[str], left_out: dict[str, str], question: Question
) -> list[str]:
    chosen = set(question.features)
    if not chosen or "*" in chosen:
        chosen |= set(usable) - set(left_out)
    features = [name for name in columns if name in chosen and name not in question.drop]
    if not features:
        features = [n for n, why in left_out.items() if is_text(why) and n not in question.drop]
    if not features:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:5])
        hint = f" ({reasons}); --features brings one back" if reasons else ""
        raise InputError(f"no column is left to learn from{hint}")
    return features


def group_codes(column: pd.Series) -> Ints:
    """A row with no value is a group of its own."""
    codes = pd.factorize(column)[0]
    return pd.factorize(np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))[0]
