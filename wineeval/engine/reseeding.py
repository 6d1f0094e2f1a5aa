"""Fitting trials under further seeds, to learn how far chance alone moves their scores."""

from dataclasses import dataclass, field, replace

from wineeval.analysis.drift import Draws
from wineeval.data.shuffle import seed_for
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.setup import Setup
from wineeval.protocol.folds import Fold, make_folds
from wineeval.protocol.trial_id import TrialId
from wineeval.store.trial import Trial
from wineeval.wording import counted

RESEEDS = 8


@dataclass
class Reseeder:
    """`reseeded_scores` for one setup, which fits no trial twice."""

    evaluator: Evaluator
    setup: Setup
    _asked: set[tuple[TrialId, bool]] = field(default_factory=set)
    _found: dict[bool, Draws] = field(default_factory=lambda: {False: {}, True: {}})

    def __call__(self, trials: list[TrialId], new_folds: bool) -> Draws:
        if rest := [trial for trial in trials if (trial, new_folds) not in self._asked]:
            self._asked |= {(trial, new_folds) for trial in rest}
            self._found[new_folds] |= reseeded_scores(self.evaluator, self.setup, rest, new_folds)
        return self._found[new_folds]


def reseeded_scores(
    evaluator: Evaluator, setup: Setup, trials: list[TrialId], new_folds: bool = False
) -> Draws:
    """The scores under each seed. A trial is left out if it breaks, or if the seeds change nothing
    and its model may be setting its own: that would pass for a model without randomness."""
    evaluator.listener.say(f"{counted(len(trials), 'trial')} in doubt x {RESEEDS} more seeds")
    found: dict[TrialId, list[Trial]] = {trial: [] for trial in trials}
    for seed in range(1, RESEEDS + 1):
        folds = further_folds(setup, seed, new_folds)
        for result in evaluator.run(setup, trials, folds, title=f"seed {seed} of {RESEEDS}"):
            found[result.trial.id].append(result.trial)

    def tells_of_chance(draws: list[Trial]) -> bool:
        spec, varies = setup.specs[draws[0].id.model], len({each.digest for each in draws}) > 1
        return varies or not spec.model.may_seed_itself(spec.params, setup.data.target)

    return {
        trial: [each.scores for each in draws]
        for trial, draws in found.items()
        if all(each.ok for each in draws) and tells_of_chance(draws)
    }


def further_folds(setup: Setup, seed: int, dealt_anew: bool) -> list[Fold]:
    other = replace(setup.experiment, seed=seed_for(setup.experiment.seed, "again", seed))
    folds = make_folds(setup.data, other) if dealt_anew else setup.folds
    return [replace(fold, reseed=seed) for fold in folds]
