"""The model that `run`, `fit` and `predict` give, on new rows: against AutoGluon's default, and
with `--race` against a full run.

AUTOGLUON_PYTHON is a Python that has autogluon.tabular with all of its default models. Its errors
and times are kept in AUTOGLUON_CACHE (.benchmarks/autogluon); empty it to time both at once.
WINEEVAL_TABLES narrows the tables.
"""

import hashlib
import io
import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

from tests.benchmarks.real_tables import CACHE, real_tables
from tests.benchmarks.timing import process

SCRIPT = Path(__file__).with_name("autogluon_script.py")
KEPT = Path(os.environ.get("AUTOGLUON_CACHE") or CACHE.with_name("autogluon"))
MOST_NEW_ROWS = 5000


@dataclass(frozen=True)
class Case:
    """`rows` train. `tuned` says that the blend's design was chosen with this table in view.
    `drop` are columns that give the target away."""

    name: str
    metric: str
    rows: int
    tuned: bool
    drop: tuple[str, ...] = ()


CASES = [
    Case("DAAG/spam7", "roc_auc", 1500, True),
    Case("carData/Arrests", "roc_auc", 2000, True),
    Case("common/kc1", "roc_auc", 1200, True),
    Case("common/segment", "log_loss", 1000, True),
    Case("carData/Chile", "log_loss", 1200, True),
    Case("common/compactiv", "rmse", 1200, True),
    Case("wooldridge/gpa2", "rmse", 1500, True),
    Case("mosaicData/SaratogaHouses", "rmse", 1000, True),
    Case("common/stroke", "roc_auc", 2000, False),
    Case("carData/Wells", "roc_auc", 1500, False),
    Case("common/electrical_grid_stability", "roc_auc", 1200, False, ("stab",)),
    Case("common/page-blocks", "log_loss", 1200, False),
    Case("common/contraceptive", "log_loss", 1000, False),
    Case("AER/CPS1988", "rmse", 3000, False),
    Case("common/casp", "rmse", 1500, False),
    Case("common/wizmir", "rmse", 1000, False),
]
LARGE = [
    Case("common/casp", "rmse", 40_000, False),
    Case("AER/CPSSW8", "rmse", 50_000, False),
    Case("common/fars", "log_loss", 50_000, False, ("HISPANIC_ORIGIN", "RACE")),
    Case("carData/MplsStops", "roc_auc", 40_000, False, ("idNum", "date", "vehicleSearch")),
]


@dataclass(frozen=True)
class Split:
    train: Path
    new: Path
    target: str
    metric: str
    truth: pd.Series

    @classmethod
    def of(cls, case, folder):
        [table] = [table for table in real_tables() if table.name == case.name]
        frame = pd.read_csv(table.path, na_values="?").dropna(subset=table.target)
        row_names = [name for name in frame if name.startswith("Unnamed: ")]
        frame = frame.drop(columns=[*case.drop, *row_names])
        strata = None if case.metric == "rmse" else frame[table.target]
        train, new = train_test_split(frame, train_size=case.rows, stratify=strata, random_state=0)
        new = new[:MOST_NEW_ROWS]
        folder.mkdir(parents=True, exist_ok=True)
        train.to_csv(folder / "train.csv", index=False)
        new.drop(columns=table.target).to_csv(folder / "new.csv", index=False)
        paths = folder / "train.csv", folder / "new.csv"
        return cls(*paths, table.target, case.metric, new[table.target])

    def error(self, answers):
        if self.metric == "rmse":
            return root_mean_squared_error(self.truth, answers["prediction"])
        classes = np.unique(self.truth)
        chances = answers[[f"p_{label}" for label in classes]].to_numpy()
        if self.metric == "roc_auc":
            return 1 - roc_auc_score(self.truth, chances[:, 1])
        return log_loss(self.truth, chances / chances.sum(axis=1, keepdims=True))


def timed(*commands):
    """Their seconds together, and what the last one printed."""
    started = time.perf_counter()
    printed = [process(*map(str, command)) for command in commands]
    return time.perf_counter() - started, printed[-1]


def theirs(case, split):
    inputs = b"".join(path.read_bytes() for path in (split.train, split.new, SCRIPT))
    digest = hashlib.sha256(inputs + case.metric.encode()).hexdigest()[:12]
    kept = KEPT / f"{Path(case.name).name}-{digest}.json"
    if not kept.exists():
        if not (python := os.environ.get("AUTOGLUON_PYTHON")):
            pytest.skip("set AUTOGLUON_PYTHON to a Python that has AutoGluon")
        out = split.new.with_name("theirs.csv")
        spent, _ = timed(
            [python, "-I", SCRIPT, split.train, split.new, split.target, split.metric, out]
        )
        KEPT.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps({"error": split.error(pd.read_csv(out)), "seconds": spent}))
    return json.loads(kept.read_text())


def ours(split, *options):
    run, model = (split.new.with_name(name) for name in ("run", "model.zip"))
    kind = "regress" if split.metric == "rmse" else "classify"
    question = [split.train, "--target", split.target, "--kind", kind]
    bench = [sys.executable, "-m", "bench"]
    spent, answers = timed(
        [*bench, "run", *question, "--sort", split.metric, "--out", run, "--overwrite", *options],
        [*bench, "fit", run, "--out", model, "--overwrite"],
        [*bench, "predict", model, split.new],
    )
    return {"error": split.error(pd.read_csv(io.StringIO(answers))), "seconds": spent}


def against(yardstick, cases, sides, folder):
    """Each side's error over the yardstick's, and how many times as fast it is."""
    wanted, rows = os.environ.get("WINEEVAL_TABLES", "").split(","), []
    for case in (case for case in cases if any(part in case.name for part in wanted)):
        split = Split.of(case, folder / case.name)
        other = yardstick(case, split)
        row = {"table": case.name, "metric": case.metric, "tuned": case.tuned, **other}
        for side, options in sides.items():
            own = ours(split, *options)
            row[f"{side} error"] = own["error"] / other["error"]
            row[f"{side} speed"] = other["seconds"] / own["seconds"]
        rows.append(row)
        print(row, flush=True)
    table = pd.DataFrame(rows)
    print(table.to_markdown(index=False, floatfmt=".3f"))
    ratios = table.filter(regex=" ")
    print(ratios.groupby(table["tuned"]).agg(gmean), ratios.agg(gmean), sep="\n")
    return ratios.agg(gmean)


def test_against_autogluon(tmp_path):
    found = against(theirs, CASES, {"full": [], "race": ["--race"]}, tmp_path)
    assert found["full error"] <= 1
    assert found["race error"] <= 1.01
    assert found["race speed"] >= 2.5


def test_a_race_against_the_full_run(tmp_path):
    found = against(lambda _, split: ours(split), LARGE, {"race": ["--race"]}, tmp_path)
    assert found["race error"] <= 1.01
    assert found["race speed"] >= 8
