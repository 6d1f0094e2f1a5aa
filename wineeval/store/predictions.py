"""predictions.parquet: one row group for each trial that has predictions, in the run's order."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wineeval.data.target import Target
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions
from wineeval.protocol.trial_id import TrialId
from wineeval.store.files import replacing


def digest(predictions: Predictions) -> str:
    outcome, found = predictions.outcome, hashlib.sha256()
    for values in (
        predictions.row,
        outcome.truth,
        outcome.output.prediction,
        outcome.output.scores,
    ):
        if values is not None:
            found.update(np.ascontiguousarray(values, "<f8").data)
    return found.hexdigest()[:16]


def as_table(trial: TrialId, predictions: Predictions | None) -> pa.Table:
    if predictions is None:
        return pa.table({})
    outcome, size = predictions.outcome, len(predictions.row)
    target, output = outcome.target, outcome.output
    columns = {name: getattr(predictions, name) for name in ("repeat", "fold", "row", "block")}
    columns |= {name: pa.repeat(part, size) for name, part in vars(trial).items()}
    for name, values in (("truth", outcome.truth), ("prediction", output.prediction)):
        columns[name] = pa.array(target.classes).take(values) if target.classes else values
    if outcome.weight is not None:
        columns["weight"] = outcome.weight
    if output.scores is not None:
        names = _names("p_" if output.are_probabilities else "decision_", target)
        columns |= zip(names, output.scores.T, strict=True)
    return pa.table(columns)


def join_predictions(parts: list[Path], path: Path, target: Target) -> None:
    """One trial's table at a time, with nulls for the kind of score that it lacks."""
    label = pa.array(target.classes).type if target.classes else pa.float64()
    text, count = pa.string(), pa.int64()
    plain = {"model": text, "balance": text, "repeat": count, "fold": count, "row": count}
    plain |= {"truth": label, "prediction": label, "prepare": text, "block": count}
    held = {name for part in parts for name in schema_of(part).names}
    scores = [name for prefix in ("p_", "decision_") for name in _names(prefix, target)]
    schema = pa.schema(plain | {name: pa.float64() for name in ("weight", *scores) if name in held})
    repeating = [name for name in plain if name != "row" and plain[name] != pa.float64()]
    with (
        replacing(path) as draft,
        draft.open("wb") as sink,
        pq.ParquetWriter(sink, schema, use_dictionary=repeating) as file,
    ):
        for table in map(_row_group, parts):
            own, size = table.schema.names, len(table)
            arrays = [table[f.name] if f.name in own else pa.nulls(size, f.type) for f in schema]
            file.write_table(pa.table(arrays, schema=schema), row_group_size=size)


def read_predictions(path: Path, target: Target, group: int = 0) -> Predictions:
    table = _row_group(path, group)

    def values(name: str) -> Any:
        if name in ("truth", "prediction") and target.classes:
            codes = pc.index_in(table[name], value_set=pa.array(target.classes))
            return codes.cast(pa.int64()).to_numpy()
        return table[name].to_numpy()

    output = Output(values("prediction"))
    for prefix in ("p_", "decision_"):
        names = _names(prefix, target)
        if names and names[0] in table.schema.names and not table[names[0]].null_count:
            scores = np.column_stack([values(name) for name in names])
            output = Output(output.prediction, scores, prefix == "p_")
    weight = values("weight") if "weight" in table.schema.names else None
    outcome = Outcome.of(target, values("truth"), output, weight)
    return Predictions(values("repeat"), values("fold"), values("row"), values("block"), outcome)


def schema_of(path: Path) -> pa.Schema:
    with path.open("rb") as source:  # pyarrow opens only paths that are valid UTF-8
        return pq.read_schema(source)


def _row_group(path: Path, group: int = 0) -> pa.Table:
    with path.open("rb") as source, pq.ParquetFile(source) as file:
        return file.read_row_group(group, use_threads=False)


def _names(prefix: str, target: Target) -> list[str]:
    return [f"{prefix}{label}" for label in target.classes]
