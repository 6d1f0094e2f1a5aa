"""A race's heats: the little that trials are fitted on, and who goes on. docs/race.md says why."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from wineeval.analysis.uncertainty import Comparison, paired_with_none
from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import seed_for
from wineeval.engine.setup import Setup
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.folds import Fold, hold_out
from wineeval.protocol.trial_id import TrialId
from wineeval.wording import counted

_LEAST_TRAINING_ROWS, _MOST_TEST_ROWS, _GROWTH = 1500, 5000, 4
_LEAST_LEADERS, _SHARE_THAT_GOES_ON = 2, 0.25
# On fewer test rows than this, a blend's choice of members is mostly chance.
_ROWS_TO_TRUST_A_BLEND, _LEAST_WEIGHT = 2000, 0.1


@dataclass(frozen=True)
class Heat:
    """Either the run's first folds, whose fits are used again, or one split of a few rows."""

    folds: list[Fold]
    by_rows: bool

    @property
    def tested(self) -> Ints:
        return np.concatenate([fold.test for fold in self.folds])

    def __str__(self) -> str:
        if self.by_rows:
            return f"{len(self.folds[0].train):,} training rows"
        return counted(len(self.folds), "fold")


def plan_heats(setup: Setup) -> list[Heat]:
    """Ever more rows, on a large table or a lone split, and then ever more folds."""
    folds = [fold for fold in setup.folds if fold.repeat == setup.folds[0].repeat]
    rows, data = folds[-1].train, setup.data
    sizes = [len(rows) // _GROWTH**power for power in (3, 2, 1)]
    sizes = [size for size in sizes if size >= _LEAST_TRAINING_ROWS]
    if len(rows) // _GROWTH**3 > _GROWTH * _LEAST_TRAINING_ROWS:
        sizes.insert(0, _LEAST_TRAINING_ROWS)
    if not sizes and len(folds) == 1:
        sizes = [len(rows) // 2]
    heats = []
    if sizes:
        # Within one fold's training rows, so that a holdout or test table picks nothing here.
        seed = seed_for(setup.experiment.seed, "race")
        train, test = hold_out(data, rows, min(0.25, _MOST_TEST_ROWS / len(rows)), seed)
        for number, size in enumerate(sizes):
            few = _about(size, data, train, seed)
            heats += [Heat([Fold(-1, number, few, test)], True)] * (len(few) > 1 and len(test) > 1)
    counts = [2**power for power in range(len(folds).bit_length() - 1)]
    if heats:  # a second fold would add little to so many rows, and leave workers waiting
        counts = counts[:1]
    return heats + [Heat(folds[:count], False) for count in counts]


@dataclass(frozen=True)
class Standings:
    """A heat's scores. `hopes` are those that the trials' trends promise, in the same order.
    `weights` are the blend's on this heat, for each of its candidates."""

    heat: Heat
    compared: Comparison
    hopes: Floats
    weights: dict[TrialId, float]

    def ranked(self) -> list[TrialId]:
        """Fits by their best trial, after the blend's heavier members."""
        order = np.argsort(-self.hopes, kind="stable")
        fits = [fitted_trial(self.compared.trials[place].id) for place in order]
        members = sorted(self._members(), key=lambda fit: -self.weights[fit])
        return list(dict.fromkeys([*fits[:1], *members, *fits]))

    def losers(self, fits: Collection[TrialId], is_early: bool) -> dict[TrialId, str]:
        """The fits that stop here, and why. While it `is_early`, a model's score says more about
        the few rows than about the model, so each model keeps a fit."""
        compared, hopes = self.compared, self.hopes
        behind = compared.behind & (hopes - hopes[:, None] > compared.margins).any(axis=1)
        best: dict[TrialId, int] = {}
        for place in np.argsort(-hopes, kind="stable").tolist():
            best.setdefault(fitted_trial(compared.trials[place].id), place)
        firsts = {fit.model: fit for fit in reversed(best)}
        places_left = max(_LEAST_LEADERS, math.ceil(_SHARE_THAT_GOES_ON * len(best)))
        reasons = {fit: "it had no score" for fit in fits if fit not in best}
        for fit, place in best.items():
            plain = best.get(replace(fit, balance="none"), place)
            if behind[place]:
                reasons[fit] = "it was clearly behind"
            elif plain != place and hopes[place] - hopes[plain] <= compared.errors[place, plain]:
                reasons[fit] = "its balancing gained too little"
            elif places_left:
                places_left -= 1
            elif fit not in self.weights or len(self.heat.tested) >= _ROWS_TO_TRUST_A_BLEND:
                reasons[fit] = "it was not among the leaders"
        spared = set(self._members())
        if is_early:
            alive = {fit.model for fit in best if fit not in reasons or fit in self.weights}
            spared |= {*self.weights, *(fit for m, fit in firsts.items() if m not in alive)}
        return {
            fit: f"{reason} on {self.heat}"
            for fit, reason in reasons.items()
            if fit in fits and fit not in spared
        }

    def _members(self) -> list[TrialId]:
        least = _LEAST_WEIGHT if len(self.heat.tested) >= _ROWS_TO_TRUST_A_BLEND else 1e-9
        return [fit for fit, weight in self.weights.items() if weight >= least]


def idle_balancings(compared: Comparison) -> set[str]:
    """Those that gain nothing clear on average. Where some of the models that tried one may be the
    best, only they count: its calibration alone can mend a poor model's probabilities."""
    contenders = {trial.id for trial in compress(compared.trials, ~compared.behind)}
    idle = set()
    for balance, pairs in paired_with_none(compared.trials, "balance").items():
        telling = [pair for pair in pairs if {trial.id for trial in pair} & contenders]
        gain, is_clear = compared.gain(telling or pairs, 1)
        if gain <= 0 or not is_clear:
            idle.add(balance)
    return idle


def _about(size: int, data: Dataset, rows: Ints, seed: int) -> Ints:
    """Whole groups, in the classes' shares; in time, the latest."""
    return hold_out(data, rows, size / len(rows), seed)[1] if size < len(rows) else rows
