"""Fitting trials under further model seeds, to learn how far chance alone moves their scores."""

from dataclasses import replace

from wineeval.engine.evaluator import Evaluator
from wineeval.engine.setup import Setup
from wineeval.protocol.scoring import Score
from wineeval.protocol.trial_id import TrialId
from wineeval.store.trial import Trial
from wineeval.wording import counted

RESEEDS = 8


def reseeded_scores(
    evaluator: Evaluator, setup: Setup, trials: list[TrialId], metric: str
) -> dict[TrialId, list[Score]]:
    """One score for each seed. A trial is left out if it breaks, or if the seeds change nothing
    and its model may be setting its own: that would pass for a model without randomness."""
    evaluator.listener.say(f"{counted(len(trials), 'trial')} in doubt x {RESEEDS} more seeds")
    found: dict[TrialId, list[Trial]] = {trial: [] for trial in trials}
    for seed in range(1, RESEEDS + 1):
        folds = [replace(fold, reseed=seed) for fold in setup.folds]
        for result in evaluator.run(setup, trials, folds, title=f"seed {seed} of {RESEEDS}"):
            found[result.trial.id].append(result.trial)

    def tells_of_chance(draws: list[Trial]) -> bool:
        spec, varies = setup.specs[draws[0].id.model], len({each.digest for each in draws}) > 1
        return varies or not spec.model.may_seed_itself(spec.params, setup.data.target)

    return {
        trial: [each.scores[metric] for each in draws]
        for trial, draws in found.items()
        if all(each.ok for each in draws) and tells_of_chance(draws)
    }
