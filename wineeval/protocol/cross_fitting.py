"""Applying a rule to each fold, as learned from that fold's training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Ints
from wineeval.data.shuffle import seed_for
from wineeval.protocol.derived import Derivation
from wineeval.protocol.folds import Fold, hold_out, k_fold
from wineeval.protocol.lesson import Lesson
from wineeval.protocol.outcome import Output
from wineeval.protocol.rules import Rule
from wineeval.protocol.trial_id import TrialId

# Past this many training rows, one held-out share teaches enough.
MOST_ROWS_IN_INNER_FOLDS = 5000
HELD_OUT_SHARE = 0.2

type Answers = dict[TrialId, Output]


@dataclass(frozen=True)
class Inner:
    """Inner folds by their outer fold's index, and fits' own answers on them, laid end to end."""

    folds: dict[int, list[Fold]] = field(default_factory=dict)
    answers: Answers = field(default_factory=dict)


@dataclass(frozen=True)
class Applied:
    """`final` is learned from every answer, so it is for new rows and scores nothing."""

    output: Output
    by_fold: list[Rule]
    final: Rule


@dataclass(frozen=True)
class CrossFitter:
    data: Dataset
    folds: list[Fold]
    derivation: Callable[[TrialId], Derivation]
    inner: Inner

    def apply(self, trial: TrialId, answers: Answers) -> Applied:
        """`answers` are the sources', to the folds' test rows laid end to end."""
        derivation, (rows, fit) = self.derivation(trial), self._tested
        everything, known = np.flatnonzero(fit < len(self.folds)), answers
        if both := [source for source in answers if source in self.inner.answers]:
            everything = np.arange(len(rows))
            known = {s: Output.joined([answers[s], self._inner(s, trial)]) for s in both}

        def learned(train: Ints, places: Ints) -> Rule:
            places = places[places < len(everything)] if derivation.learns else places[:0]
            taught = {source: output.take(places) for source, output in known.items()}
            return derivation.learn(Lesson.of(self.data, train, rows[places], fit[places], taught))

        rules, parts = [], []
        for index, fold in enumerate(self.folds):
            rules.append(learned(fold.train, self._teaching[index]))
            own = np.flatnonzero(fit == index)
            parts.append(
                rules[-1].apply({s: each.take(own) for s, each in known.items()}.__getitem__)
            )
        return Applied(
            Output.joined(parts), rules, learned(np.arange(len(self.data.y)), everything)
        )

    def _inner(self, source: TrialId, user: TrialId) -> Output:
        """The source's answers on the inner folds: its fit's, through any rule of its own."""
        raw, derivation = self.inner.answers[source], self.derivation(source)
        if source == user or not derivation.learns:
            return raw
        (rows, fit), parts = self._tested, []
        for index in self.inner.folds:
            if len(places := self._teaching[index]):
                answers = {source: raw.take(places - len(rows) + len(raw.prediction))}
                train = self.folds[index].train
                lesson = Lesson.of(self.data, train, rows[places], fit[places], answers)
                parts.append(derivation.learn(lesson).apply(answers.__getitem__))
        return Output.joined(parts)

    @cached_property
    def _tested(self) -> tuple[Ints, Ints]:
        """The test rows of the folds and then of the inner folds, and the number of each one's."""
        inner = [fold for folds in self.inner.folds.values() for fold in folds]
        tests = [fold.test for fold in (*self.folds, *inner)]
        return np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))

    @cached_property
    def _teaching(self) -> list[Ints]:
        """For each fold, the places of the answers that it may learn from."""
        places = [teaching(self.folds, fold) for fold in self.folds]
        start = sum(len(fold.test) for fold in self.folds)
        for index, folds in self.inner.folds.items():
            places[index] = start + np.arange(sum(len(fold.test) for fold in folds))
            start += len(places[index])
        return places


def teaching(folds: list[Fold], fold: Fold) -> Ints:
    """Among the folds' test rows, laid end to end, the places of this fold's training rows in its
    own repeat. So it never learns from a row that it tests, from that row's group or its future."""
    places, start = [], 0
    for other in folds:
        if other.repeat == fold.repeat and other is not fold:
            places.append(start + np.flatnonzero(np.isin(other.test, fold.train)))
        start += len(other.test)
    return np.concatenate([fold.train[:0], *places])


def inner_folds(data: Dataset, folds: list[Fold], k: int, seed: int) -> dict[int, list[Fold]]:
    """By its index, splits of the training rows of each fold that no other fold can teach: a lone
    split, or the first in time."""
    found = {}
    for index, fold in enumerate(folds):
        if len(teaching(folds, fold)):
            continue
        own = seed_for(seed, "lesson", fold.repeat, fold.number)
        if len(fold.train) > MOST_ROWS_IN_INNER_FOLDS:
            splits = [hold_out(data, fold.train, HELD_OUT_SHARE, own)]
        else:
            splits = k_fold(data, fold.train, k, own)
        usable = [(train, test) for train, test in splits if len(train) > 1 and len(test)]
        # Workers cache by repeat and number, so these take a repeat that no other fold has.
        found[index] = [Fold(-2 - index, n, *split, fold.reseed) for n, split in enumerate(usable)]
    return found
