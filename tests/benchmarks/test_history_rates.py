"""How often a history marks a step where there is none, and how often it finds one that is there.

Each history has 20 commits, and every one of them changes the predictions.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from tests.benchmarks.gate_simulation import FEW, population, swapped
from tests.benchmarks.simulation import fit_here
from wineeval.analysis.timeline import TIME, Timeline
from wineeval.engine.setup import Supplied, resolve
from wineeval.engine.summary import summarise
from wineeval.experiment import FRAME, Experiment
from wineeval.protocol.scoring import score
from wineeval.store.history import Entry, Revision
from wineeval.store.record import MetricSummary, Record

TABLES, COMMITS, STEP_AT = range(200, 215), 20, 12
# The share of the logistic model's answers that are swapped, by commit.
FAULTS = {
    "none": np.zeros(COMMITS),
    "step": 0.3 * (np.arange(COMMITS) >= STEP_AT),
    "slide": np.linspace(0, 0.4, COMMITS),
}


def histories(table, growth):
    found = {fault: [] for fault in FAULTS}
    for number in range(COMMITS):
        options = FEW | {"balance": "none", "bins": 5, "positive": ">5", "model_seed": number}
        experiment = Experiment(data=FRAME, group="none", time="none", **options)
        setup = resolve(experiment, Supplied({"data": table[: 1000 + growth * number]}))
        metrics = {metric.name: MetricSummary.of(metric) for metric in setup.metrics}
        empty = Record(experiment, summarise(setup), setup.sort.name, metrics, {})
        tree, logistic = fit_here(setup, setup.trials).values()
        for fault, shares in FAULTS.items():
            spoilt = swapped(logistic.predictions, shares[number], np.random.default_rng(0))
            digest = f"{logistic.trial.digest} {shares[number]}"
            trial = replace(logistic.trial, digest=digest, scores=score(spoilt, setup.metrics))
            run = replace(empty, trials=[tree.trial, trial])
            found[fault].append(Entry(run, Revision(), "", FRAME))
    return found


def test_false_marks_and_changes_found():
    seen = {growth: Counter() for growth in (0, 25)}
    for seed in TABLES:
        for growth, counts in seen.items():
            for fault, entries in histories(population("2 classes", seed), growth).items():
                steps = [step for step in Timeline(entries).steps if step.measure != TIME]
                worse = [s for s in steps if (s.trial.model, s.change) == ("logistic", "worse")]
                counts[f"{fault}: marked"] += bool(steps if fault == "none" else worse)
                if fault == "step":
                    counts["step: at its commit"] += any(s.first == STEP_AT for s in worse)
                if fault == "slide":
                    counts["slide: as a slide"] += any(s.last > s.first for s in worse)
    found = pd.DataFrame(seen).rename_axis(columns="rows added at each commit")
    print(f"\nOf {len(TABLES)} histories:\n{found}")
    assert found.loc["none: marked"].sum() <= 0.1 * 2 * len(TABLES)
    assert found.loc["slide: marked"].sum() >= 0.9 * 2 * len(TABLES)
