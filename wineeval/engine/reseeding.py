"""Fitting trials under further model seeds, to learn how far chance alone moves their scores."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace

from wineeval.engine.refit import Refit
from wineeval.engine.scheduler import fit_trials
from wineeval.engine.trials import Scorer, fitted_key
from wineeval.protocol.scoring import Score
from wineeval.store.record import Key, Trial
from wineeval.wording import counted

RESEEDS = 8


def reseeded_scores(refit: Refit, keys: list[Key]) -> dict[Key, list[Score]]:
    """One score for each seed. A trial is left out if it breaks, or if the seeds change nothing
    and its model may be setting its own: that would pass for a model without randomness."""
    plan = refit.plan

    def tells_of_chance(trials: list[Trial]) -> bool:
        contender = plan.contenders[trials[0].model]
        varies = len({trial.digest for trial in trials}) > 1
        return varies or not contender.model.may_seed_itself(contender.params, plan.data.target)

    return {
        key: [trial.scores[refit.metric.name] for trial in trials]
        for key, trials in _fit(refit, keys).items()
        if tells_of_chance(trials)
    }


def _fit(refit: Refit, keys: list[Key]) -> dict[Key, list[Trial]]:
    """All seeds go in one plan, so that they share workers, prepared folds and stacks."""
    plan, scorer, size = refit.plan, Scorer(refit.plan, [refit.metric]), len(refit.plan.folds)
    folds = [replace(fold, reseed=seed + 1) for seed in range(RESEEDS) for fold in plan.folds]
    timeout = refit.execution.timeout
    execution = replace(refit.execution, timeout=timeout and timeout * RESEEDS)
    fitted, found = list(dict.fromkeys(map(fitted_key, keys))), defaultdict(list)
    title = f"{counted(len(keys), 'trial')} in doubt x {RESEEDS} more seeds"
    with (
        refit.listener.working(title) as progress,
        closing(fit_trials(replace(plan, folds=folds), fitted, execution, progress)) as ended,
    ):
        for finished in ended:
            for start in range(0, len(finished.folds), size):
                one_seed = replace(finished, folds=finished.folds[start : start + size])
                for trial, _, _ in scorer.with_derived(scorer.of_folds(one_seed), set(keys)):
                    found[trial.key].append(trial)
    return found
