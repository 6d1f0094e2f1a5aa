from pathlib import Path

import pytest

from wineeval.engine.setup import resolve
from wineeval.workflows import study
from wineeval.workflows.config import RUN_OPTIONS, read_toml
from wineeval.workflows.request import Request

OWN = """
title = "Mine"
data = "red"
models = ["tree", "gnb"]
balance = ["none"]

[[part]]
title = "Grades"
plots = ["errors"]
reported = [{ what = "a claim", model = "gnb", column = "accuracy", value = 0.9 }]

[[part]]
title = "Two tiers"
bins = [5]
features = ["alcohol"]

[[part]]
command = "explain"
show = ["tree"]

[[part]]
command = "predict"
rows = { alcohol = [9.0, 13.0] }

[[part]]
command = "audit"
shortcuts = ["copies"]
"""


def test_a_study_runs_its_parts_and_sets_claims_beside_its_own_figures(cli):
    Path("mine.toml").write_text(OWN)
    result = cli("run --config mine.toml --folds 3 --out runs --format markdown --plots plots")
    assert result.code == 0, result.err
    accuracy = cli("report runs/1 --format csv").table.set_index("model")["accuracy"]["gnb"]
    claim = next(line for line in result.out.splitlines() if "a claim" in line)
    assert claim.replace(" ", "") == f"|aclaim|0.900|{accuracy:.3f}|{accuracy - 0.9:.3f}|"
    assert result.out.startswith("# Mine\n\n## Grades")
    assert result.out.count("3 stratified folds") == 2
    assert "copies split across folds" in result.out
    assert [path.name for path in Path("plots").iterdir()] == ["mine-1-errors.png"]


@pytest.mark.parametrize("name", study.study_titles())
def test_each_shipped_study_is_valid(name):
    path = study.STUDIES / f"{name}.toml"
    runs = [part for part in study.read_parts(read_toml(path), path) if part["command"] == "run"]
    assert runs
    for part in runs:
        request = Request.of({key: part[key] for key in part.keys() & RUN_OPTIONS})
        keys = [trial.parts for trial in resolve(request.experiment, request.supplied).trials]
        for claim in part.get("reported", []):
            assert {claim.get(name) for name in ("model", "prepare", "balance")} <= {
                None,
                *sum(keys, ()),
            }
