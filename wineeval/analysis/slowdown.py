"""Whether one set of timings is really slower than another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc
lazy from scipy.stats import mannwhitneyu

from wineeval.protocol.derived import fitted_trial
from wineeval.store.record import Record

# Timings taken side by side can be held to a closer limit than stored ones.
SIDE_BY_SIDE_LIMIT = 1.15
STORED_LIMIT = 1.25
# A run times each fit once and beside other work, which is too rough for shorter ones.
SHORTEST_STORED_FIT_S = 0.02
# The power of the rows with which a kernel machine's time grows.
_STEEPEST_GROWTH = 2


@dataclass(frozen=True)
class Slowdown:
    ratio: float
    is_real: bool


def judge_times(old: Sequence[float], new: Sequence[float], limit: float) -> Slowdown:
    """Real where the medians' ratio is over the limit and one-sided Mann-Whitney p < 0.05."""
    ratio = float(np.median(new) / np.median(old))
    if ratio <= limit:
        return Slowdown(ratio, False)
    return Slowdown(ratio, bool(mannwhitneyu(new, old, alternative="greater").pvalue < 0.05))


def judge_turns(ratios: Sequence[float], limit: float) -> Slowdown:
    """From new over old in each turn. Other work tends to slow both sides of a turn, or to strike
    either at random, so this median holds still where the two sides' own medians do not.

    Real where it is over the limit and a one-sided sign test gives p < 0.01.
    """
    ratio, slower = float(np.median(ratios)), sum(each > 1 for each in ratios)
    return Slowdown(ratio, bool(ratio > limit and bdtrc(slower - 1, len(ratios), 0.5) < 0.01))


def stored_slowdowns(base: Record, new: Record, limit: float | None) -> dict[str, Slowdown]:
    """By model label, from the fits of its trials. Stacks compare only with their own shape.

    A table that has grown is allowed the time that its rows would cost a model at the worst.
    """
    olds = {trial.id: trial for trial in base.trials if trial.ok}
    limit = (limit or STORED_LIMIT) * max(1, new.data.rows / base.data.rows) ** _STEEPEST_GROWTH
    times: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for trial in new.trials:
        old, fitted = olds.get(trial.id), fitted_trial(trial.id)
        if not (old and trial.ok) or trial.is_blend or (fitted != trial.id and fitted in olds):
            continue
        if (old.fits.get("stack"), old.device) != (trial.fits.get("stack"), trial.device):
            continue
        before, after = (
            np.add(fits["fit_s"], fits["predict_s"]) / fits["calibration_s"]
            for fits in (old.fits, trial.fits)
        )
        if trial.mean("fit_s") >= SHORTEST_STORED_FIT_S:
            times[trial.id.model][0].extend(before / np.median(before))
            times[trial.id.model][1].extend(after / np.median(before))
    return {label: judge_times(*both, limit) for label, both in times.items()}
