import numpy as np
import pandas as pd
import pytest

import wineeval
from tests.protocol.tables import drifting, noise


def audit(table, **options):
    found = wineeval.audit(table, target="y", models="tree", quiet=True, **options).tables["audit"]
    return found.set_index(["metric", "shortcut"])


def test_on_noise_the_honest_scores_are_chance_and_every_shortcut_inflates():
    table = noise(np.random.default_rng(0).random(150) < 0.35, 4)
    found = audit(pd.concat([table] * 3), sort="point_auc").loc["point_auc"]
    assert len(found) == 7
    assert found["honest"].between(0.38, 0.62).all()
    assert (found["inflation"] > 0.03).all()
    assert found.loc["copies split across folds", "with_shortcut"] > 0.9
    assert found.loc["copies split across folds", "twins"] > 0.9


def test_shuffled_time_is_a_shortcut_and_a_lower_error_is_a_gain():
    table = drifting()
    table["y"] = table["y"] + np.random.default_rng(0).normal(0, 0.1, len(table))
    row = audit(table, shortcuts="copies").loc["rmse", "time split across folds"]
    assert row["inflation"] == pytest.approx(row["honest"] - row["with_shortcut"])
    assert row["inflation"] > 0.15


def test_a_shortcut_that_does_not_apply_is_said(cli):
    noise([0, 1] * 30).to_csv("t.csv", index=False)
    result = cli("audit t.csv --target y --shortcuts copies")
    assert (result.code, "none can be split" in result.err) == (0, True)
