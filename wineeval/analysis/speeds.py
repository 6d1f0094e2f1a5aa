"""Rates from stored timings, and the verdict on two sets of them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from wineeval.analysis.changes import environment_changes
from wineeval.analysis.slowdown import STORED_LIMIT, judge_times
from wineeval.analysis.verdicts import Comparison, Judgement
from wineeval.errors import InputError
from wineeval.store.timings import Measurement, Timings


def rates(timings: Timings) -> pd.DataFrame:
    """Medians. `spread` is the fit times' interquartile range over their median."""
    return pd.DataFrame([_rates(each) for each in timings.measurements])


def compare_timings(base: Timings, new: Timings, limit: float | None) -> Comparison:
    """Each measurement is slower if its fitting or its predicting is."""
    if base.fingerprint != new.fingerprint:
        raise InputError(f"not comparable: the data differ ({base.data} against {new.data})")
    olds, news = ({m.name: m for m in t.measurements if m.status == "ok"} for t in (base, new))
    judgements = []
    for name in olds | news:
        before, after = (_median(s[name].fit_s) if name in s else math.nan for s in (olds, news))
        verdict = "new" if name not in olds else "missing" if name not in news else "same"
        judged = Judgement(name, verdict, verdict == "missing", before, after, metric="fit_s")
        if verdict == "same":
            old, now = olds[name], news[name]
            machine = (now.calibration_s or 1) / (old.calibration_s or 1)
            slowdowns = [
                judge_times(was, [seconds / machine for seconds in times], limit or STORED_LIMIT)
                for was, times in ((old.fit_s, now.fit_s), (old.predict_s, now.predict_s))
            ]
            judged = judged.with_speed(max(slowdowns, key=lambda s: (s.is_real, s.ratio)), True)
        judgements.append(judged)
    return Comparison(
        {"fit_s": "fit seconds"}, judgements, environment_changes(base.provenance, new.provenance)
    )


def _median(samples: list[float]) -> float:
    return float(np.median(samples)) if samples else math.nan


def _rates(each: Measurement) -> dict[str, Any]:
    fit = _median(each.fit_s)
    low, high = np.quantile(each.fit_s or [math.nan], [0.25, 0.75])
    return {
        **{name: getattr(each, name) for name in ("model", "device", "rows", "stack", "status")},
        "fit_s": fit,
        "spread": (high - low) / fit,
        "rows_per_s": each.rows * each.stack / fit,
        "samples_per_s": each.rows * each.stack * (each.epochs or math.nan) / fit,
        "predict_rows_per_s": each.rows / _median(each.predict_s),
        "latency_ms": 1000 * _median(each.latency_s),
        "peak_mb": math.nan if each.peak_mb is None else each.peak_mb,
        "note": each.note,
    }
