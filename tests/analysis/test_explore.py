import json

import numpy as np
import pandas as pd
import pytest

import wineeval
from tests.protocol.tables import mixed
from wineeval.data.wine import load_wine


def test_red_wines_known_facts():
    report, red = wineeval.explore("red"), load_wine("red")
    tables, said = report.tables, " ".join(report.notes)
    assert "240 rows" in said
    assert "more than two features: 33" in said
    assert tables["classes"]["rows"].tolist() == [10, 53, 681, 638, 199, 18]
    assert set(tables["strengths"].query("abs(r) < 0.1")["feature"]) == {
        "residual sugar",
        "free sulfur dioxide",
        "pH",
    }
    np.testing.assert_allclose(
        tables["means by class"].iloc[:, 1:], red.groupby("quality").mean().T
    )


@pytest.mark.parametrize(
    "target", ["", "--target y", "--target real0", "--target y --features town"]
)
def test_a_mixed_table_with_and_without_a_target(cli, target):
    table = mixed(200)
    table.to_csv("t.csv", index=False)
    found = json.loads(cli(f"explore t.csv {target} --format json").out)
    missing = {row["column"]: row["missing"] for row in found["columns"]}
    assert missing == table.isna().sum().to_dict()
    if found["correlations"]:
        matrix = pd.DataFrame(found["correlations"]).set_index("feature")
        np.testing.assert_allclose(matrix, table[matrix.columns].corr(), atol=1e-12)
    assert cli(f"explore t.csv {target} --format html").out.count("<img") == (
        0 if "town" in target else 4 if target else 2
    )
