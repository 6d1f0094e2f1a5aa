"""From an Experiment to a Setup: checked against its data and models, before any work starts."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wineeval.data.dataset import Dataset, Frames
from wineeval.engine.specs import ModelSpec, read_specs
from wineeval.errors import InputError, require_known
from wineeval.experiment import Experiment
from wineeval.model_name import ModelName
from wineeval.models.model import Model
from wineeval.models.outside import Unavailable, built_in, find_model
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.costs import with_costs
from wineeval.protocol.derived import Blended, Derivation, fitted_trial
from wineeval.protocol.folds import Fold, make_folds
from wineeval.protocol.given_folds import given_folds
from wineeval.protocol.leaks import honest_dataset
from wineeval.protocol.metric import Metric
from wineeval.protocol.metrics import DEFAULT_SORT, chosen_metrics, find_metric
from wineeval.protocol.outside_metrics import Scorers
from wineeval.protocol.steps import Steps
from wineeval.protocol.trial_id import TrialId
from wineeval.wording import listed


@dataclass(frozen=True)
class Supplied:
    """What the caller hands over and no file can hold.

    `named` are the model names that the caller gave. No other is imported, so a stored file
    never causes an import.
    """

    frames: Frames = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)
    named: frozenset[str] = frozenset()
    scorers: Scorers = frozendict()
    cv: Any = None


@dataclass(frozen=True)
class Setup:
    """All that is settled before any fit. `specs` are by label."""

    experiment: Experiment
    data: Dataset
    folds: list[Fold]
    specs: dict[str, ModelSpec]
    trials: list[TrialId]
    metrics: list[Metric]
    sort: Metric

    def derivation(self, trial: TrialId) -> Derivation:
        spec, unbalanced = self.specs[trial.model], replace(trial, balance="none")
        if spec.blends:
            return Blended(self._candidates(), self.sort)
        if not spec.model.balanced and trial != unbalanced:
            return Derivation((unbalanced,))
        return Derivation.of(trial, self.data.target)

    def _candidates(self) -> tuple[TrialId, ...]:
        """For a blend. Once calibrated, a model's balanced fits add little to its plain one."""
        specs = self.specs
        fitted = dict.fromkeys(
            fitted_trial(trial)
            for trial in self.trials
            if not specs[trial.model].blends and specs[trial.model].name.model != "dummy"
        )
        return tuple(trial for trial in fitted if trial.balance == "none") or tuple(fitted)

    def training_rows(self, balance: str) -> int:
        """Of the last fold, which is the largest where they differ, after balancing."""
        levels = self.data.target.levels(self.data.y[self.folds[-1].train])
        return int(BALANCINGS[balance].size(np.bincount(levels)))

    def obstacle(self, trial: TrialId) -> tuple[str, str] | None:
        """The status and reason of a trial that is not worth starting."""
        spec, steps = self.specs[trial.model], Steps.parse(trial.prepare)
        model, fitted = spec.model, fitted_trial(trial)
        if isinstance(model, Unavailable):
            return "failed", model.summary
        if reason := model.unsuited(self.data.target, trial.balance):
            return "skipped", reason
        if fitted != trial and self.data.target.costs:
            return "skipped", "the costs choose the labels, so it would repeat the plain model"
        if model.max_rows and (rows := self.training_rows(fitted.balance)) > model.max_rows:
            limit = f"over its limit of {model.max_rows:,}"
            return "skipped", f"{rows:,} training rows are {limit}; name it in --models to wait"
        if model.input == "raw" and (steps.weak or steps.unskew):
            return "skipped", "it takes the raw table; +prepared gives it the preparation's steps"
        return None


def resolve(
    experiment: Experiment,
    supplied: Supplied,
    needs: Callable[[TrialId], bool] = lambda trial: True,
    data: Dataset | None = None,
) -> Setup:
    """Only the models of the trials that it `needs` are loaded, and for a blend those that
    can be without an import. `data` is the dataset, where the caller has made it already."""
    specs = read_specs(experiment, supplied.models)
    if data is None:
        data = honest_dataset(_as_split(experiment), supplied.frames)
        if all(s.name.model in built_in(supplied.models) for s in specs.values()):
            data = _for_built_in_models(data)
    data = replace(data, target=with_costs(data.target, experiment.costs))
    folds, trials = _folds(experiment, data, supplied), _trials(experiment, specs, data)
    labels = dict.fromkeys(trial.model for trial in trials if needs(trial))
    models = {k: _find(specs[k].name, supplied) for k in labels if not specs[k].blends}
    if any(specs[label].blends for label in labels):
        for label in (k for k, spec in specs.items() if k not in labels and not spec.blends):
            with suppress(InputError):
                models[label] = _find(specs[label].name, supplied)
    for label, model in models.items():
        if len(specs) == 1 and isinstance(model, Unavailable):
            raise InputError(f"cannot load {specs[label].name.model}: {model.summary}")
    # After the models, whose modules may register metrics.
    costed = ["cost"] if data.target.costs else []
    usual = "cost" if costed else DEFAULT_SORT[data.target.kind]
    sort = find_metric(experiment.sort or usual, data.target, supplied.scorers)
    wanted = [*costed, *experiment.metrics, sort.name]
    metrics = chosen_metrics(wanted, data.target, supplied.scorers)
    specs |= {k: specs[k].loaded(model, experiment, data.target) for k, model in models.items()}
    return Setup(experiment, data, folds, specs, trials, metrics, sort)


def _as_split(experiment: Experiment) -> Experiment:
    """The user's own splits stand, so the leak probe may only remark on them."""
    if not experiment.cv:
        return experiment
    copies = "split" if experiment.copies == "auto" else experiment.copies
    group, time = experiment.group or "none", experiment.time or "none"
    return replace(experiment, group=group, time=time, copies=copies)


def _folds(experiment: Experiment, data: Dataset, supplied: Supplied) -> list[Fold]:
    if not experiment.cv:
        return make_folds(data, experiment)
    if supplied.cv is None:
        raise InputError(f"this run was split by {experiment.cv}; give the same cv again")
    return given_folds(supplied.cv, data, supplied.frames.get("data"))


def _for_built_in_models(data: Dataset) -> Dataset:
    if data.only_text:
        raise InputError(
            f"no column is left to learn from: {listed(map(repr, data.schema.names))} is an id or "
            "free text. Give a model of your own that reads text, or name it in --features"
        )
    return replace(data, own=None)  # so that no worker is sent it


def _trials(experiment: Experiment, specs: dict[str, ModelSpec], data: Dataset) -> list[TrialId]:
    kind = data.target.kind
    require_known("balancing", experiment.balance, BALANCINGS)
    for name in experiment.balance:
        if kind not in BALANCINGS[name].kinds:
            raise InputError(f"the balancing {name} needs classes, but the task is to {kind}")
    for preparation in experiment.prepare:
        Steps.parse(preparation)
    usual = [name for name, each in BALANCINGS.items() if each.recipe or not data.target.costs]
    balances = experiment.balance or (usual if kind == "classify" else ["none"])
    labels = [label for label, spec in specs.items() if not spec.blends]
    fitted = [TrialId(m, p, b) for m in labels for p in experiment.prepare for b in balances]
    return fitted + [TrialId(label) for label, spec in specs.items() if spec.blends]


def _find(name: ModelName, supplied: Supplied) -> Model:
    if found := supplied.models.get(name) or supplied.models.get(name.model):
        return found
    if ":" in name.model and name.model not in supplied.named:
        again = name.model if name.label.startswith(name.model) else f"{name.label}={name.model}"
        raise InputError(
            f"a stored run never causes an import; to refit {name.label}, name it again with "
            f"--models {again} or --config"
        )
    try:
        return find_model(name.model)
    except InputError as error:
        if name.model in supplied.named:
            raise
        raise InputError(
            f"to refit the stored model {name.label!r}, register it or name it again with "
            f"--models {name.label}=package.module:factory"
        ) from error
