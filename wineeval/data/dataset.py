"""From a table and a question to features, a target and a fingerprint."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.leaks import drifts, orders_rows
from wineeval.data.read import Table
from wineeval.data.schema import Floats, Ints, Schema, code_column
from wineeval.data.screen import names_rows, unusable_columns
from wineeval.data.tables import (
    labelled_rows,
    lookalikes,
    open_table,
    schema_of,
    with_test_table,
    without_gaps,
)
from wineeval.data.target import Target, Values, read_target
from wineeval.data.wine import QUALITY, WINE
from wineeval.errors import InputError, require_known
from wineeval.experiment import Question

Frames = dict[str, pd.DataFrame]

# Rows with no date cannot go in forward folds; unasked, at most this share is given up.
MOST_UNDATED = 0.05


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target. A fixed test table's rows come last.

    `x` is coded by `schema`. `rows` are the row numbers in the user's table. Rows that share a
    number in `groups` stay in one fold. `unchosen` codes the usable columns that are not features.
    `ids` indexes the features that are ids, which --features brought back. `decisions` are the
    sentences that qualify every score, and go wherever the scores go.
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
    time_column: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    ids: tuple[int, ...] = ()

    def only(self, rows: Ints) -> Dataset:
        arrays: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def fingerprint(self) -> str:
        """Of the values, so the same for one table in any file format."""
        columns = [(column.name, column.kind, column.levels) for column in self.schema.columns]
        digest = hashlib.sha256(json.dumps([columns, self.target.classes]).encode())
        for values in (self.x, self.y, self.rows):
            digest.update(np.ascontiguousarray(values, "<f8").data)
        return digest.hexdigest()[:32]


def load_dataset(
    question: Question, frames: Frames | None = None, table: Table | None = None
) -> Dataset:
    """`frames` holds the tables that come from memory, under "data" and "test". `table` is the
    data, where it has been read already."""
    frames = frames or {}
    table = table or open_table(question.data, frames.get("data"), question)
    frame, notes = table.frame, list(table.notes)
    target_name = _target_name(question, frame)
    timed = question.time is not None and (question.time != "none" or "none" in frame)
    time_name = question.time if timed else None
    named = [*question.drop, *(name for name in question.features if name != "*")]
    require_known("column", [*named, *filter(None, [question.group, time_name])], frame.columns)
    if time_name and kind_of(frame[time_name]) not in ("date", "number"):
        raise InputError(f"--time needs dates or numbers, but {time_name!r} holds neither")

    roles = {question.group: "the group", time_name: "the time"}
    hidden = [target_name, QUALITY] if question.data in WINE else [target_name]
    if used := [name for name in question.features if name in hidden]:
        raise InputError(f"{used[0]!r} cannot be a feature: it is what the table predicts")
    left_out = unusable_columns(frame.drop(columns=hidden))
    usable = [name for name in frame.columns if name not in {*hidden, *left_out}]
    ids = {name for name, why in left_out.items() if names_rows(why)}
    left_out |= {name: role for name, role in roles.items() if name}

    frame = labelled_rows(table, target_name, question, notes)
    frame = without_gaps(frame, [*filter(None, [time_name])], notes)
    if question.time is None and question.test is None:
        time_name = _drifting_date(frame, usable, target_name, question, notes)
        if time_name:
            frame = without_gaps(frame, [time_name], notes)
            left_out[time_name] = "the time"
    features = _features(list(frame.columns), usable, left_out, question)

    n_own = len(frame)
    if question.test is not None:
        needed = [target_name, *features, *filter(None, [question.group, time_name])]
        frame = with_test_table(table, frame, needed, question, frames.get("test"), notes)
    notes += lookalikes(frame, [target_name, *filter(None, [question.group]), *features])
    target, y = read_target(frame[target_name], question)
    schema = schema_of(table, frame[features], frames.get("data"))
    unchosen = frame[[name for name in usable if name in frame and name not in features]]
    return Dataset(
        name=Path(question.data).name,
        schema=schema,
        x=schema.code(frame),
        target=target,
        y=y,
        rows=frame.index.to_numpy(np.int64),
        groups=_groups(frame, question.group),
        in_test_table=np.arange(len(frame)) >= n_own,
        time=code_column(frame[time_name]) if time_name else None,
        unchosen=Schema.of(unchosen).code(unchosen),
        time_column=time_name,
        left_out={name: why for name, why in left_out.items() if name not in features},
        notes=tuple(notes),
        ids=tuple(index for index, name in enumerate(features) if name in ids),
    )


def _target_name(question: Question, frame: pd.DataFrame) -> str:
    if question.target is None and QUALITY not in frame:
        shown = ", ".join(frame.columns[:15]) + (", ..." if frame.shape[1] > 15 else "")
        raise InputError(f"name the column to predict with --target; the columns are: {shown}")
    name = question.target or QUALITY
    require_known("target column", [name], frame.columns)
    if name in (question.group, question.time, *question.drop):
        raise InputError(f"the target {name!r} cannot also be in --group, --time or --drop")
    return name


def _drifting_date(
    frame: pd.DataFrame, usable: list[str], target_name: str, question: Question, notes: list[str]
) -> str | None:
    """The date column that makes shuffled folds leak, if there is one."""
    dates = [name for name in usable if kind_of(frame[name]) == "date"]
    if not dates:
        return None
    target, y = read_target(frame[target_name], question)
    for name in dates:
        time = code_column(frame[name])
        known = ~np.isnan(time)
        if not drifts(time[known], y[known], target):
            continue
        is_dated = known.mean() >= 1 - MOST_UNDATED
        if (
            is_dated
            and orders_rows(time)
            and not _groups_span_the_time(frame, time, question.group)
        ):
            notes.append(
                f"{name!r} orders the rows and neighbours' targets are alike, so the folds go "
                "forward in time (--time none shuffles them)"
            )
            return name
        notes.append(f"the target drifts with {name!r}; to predict the future, give it as --time")
    return None


def _groups_span_the_time(frame: pd.DataFrame, time: Floats, group: str | None) -> bool:
    """Then no row is both in the past and from another group."""
    if group is None:
        return False
    by_group = pd.Series(time).groupby(_groups(frame, group))
    return bool(
        (by_group.max() - by_group.min()).median() > (np.nanmax(time) - np.nanmin(time)) / 4
    )


def _features(
    columns: list[str], usable: list[str], left_out: dict[str, str], question: Question
) -> list[str]:
    chosen = set(question.features)
    if not chosen or "*" in chosen:
        chosen |= set(usable) - set(left_out)
    features = [name for name in columns if name in chosen and name not in question.drop]
    if not features:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:5])
        hint = f" ({reasons}); --features brings one back" if reasons else ""
        raise InputError(f"no column is left to learn from{hint}")
    return features


def _groups(frame: pd.DataFrame, group: str | None) -> Ints:
    """A row with no group is a group of its own."""
    alone = np.arange(len(frame))
    if group is None:
        return alone
    codes = pd.factorize(frame[group])[0]
    return pd.factorize(np.where(codes < 0, len(frame) + alone, codes))[0]
