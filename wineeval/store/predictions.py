"""predictions.parquet: one row group for each trial that has predictions, in the run's order."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wineeval.data.target import Target
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions
from wineeval.store.files import reading, replacing
from wineeval.store.record import Record, Trial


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


def score_prefix(output: Output) -> str | None:
    if output.scores is None:
        return None
    return "p_" if output.are_probabilities else "decision_"


def write_predictions(
    path: Path, target: Target, prefixes: set[str], trials: Iterable[tuple[Trial, Predictions]]
) -> None:
    """One trial at a time. `prefixes` are the kinds of score column that any of them has."""
    label = pa.array(target.classes).type if target.classes else pa.float64()
    text, count = pa.string(), pa.int64()
    plain = {"model": text, "balance": text, "repeat": count, "fold": count, "row": count}
    plain |= {"truth": label, "prediction": label, "prepare": text, "block": count}
    scores = [name for prefix in sorted(prefixes, reverse=True) for name in _names(prefix, target)]
    schema = pa.schema(plain | dict.fromkeys(scores, pa.float64()))
    repeating = [name for name in plain if name != "row" and plain[name] != pa.float64()]
    with (
        replacing(path) as draft,
        pq.ParquetWriter(draft, schema, use_dictionary=repeating) as file,
    ):
        for trial, predictions in trials:
            columns, size = _columns(trial, predictions), len(predictions.row)
            arrays = [
                columns[f.name] if f.name in columns else pa.nulls(size, f.type) for f in schema
            ]
            file.write_table(pa.table(arrays, schema=schema), row_group_size=size)


def read_predictions(path: Path, record: Record, trial: Trial) -> Predictions:
    target = record.data.target
    with reading(path, "table of predictions"), pq.ParquetFile(path) as file:
        group = [other.key for other in record.trials if other.ok].index(trial.key)
        table = file.read_row_group(group, use_threads=False)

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
        outcome = Outcome.of(target, values("truth"), output)
        found = Predictions(
            values("repeat"), values("fold"), values("row"), values("block"), outcome
        )
        if digest(found) != trial.digest:
            raise ValueError(f"{trial.name} differs from its digest in run.json")
        return found


def _names(prefix: str, target: Target) -> list[str]:
    return [f"{prefix}{label}" for label in target.classes]


def _columns(trial: Trial, predictions: Predictions) -> dict[str, Any]:
    outcome, size = predictions.outcome, len(predictions.row)
    target, output = outcome.target, outcome.output
    columns = {name: getattr(predictions, name) for name in ("repeat", "fold", "row", "block")}
    for name in ("model", "prepare", "balance"):
        columns[name] = pa.repeat(getattr(trial, name), size)
    for name, values in (("truth", outcome.truth), ("prediction", output.prediction)):
        columns[name] = pa.array(target.classes).take(values) if target.classes else values
    if (prefix := score_prefix(output)) and output.scores is not None:
        columns |= zip(_names(prefix, target), output.scores.T, strict=True)
    return columns
