"""Work that a full run leaves out or warns of, before it starts."""

import numpy as np

from wineeval.engine.jobs import fold_costs
from wineeval.engine.setup import Setup
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.trial_id import TrialId

# The smallest class's rows over the largest's, from which they count as even.
_EVEN = 0.9
_LONG_SECONDS = 60


def needless_balancings(setup: Setup) -> list[TrialId]:
    """Balancings that were named are fitted all the same."""
    data = setup.data
    if not data.target.classes or setup.experiment.balance:
        return []
    sizes = [np.bincount(data.y, weight, data.target.n_classes) for weight in (None, data.weight)]
    if any(each.min() < _EVEN * each.max() for each in sizes):
        return []
    return [trial for trial in setup.trials if trial.balance != "none"]


def long_run_notice(setup: Setup, trials: list[TrialId], slots: int) -> str | None:
    fits = {
        fitted_trial(trial)
        for trial in trials
        if not setup.specs[trial.model].blends and not setup.obstacle(trial)
    }
    seconds = sum(fold_costs(setup, sorted(fits)).values()) * len(setup.folds) / slots
    if seconds <= _LONG_SECONDS:
        return None
    return (
        f"this full run will take over a minute, perhaps {max(2, round(seconds / 60)):,} minutes; "
        "--race drops trials that cannot win, and --time-limit S answers within S seconds"
    )
