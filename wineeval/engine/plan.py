"""Checking an Experiment against its data and models, before any work starts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from wineeval.data.dataset import Dataset, Frames
from wineeval.engine.entries import Entry, read_entries, split_name
from wineeval.engine.search import Search, make_candidates
from wineeval.errors import InputError, one_line, require_known
from wineeval.experiment import Experiment
from wineeval.models.model import Model, Params
from wineeval.models.outside import Unavailable, find_model
from wineeval.protocol.balance import BALANCINGS, fitted_as
from wineeval.protocol.folds import Fold, make_folds
from wineeval.protocol.leaks import honest_dataset
from wineeval.protocol.metrics import DEFAULT_SORT, Metric, chosen_metrics, find_metric
from wineeval.protocol.steps import Steps
from wineeval.store.record import Key


@dataclass(frozen=True)
class Supplied:
    """What the caller hands over and no file can hold.

    `named` are the model names that the caller gave. No other is imported, so a stored file
    never causes an import.
    """

    frames: Frames = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)
    named: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Contender:
    """An entry with its model loaded."""

    model: Model
    params: Params
    search: Search


@dataclass(frozen=True)
class Plan:
    """All that a worker needs. `probe(fitted, fold, data)` runs after each outer fit."""

    experiment: Experiment
    data: Dataset
    folds: list[Fold]
    contenders: dict[str, Contender]
    sort: Metric
    device: str = "cpu"
    card: str | None = None
    probe: Callable[..., Any] | None = None

    def training_rows(self, balance: str) -> int:
        """Of the last fold, which is the largest where they differ, after balancing."""
        levels = self.data.target.levels(self.data.y[self.folds[-1].train])
        return int(BALANCINGS[balance].size(np.bincount(levels)))


def load_data(experiment: Experiment, supplied: Supplied) -> tuple[Dataset, list[Fold]]:
    data = honest_dataset(experiment, supplied.frames)
    return data, make_folds(data, experiment)


def trial_keys(experiment: Experiment, data: Dataset) -> list[Key]:
    kind = data.target.kind
    require_known("balancing", experiment.balance, BALANCINGS)
    for name in experiment.balance:
        if kind not in BALANCINGS[name].kinds:
            raise InputError(f"the balancing {name} needs classes, but the task is to {kind}")
    for preparation in experiment.prepare:
        Steps.parse(preparation)
    balances = experiment.balance or (tuple(BALANCINGS) if kind == "classify" else ("none",))
    labels = [entry.label for entry in read_entries(experiment)]
    return [(m, p, b) for m in labels for p in experiment.prepare for b in balances]


def make_plan(
    experiment: Experiment,
    supplied: Supplied,
    data: Dataset,
    folds: list[Fold],
    labels: Collection[str] | None = None,
) -> Plan:
    """Loads and checks the models with these labels; by default all."""
    entries = [e for e in read_entries(experiment) if labels is None or e.label in labels]
    models = [_find(entry, supplied) for entry in entries]
    if len(experiment.models) == 1 and models and isinstance(models[0], Unavailable):
        raise InputError(f"cannot load {entries[0].model}: {models[0].summary}")
    # After the models, whose modules may register metrics.
    sort = find_metric(experiment.sort or DEFAULT_SORT[data.target.kind], data.target)
    plan_metrics(experiment, data)
    contenders = {
        entry.label: _contender(entry, model, experiment, data)
        for entry, model in zip(entries, models, strict=True)
    }
    return Plan(experiment, data, folds, contenders, sort)


def plan_metrics(experiment: Experiment, data: Dataset) -> list[Metric]:
    return chosen_metrics([*experiment.metrics, *filter(None, [experiment.sort])], data.target)


def obstacle(plan: Plan, key: Key) -> tuple[str, str] | None:
    """The status and reason of a trial that is not worth starting."""
    label, prepare, balance = key
    contender, data = plan.contenders[label], plan.data
    model, steps = contender.model, Steps.parse(prepare)
    if isinstance(model, Unavailable):
        return "failed", model.summary
    if reason := model.unsuited(data.target, balance):
        return "skipped", reason
    if model.max_rows and (rows := plan.training_rows(fitted_as(balance))) > model.max_rows:
        limit = f"over its limit of {model.max_rows:,}"
        return "skipped", f"{rows:,} training rows are {limit}; name it in --models to wait"
    changes_columns = steps.weak or steps.unskew or contender.search.max_subsets
    if changes_columns and model.takes_raw_table(data, contender.params):
        return "skipped", "it takes the raw table, whose columns are not dropped or transformed"
    return None


def load_libraries(plan: Plan, keys: Collection[Key], stacks: bool) -> None:
    for module in {name for key in keys for name in BALANCINGS[key[2]].imports}:
        import_module(module)
    for label in dict.fromkeys(key[0] for key in keys):
        model = plan.contenders[label].model
        if stacks or not model.stacks:
            model.load(plan.data.target)


def names_in(models: Collection[str]) -> frozenset[str]:
    return frozenset(split_name(text)[1] for text in models)


def _find(entry: Entry, supplied: Supplied) -> Model:
    if entry.model in supplied.models:
        return supplied.models[entry.model]
    if ":" in entry.model and entry.model not in supplied.named:
        again = (
            entry.model if entry.label.startswith(entry.model) else f"{entry.label}={entry.model}"
        )
        raise InputError(
            f"a stored run never causes an import; to refit {entry.label}, name it again with "
            f"--models {again} or --config"
        )
    try:
        return find_model(entry.model)
    except InputError as error:
        if entry.model in supplied.named:
            raise
        raise InputError(
            f"to refit the stored model {entry.label!r}, register it or name it again with "
            f"--models {entry.label}=package.module:factory"
        ) from error


def _contender(entry: Entry, model: Model, experiment: Experiment, data: Dataset) -> Contender:
    if entry.named:
        model = replace(model, max_rows=None)
    if isinstance(model, Unavailable) or model.unsuited(data.target, "none"):
        return Contender(model, entry.params, Search())
    space = {}
    if entry.space is not None:
        space = entry.space or {k: v for k, v in model.space.items() if k not in entry.params}
        space = {name: v if isinstance(v, list) else [v] for name, v in space.items()}
        if not space and not experiment.tune:
            raise InputError(f"{entry.label} has no search space; give one with --space")
    try:
        if not model.stacks:
            model.load(data.target)
    except Exception as error:
        return Contender(Unavailable(one_line(error)), entry.params, Search())
    try:
        if entry.params:
            model.check(entry.params, data.target)
        for name, values in space.items() if entry.space else ():
            for value in values:
                model.check(entry.params | {name: value}, data.target)
        candidates = make_candidates(space, experiment)
    except InputError as error:
        raise InputError(f"{entry.label}: {error}") from None
    subsets = experiment.max_subsets if entry.subsets and entry.model != "dummy" else 0
    return Contender(model, entry.params, Search(candidates, subsets, experiment.inner_folds))
