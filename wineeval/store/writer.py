"""A run's folder while it is being filled. Each trial is committed as it finishes."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from wineeval.errors import InputError
from wineeval.protocol.trial_id import TrialId
from wineeval.store.files import reading, replacing, to_json, write_text
from wineeval.store.folders import LOG, START, UNFINISHED
from wineeval.store.predictions import as_table, join_predictions, read_predictions, schema_of
from wineeval.store.record import CURVES, PREDICTIONS, RECORD, Record, write_record
from wineeval.store.trial import Curves, Result, Trial


class RunWriter:
    """Hold `locked(folder)` while using it. A run that is already there stays until `finish`.

    A finished trial is a table of predictions of its own, with the rest in its metadata.
    """

    def __init__(self, folder: Path, start: Record, keep_finished: bool) -> None:
        self.folder, self._start = folder, start
        self.trials: dict[TrialId, Trial] = {}
        self._curves: dict[TrialId, Curves] = {}
        if not keep_finished:
            shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
            (folder / LOG).unlink(missing_ok=True)
        for part in (folder / UNFINISHED).glob("*.parquet"):
            with suppress(InputError):  # a part cut short by a power cut is fitted again
                self._enter(self._read(part))
        write_record(start, folder / START)

    def add(self, result: Result) -> None:
        about = json.dumps({"trial": result.trial.stored(), "curves": result.curves})
        table = as_table(result.trial.id, result.predictions).replace_schema_metadata(
            {"about": about}
        )
        with (
            replacing(self._part(result.trial.id), durable=False) as draft,
            draft.open("wb") as file,
        ):
            pq.write_table(
                table, file, len(table) or 1, use_dictionary=["model", "prepare", "balance"]
            )
        self._enter(result)

    def read(self, trial: TrialId) -> Result:
        return self._read(self._part(trial))

    def finish(self, order: list[TrialId]) -> Record:
        trials = [self.trials[trial] for trial in order]
        record = replace(self._start, trials=trials, file=self.folder / RECORD)
        parts = [self._part(trial.id) for trial in trials if trial.ok]
        join_predictions(parts, self.folder / PREDICTIONS, record.data.target)
        if curves := {"/".join(t.parts): self._curves[t] for t in order if self._curves[t]}:
            write_text(self.folder / CURVES, to_json(curves, open_levels=1))
        else:
            (self.folder / CURVES).unlink(missing_ok=True)
        write_record(record, record.file)
        (self.folder / START).unlink()
        shutil.rmtree(self.folder / UNFINISHED)
        if (log := self.folder / LOG).exists() and not log.stat().st_size:
            log.unlink()
        return record

    def _enter(self, result: Result) -> None:
        self.trials[result.trial.id], self._curves[result.trial.id] = result.trial, result.curves

    def _part(self, trial: TrialId) -> Path:
        name = hashlib.sha256(repr(trial.parts).encode()).hexdigest()[:16]
        return self.folder / UNFINISHED / f"{name}.parquet"

    def _read(self, part: Path) -> Result:
        with reading(part, "finished trial"):
            about = json.loads(schema_of(part).metadata[b"about"])
            trial = Trial.restore(about["trial"])
            predictions = read_predictions(part, self._start.data.target) if trial.ok else None
            return Result(trial, predictions, about["curves"])
