"""Work that a full run leaves out or warns of, before it starts."""

import time
from collections.abc import Callable

import numpy as np

from wineeval.engine.jobs import fold_costs
from wineeval.engine.setup import Setup
from wineeval.models.model import Progress
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.trial_id import TrialId

# The smallest class's rows over the largest's, from which they count as even.
_EVEN = 0.9
_LONG_SECONDS, _SECONDS_TO_TELL = 60, 15


def needless_balancings(setup: Setup) -> list[TrialId]:
    """Balancings that were named are fitted all the same."""
    data = setup.data
    if not data.target.classes or setup.experiment.balance:
        return []
    sizes = [np.bincount(data.y, weight, data.target.n_classes) for weight in (None, data.weight)]
    if any(each.min() < _EVEN * each.max() for each in sizes):
        return []
    return [trial for trial in setup.trials if trial.balance != "none"]


def long_run_watch(
    setup: Setup, trials: list[TrialId], slots: int, say: Callable[[str], None]
) -> Progress:
    """Says at once if the run looks long. A model's pace is only a guess, so the function that is
    returned says it later, if the shares done show it."""
    started, is_said = time.monotonic(), False

    def expect(seconds: float) -> None:
        nonlocal is_said
        if seconds > _LONG_SECONDS and not is_said:
            is_said, minutes = True, max(2, round(seconds / 60))
            say(
                f"this full run will take over a minute, perhaps {minutes:,} minutes; --race drops "
                "trials that cannot win, and --time-limit S answers within S seconds"
            )

    def watch(share: float) -> None:
        if share > 0 and (spent := time.monotonic() - started) > _SECONDS_TO_TELL:
            expect(spent / share)

    fits = {
        fitted_trial(trial)
        for trial in trials
        if not setup.specs[trial.model].blends and not setup.obstacle(trial)
    }
    expect(sum(fold_costs(setup, sorted(fits)).values()) * len(setup.folds) / slots)
    return watch
