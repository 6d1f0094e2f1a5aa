"""From the keywords of one call, and its TOML file, to an Experiment and what goes with it."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wineeval.data.wine import WINE
from wineeval.engine.entries import read_entries, split_name
from wineeval.engine.listener import Listener
from wineeval.engine.plan import Supplied, names_in
from wineeval.errors import InputError, one_line
from wineeval.experiment import FRAME, WHERE, Execution, Experiment
from wineeval.models.model import Model
from wineeval.models.outside import adapt
from wineeval.options import check_keys, flag, names, parameters
from wineeval.report.console import Console
from wineeval.store.record import Record

PathLike = str | os.PathLike[str]
Data = PathLike | pd.DataFrame

_BY_MODEL = ("set", "space")


@dataclass(frozen=True)
class Call:
    """`given` are the keywords that are not None, and `configured` the TOML file's keys."""

    given: dict[str, Any]
    configured: dict[str, Any]
    supplied: Supplied
    listener: Listener

    @classmethod
    def of(cls, options: Mapping[str, Any], known: Iterable[str]) -> Call:
        given = check_keys(
            {k: v for k, v in options.items() if v is not None}, [*known, "config", "quiet"]
        )
        configured = read_config(given.pop("config")) if "config" in given else {}
        frames = {k: given[k] for k in ("data", "test") if isinstance(given.get(k), pd.DataFrame)}
        given |= dict.fromkeys(frames, FRAME)
        models: dict[str, Model] = {}
        if "models" in given:
            given["models"], models = _with_estimators(given["models"])
        named = names_in([*given.get("models", ()), *names(configured.get("models", ()))])
        listener = Listener() if given.pop("quiet", False) else Console()
        return cls(given, configured, Supplied(frames, models, named), listener)

    @property
    def options(self) -> dict[str, Any]:
        return self.configured | self.given | _joined_settings(self.configured, self.given)

    @property
    def execution(self) -> Execution:
        """A TOML file's folders are those of its own run, which other commands must not touch."""
        return Execution.take({k: v for k, v in self.configured.items() if k in WHERE} | self.given)

    def experiment(self) -> Experiment:
        return Experiment.take(self.options)

    def adding_to(self, record: Record) -> Experiment:
        """The stored experiment, with the named models and balancings added to its own."""
        return _widened(record.experiment, self.options, record)

    def replacing(self, record: Record) -> Experiment:
        """The stored experiment under the TOML file's keys, widened by the keywords."""
        stored = record.experiment
        if "models" in self.configured:
            kept = {
                name for text in names(self.configured["models"]) for name in split_name(text)[:2]
            }
            kept |= {
                entry.label for entry in read_entries(Experiment(models=self.configured["models"]))
            }
            own: Any = {
                k: {m: v for m, v in getattr(stored, k).items() if m in kept} for k in _BY_MODEL
            }
            stored = replace(stored, **own)
        return _widened(Experiment.take(asdict(stored) | self.configured), self.given, record)

    def repeating(self, record: Record) -> Experiment:
        """The stored experiment as it is, but for where its tables and outside models now are."""
        options, stored = self.options, record.experiment
        named = names(options.get("models", ()))
        sources = {split_name(text)[0]: text for text in named if "=" in text}
        models = [sources.get(split_name(text)[0], text) for text in stored.models]
        moved = {name: options[name] for name in ("data", "test") if name in options}
        return replace(stored, models=tuple(models), **moved)

    def require_unchanged(self, record: Record) -> None:
        wanted, stored = asdict(self.adding_to(record)), asdict(record.experiment)
        for name in stored.keys() - {"data", "test"}:
            if wanted[name] != stored[name]:
                raise InputError(
                    f"--resume cannot change {flag(name)}; --extend adds to a finished run"
                )


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML ({one_line(error)})") from None


def read_config(path: PathLike) -> dict[str, Any]:
    keys = read_toml(path)
    if "part" in keys:
        raise InputError(f"{path} holds several experiments; run it as a study")
    try:
        return beside(path, check_keys(keys, [*Experiment.names(), *Execution.names()]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def beside(file: PathLike, options: dict[str, Any]) -> dict[str, Any]:
    """A TOML file's tables are named from its own folder."""
    tables = {k: v for k, v in options.items() if k in ("data", "test") and isinstance(v, str)}
    return options | {
        k: str(Path(file).parent / Path(v).expanduser()) for k, v in tables.items() if v not in WINE
    }


def _with_estimators(models: Any) -> tuple[tuple[str, ...], dict[str, Model]]:
    """Names as `--models` takes them, and the estimator objects that some of them stand for."""
    if isinstance(models, str):
        return names(models), {}
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        pairs = [
            (None, each) for each in (models if isinstance(models, list | tuple) else [models])
        ]
    texts, objects = [], {}
    for label, model in pairs:
        if isinstance(model, str):
            texts.append(f"{label}={model}" if label else model)
            continue
        label = str(label or getattr(model, "__name__", type(model).__name__))
        if label in objects or set(label) & set("=+:."):
            raise InputError(
                f"give models as {{label: model}}, with distinct labels free of = + : . ({label!r})"
            )
        objects[label] = adapt(label, model)
        texts.append(label)
    return tuple(texts), objects


def _joined_settings(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    joined = {}
    for name in _BY_MODEL:
        if name in first and name in second:
            old, new = parameters(first[name]), parameters(second[name])
            joined[name] = {label: old.get(label, {}) | new.get(label, {}) for label in old | new}
    return joined


def _widened(stored: Experiment, options: dict[str, Any], record: Record) -> Experiment:
    old = asdict(stored)
    new = old | options | _joined_settings(old, options)
    if "models" in options:
        labelled = {
            split_name(text)[0]: text for text in [*stored.models, *names(options["models"])]
        }
        new["models"] = list(labelled.values())
    for name in ("prepare", "metrics", "balance"):
        had = old[name] or [trial.balance for trial in record.trials if name == "balance"]
        added = [item for item in names(options.get(name, ())) if item not in had]
        new[name] = [*had, *added] if added else old[name]
    return Experiment.take(new)
