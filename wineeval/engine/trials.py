"""Turning a trial's folds into its scores and its entry in the record."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wineeval.data.schema import Ints
from wineeval.engine.entries import read_entries
from wineeval.engine.listener import Listener
from wineeval.engine.plan import Plan, obstacle
from wineeval.engine.scheduler import Finished, fit_trials
from wineeval.errors import InputError
from wineeval.experiment import Execution
from wineeval.protocol.balance import adjust_by_prior, fitted_as
from wineeval.protocol.folds import jackknife_blocks
from wineeval.protocol.metrics import Metric
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions, score
from wineeval.store.predictions import digest
from wineeval.store.record import Key, Trial
from wineeval.store.stored import Curves

Scored = tuple[Trial, Predictions | None, Curves]


def fitted_key(key: Key) -> Key:
    return key[0], key[1], fitted_as(key[2])


def fit_once(
    plan: Plan, key: Key, execution: Execution, listener: Listener, title: str
) -> Finished:
    """One trial's folds, for a command that cannot go on without them."""
    ended = Finished(key, *blocked) if (blocked := obstacle(plan, key)) else None
    if ended is None:
        with listener.working(title) as progress:
            trials = fit_trials(plan, [fitted_key(key)], execution, progress)
            with closing(trials):
                ended = next(trials)
    if ended.status != "ok":
        raise InputError(f"{key[0]} could not be fitted ({ended.status}): {ended.reason}")
    return ended


def as_balanced(output: Output, balance: str, counts: Ints) -> Output:
    """A fitted model's answers under a balancing that may have no fit of its own."""
    if fitted_as(balance) == balance or output.scores is None:
        return output
    return Output.of_probabilities(adjust_by_prior(output.scores, counts))


@dataclass(frozen=True)
class Scorer:
    plan: Plan
    metrics: list[Metric]

    def unscored(self, key: Key, status: str, reason: str) -> Scored:
        return Trial(*key, self._recipes[key[0]], status, reason), None, []

    def of_folds(self, finished: Finished) -> Scored:
        folds = finished.folds
        if finished.status != "ok":
            return self.unscored(finished.key, finished.status, finished.reason)
        trial = Trial(
            *finished.key,
            recipe=self._recipes[finished.key[0]],
            status="ok",
            note="; ".join(dict.fromkeys(note for fold in folds for note in fold.notes)),
            device="+".join(sorted({fold.device for fold in folds})),
            fits={name: [fold.facts.get(name) for fold in folds] for name in folds[0].facts},
        )
        curves = [
            {name: np.round(values, 4).tolist() for name, values in fold.history.items()}
            for fold, place in zip(folds, self.plan.folds, strict=True)
            if fold.history and place.repeat == 0
        ]
        return self._scored(trial, Output.joined([fold.output for fold in folds]), curves)

    def carried(self, stored: Scored) -> Scored:
        """A stored trial, with the scores that it lacks."""
        trial, predictions, curves = stored
        if predictions is None or {metric.name for metric in self.metrics} == set(trial.scores):
            return stored
        return replace(trial, scores=score(predictions, self.metrics)), predictions, curves

    def derived(self, key: Key, source: Scored) -> Scored:
        """A trial that adjusts another's probabilities, and inherits its time and its failure."""
        trial, predictions, curves = source
        if predictions is None:
            return self.unscored(key, trial.status, trial.note)
        output, data = predictions.outcome.output, self.plan.data
        if not output.are_probabilities:
            return self.unscored(key, "skipped", "it gives no probabilities to adjust")
        parts, start = [], 0
        for fold in self.plan.folds:
            counts = np.bincount(data.y[fold.train], minlength=data.target.n_classes)
            rows, start = slice(start, start + len(fold.test)), start + len(fold.test)
            parts.append(as_balanced(output.take(rows), key[2], counts))
        return self._scored(replace(trial, balance=key[2]), Output.joined(parts), curves)

    def with_derived(self, source: Scored, wanted: set[Key]) -> Iterator[Scored]:
        """Those of the wanted trials that this fitted one settles."""
        for key in sorted(key for key in wanted if fitted_key(key) == source[0].key):
            yield source if key == source[0].key else self.derived(key, source)

    def _scored(self, trial: Trial, output: Output, curves: Curves) -> Scored:
        blank = self._blank
        predictions = replace(blank, outcome=replace(blank.outcome, output=output))
        scores = score(predictions, self.metrics)
        return replace(trial, digest=digest(predictions), scores=scores), predictions, curves

    @cached_property
    def _recipes(self) -> dict[str, dict[str, Any]]:
        experiment = self.plan.experiment
        return {entry.label: entry.recipe(experiment) for entry in read_entries(experiment)}

    @cached_property
    def _blank(self) -> Predictions:
        data, folds = self.plan.data, self.plan.folds
        rows, sizes = np.concatenate([f.test for f in folds]), [len(f.test) for f in folds]
        return Predictions(
            np.repeat([fold.repeat for fold in folds], sizes),
            np.repeat([fold.number for fold in folds], sizes),
            data.rows[rows],
            jackknife_blocks(data, folds)[rows],
            Outcome.of(data.target, data.y[rows], Output(data.y[rows])),
        )
