"""The model that `run`, `fit` and `predict` give, against AutoGluon's default, on new rows.

AUTOGLUON_PYTHON is a Python that has autogluon.tabular with lightgbm, catboost, xgboost and torch.
Its errors and times are kept in AUTOGLUON_CACHE (.benchmarks/autogluon), and then it is not needed.
WINEEVAL_OPTIONS are further options for our `run`, and WINEEVAL_TABLES narrows the tables.
"""

import hashlib
import json
import os
import shlex
import sys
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


def cpu_seconds(*commands):
    """Of the processes and the workers that they waited for."""
    before = os.times()
    for command in commands:
        process(*map(str, command))
    after = os.times()
    spent = ("children_user", "children_system")
    return sum(getattr(after, part) - getattr(before, part) for part in spent)


def theirs(case, split):
    inputs = b"".join(path.read_bytes() for path in (split.train, split.new, SCRIPT))
    digest = hashlib.sha256(inputs + case.metric.encode()).hexdigest()[:12]
    kept = KEPT / f"{Path(case.name).name}-{digest}.json"
    if not kept.exists():
        if not (python := os.environ.get("AUTOGLUON_PYTHON")):
            pytest.skip("set AUTOGLUON_PYTHON to a Python that has AutoGluon")
        out = split.new.with_name("theirs.csv")
        spent = cpu_seconds(
            [python, "-I", SCRIPT, split.train, split.new, split.target, split.metric, out]
        )
        KEPT.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps({"error": split.error(pd.read_csv(out)), "cpu_s": spent}))
    return json.loads(kept.read_text())


def ours(split):
    run, model, out = (split.new.with_name(name) for name in ("run", "model.zip", "ours.csv"))
    kind = "regress" if split.metric == "rmse" else "classify"
    question = ["--data", split.train, "--target", split.target, "--kind", kind]
    options = shlex.split(os.environ.get("WINEEVAL_OPTIONS", ""))
    bench = [sys.executable, "-m", "bench"]
    spent = cpu_seconds(
        [*bench, "run", *question, "--sort", split.metric, "--out", run, *options],
        [*bench, "fit", run, "--out", model],
        [*bench, "predict", model, split.new, "--out", out],
    )
    return {"error": split.error(pd.read_csv(out)), "cpu_s": spent}


def test_the_error_on_new_rows(benchmark, tmp_path):
    wanted, rows = os.environ.get("WINEEVAL_TABLES", "").split(","), []

    def measure():
        for case in CASES:
            if any(part in case.name for part in wanted):
                split = Split.of(case, tmp_path / case.name)
                other, own = theirs(case, split), ours(split)
                row = {"table": case.name, "metric": case.metric, "tuned": case.tuned}
                row |= {"ratio": own["error"] / other["error"], "their_error": other["error"]}
                rows.append(row | {"our_cpu_s": own["cpu_s"], "their_cpu_s": other["cpu_s"]})
                print(rows[-1], flush=True)

    benchmark.pedantic(measure, rounds=1)
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="{:.4g}".format))
    parts = {"all": table, "tuned on": table[table.tuned], "others": table[~table.tuned]}
    for title, part in parts.items():
        if len(part):
            print(
                f"{title}: {gmean(part.ratio):.3f} times AutoGluon's error (target 1.00, goal "
                f"0.97), lower on {(part.ratio < 1).sum()} of {len(part)}; CPU seconds: "
                f"{part.our_cpu_s.sum():.0f} against {part.their_cpu_s.sum():.0f}"
            )
    benchmark.extra_info["ratio"] = gmean(table.ratio)
    assert gmean(table.ratio) <= 1
