"""What is in a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.copies import identical_rows
from wineeval.data.dataset import Frames, load_dataset
from wineeval.data.description import describe
from wineeval.data.schema import Floats, Schema
from wineeval.data.screen import unusable_columns
from wineeval.data.tables import open_table
from wineeval.data.target import Target, Values
from wineeval.data.wine import QUALITY
from wineeval.errors import require_known
from wineeval.experiment import Question
from wineeval.protocol.steps import correlations, outside_fences
from wineeval.wording import counted, repeated_rows

MOST_CORRELATED = 1000


@dataclass(frozen=True)
class Exploration:
    """`numbers` are the numeric features, strongest first where there is a target."""

    name: str
    notes: list[str]
    tables: dict[str, pd.DataFrame]
    numbers: pd.DataFrame
    target: Target | None = None
    y: Values | None = None


def explore_table(question: Question, frames: Frames) -> Exploration:
    """The target is optional."""
    table = open_table(question.data, frames.get("data"), question)
    frame, target, y = table.frame, None, None
    if question.target or QUALITY in frame:
        data = load_dataset(question, frames, table)
        notes, features, target, y = describe(data), data.schema.names, data.target, data.y
        rows, coded = frame.loc[data.rows], data.x
    else:
        require_known("column", [*question.features, *question.drop], frame.columns)
        left_out = unusable_columns(frame)
        usual = [name for name in frame if name not in left_out]
        features = [name for name in question.features or usual if name not in question.drop]
        notes = [f"{counted(len(frame), 'row')}; give --target to see classes and strengths"]
        notes += [*table.notes, *(f"{name}: {why}" for name, why in left_out.items())]
        rows, coded = frame, Schema.of(frame[features]).code(frame)
    numbers = rows[[name for name in features if kind_of(frame[name]) == "number"]].astype(float)
    repeats = len(coded) - 1 - int(identical_rows(coded).max())
    notes.append(repeated_rows(repeats, len(coded)))
    notes.append(f"missing cells: {frame.isna().to_numpy().sum():,}")
    tables = {"columns": _columns(frame)}
    if numbers.shape[1]:
        far_out = (outside_fences(numbers.to_numpy()).sum(axis=1) > 2).sum()
        notes.append(f"rows outside the 1.5 IQR fences in more than two features: {far_out:,}")
    if target is not None and y is not None:
        tables |= _by_target(numbers, target, y)
        numbers = numbers[tables["strengths"]["feature"]]
    if numbers.shape[1] > MOST_CORRELATED:
        notes.append(f"correlations cover the first {MOST_CORRELATED:,} features")
    shown = numbers.iloc[:, :MOST_CORRELATED]
    tables["correlations"] = pd.DataFrame(
        _pairwise_r(shown.to_numpy()), shown.columns, shown.columns
    )
    return Exploration(question.data, notes, tables, numbers, target, y)


def _columns(frame: pd.DataFrame) -> pd.DataFrame:
    kinds = pd.Series({name: kind_of(column) for name, column in frame.items()})
    numbers = frame[kinds.index[kinds == "number"]]
    numbers = pd.DataFrame(numbers.to_numpy(float), columns=numbers.columns)
    summary = {"kind": kinds, "missing": frame.isna().sum(), "distinct": frame.nunique()}
    if numbers.shape[1]:
        summary |= {"mean": numbers.mean(), "sd": numbers.std(), "min": numbers.min()}
        summary |= {"median": numbers.median(), "max": numbers.max(), "skew": numbers.skew()}
        outliers = outside_fences(numbers.to_numpy()).sum(axis=0)
        summary["outliers"] = pd.Series(outliers, numbers.columns, "Int64")
    return pd.DataFrame(summary, frame.columns).rename_axis("column").reset_index()


def _by_target(numbers: pd.DataFrame, target: Target, y: Values) -> dict[str, pd.DataFrame]:
    filled = numbers.fillna(numbers.median()).fillna(0).to_numpy(float)
    strengths = pd.DataFrame({"feature": numbers.columns, "r": correlations(filled, y, target)})
    tables = {"strengths": strengths.sort_values("r", key=abs, ascending=False, ignore_index=True)}
    if target.kind == "classify":
        counts, labels = np.bincount(y), [str(label) for label in target.classes]
        tables["classes"] = pd.DataFrame(
            {"class": labels, "rows": counts, "share": counts / len(y)}
        )
        means = numbers.groupby(y).mean().set_axis(labels).T
        tables["means by class"] = means.rename_axis("feature").reset_index(allow_duplicates=True)
    return tables


def _pairwise_r(x: Floats) -> Floats:
    """Pearson's r over the rows that both columns have, by matrix products."""
    known = 1.0 * ~np.isnan(x)
    x = np.nan_to_num(x - np.nansum(x, axis=0) / np.maximum(known.sum(axis=0), 1))
    rows, sums, squares = np.maximum(known.T @ known, 1), x.T @ known, (x**2).T @ known
    spreads = np.sqrt(np.maximum(squares - sums**2 / rows, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.clip((x.T @ x - sums * sums.T / rows) / (spreads * spreads.T), -1, 1)
