"""Derived trials: those whose answers are a function of other trials', and need no fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Ints
from wineeval.protocol.outcome import Output
from wineeval.protocol.trial_id import TrialId


class Underivable(Exception):
    """The sources' answers are not what the rule needs. The message is the reason."""


@dataclass(frozen=True)
class Rule:
    """Turns the sources' answers into a trial's, for any rows. This one passes them on.
    `counts` are the training rows of each class."""

    counts: Ints

    def apply(self, sources: Sequence[Output]) -> Output:
        return sources[0]


class ByPrior(Rule):
    """Divides each class's probability by the square root of its training share."""

    def apply(self, sources: Sequence[Output]) -> Output:
        [source] = sources
        if source.scores is None or not source.are_probabilities:
            raise Underivable("it gives no probabilities to adjust")
        adjusted = source.scores / np.sqrt(np.maximum(self.counts, 1) / self.counts.sum())
        return Output.of_probabilities(adjusted / adjusted.sum(axis=1, keepdims=True))


# By the balancing that asks for each.
RULES: frozendict[str, type[Rule]] = frozendict(prior=ByPrior)


@dataclass(frozen=True)
class Derivation:
    """Where a trial's answers come from. A fitted trial is its own source."""

    sources: tuple[TrialId, ...]
    rule: type[Rule] = Rule

    @classmethod
    def of(cls, trial: TrialId) -> Derivation:
        if rule := RULES.get(trial.balance):
            return cls((replace(trial, balance="none"),), rule)
        return cls((trial,))

    def learn(self, data: Dataset, train: Ints) -> Rule:
        k = data.target.n_classes
        return self.rule(np.bincount(data.y[train], minlength=k) if k else train[:0])
