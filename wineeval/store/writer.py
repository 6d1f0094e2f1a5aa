"""A run's folder while it is being filled. Each trial is committed as it finishes."""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from wineeval.errors import InputError
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions
from wineeval.store.files import reading, replacing, to_json, write_text
from wineeval.store.predictions import score_prefix, write_predictions
from wineeval.store.record import Key, Record, Trial, write_record
from wineeval.store.stored import CURVES, PREDICTIONS, RECORD, RUNS, UNFINISHED, Curves, Stored

START = f"{UNFINISHED}/start.json"
LOG = "workers.log"
_PLACES = ("repeat", "fold", "row", "block")


def new_folder(data_name: str) -> Path:
    name = re.sub(r"[^\w-]+", "", data_name.partition(".")[0])[:40]
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for attempt in count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            RUNS.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}; give --out") from None
    raise AssertionError


def require_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file, not a folder")
    if (folder / UNFINISHED).exists() and not (folder / START).exists():
        if any(path.suffix != ".tmp" for path in (folder / UNFINISHED).iterdir()):
            raise InputError(f"{folder / UNFINISHED} is in the way; choose another --out")
    elif (folder / START).exists() and not overwrite:
        raise InputError(
            f"{folder} holds an unfinished run; give --resume {folder}, or --overwrite"
        )
    if not overwrite and any((folder / name).exists() for name in (RECORD, PREDICTIONS, CURVES)):
        raise InputError(f"{folder} already holds a run; choose another --out, or give --overwrite")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is working in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    with held:
        yield
        with suppress(OSError):
            (folder / ".lock").unlink()


class RunWriter:
    """Hold `locked(folder)` while using it. A run that is already there stays until `finish`."""

    def __init__(self, folder: Path, start: Record, keep_finished: bool) -> None:
        self.folder, self._start = folder, start
        self.trials: dict[Key, Trial] = {}
        self._prefixes: set[str] = set()
        if keep_finished:
            for part in (folder / UNFINISHED).glob("*.npz"):
                with suppress(InputError):  # a part cut short by a power cut is fitted again
                    self._enter(*self._read(part)[:2])
        else:
            shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
        write_record(start, folder / START)

    def add(self, trial: Trial, predictions: Predictions | None, curves: Curves) -> None:
        about = {"trial": trial.stored(), "curves": curves, "probabilities": False}
        arrays = {}
        if predictions is not None:
            output = predictions.outcome.output
            about["probabilities"] = output.are_probabilities
            arrays = {name: getattr(predictions, name) for name in _PLACES}
            arrays |= {"truth": predictions.outcome.truth, "prediction": output.prediction}
            arrays |= {} if output.scores is None else {"scores": output.scores}
        with replacing(self._part(trial.key), durable=False) as draft, draft.open("wb") as file:
            np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)
        self._enter(trial, predictions)

    def read(self, key: Key) -> tuple[Trial, Predictions | None, Curves]:
        return self._read(self._part(key))

    def finish(self, order: list[Key]) -> Stored:
        trials = [self.trials[key] for key in order]
        record = replace(self._start, trials=trials)
        curves = {}

        def scored() -> Iterator[tuple[Trial, Predictions]]:
            for key in order:
                trial, predictions, trial_curves = self.read(key)
                if trial_curves:
                    curves["/".join(key)] = trial_curves
                if predictions is not None:
                    yield trial, predictions

        write_predictions(self.folder / PREDICTIONS, record.data.target, self._prefixes, scored())
        if curves:
            write_text(self.folder / CURVES, to_json(curves, open_levels=1))
        else:
            (self.folder / CURVES).unlink(missing_ok=True)
        write_record(record, self.folder / RECORD)
        (self.folder / START).unlink()
        shutil.rmtree(self.folder / UNFINISHED)
        if (log := self.folder / LOG).exists() and not log.stat().st_size:
            log.unlink()
        return Stored(self.folder / RECORD, record)

    def _enter(self, trial: Trial, predictions: Predictions | None) -> None:
        self.trials[trial.key] = trial
        if predictions and (prefix := score_prefix(predictions.outcome.output)):
            self._prefixes.add(prefix)

    def _part(self, key: Key) -> Path:
        return (
            self.folder / UNFINISHED / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.npz"
        )

    def _read(self, part: Path) -> tuple[Trial, Predictions | None, Curves]:
        with reading(part, "finished trial"), part.open("rb") as file:
            arrays = np.load(file)
            about = json.loads(arrays["about"].tobytes())
            predictions = None
            if "truth" in arrays:
                output = Output(arrays["prediction"], arrays.get("scores"), about["probabilities"])
                outcome = Outcome.of(self._start.data.target, arrays["truth"], output)
                predictions = Predictions(**{k: arrays[k] for k in _PLACES}, outcome=outcome)
            return Trial.restore(about["trial"]), predictions, about["curves"]
