import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

from tests.protocol.tables import noise
from tests.running import evaluate, scores, trials
from wineeval import InputError
from wineeval.engine import search
from wineeval.engine.search import make_candidates
from wineeval.experiment import Experiment

SPACE = {"a": [1, 2, 3], "b": ["x", None], "c": [0.1, 0.2]}


def test_a_grid_is_scikit_learns_and_a_random_search_a_distinct_part_of_it():
    grid = make_candidates(SPACE, Experiment(search="grid"))
    assert sorted(grid, key=str) == sorted(ParameterGrid(SPACE), key=str)
    drawn = make_candidates(SPACE, Experiment(budget=5))
    assert len(set(map(str, drawn))) == 5
    assert all(candidate in grid for candidate in drawn)
    with pytest.raises(InputError, match="too many"):
        make_candidates(dict.fromkeys("abcde", range(10)), Experiment(search="grid"))


def test_tuning_finds_what_fits_reports_it_and_counts_its_time(cli):
    table = noise(np.zeros(400))
    table.assign(y=(table["x0"] > 0) & (table["x1"] > 0)).to_csv("t.csv", index=False)
    result = cli(
        "run t.csv --target y --models tree --balance none --space tree.max_depth=1,2 --out a"
    )
    assert result.out.count("max_depth=2") == 5
    fits = trials(evaluate("t.csv", target="y", models="tree", space={"tree.max_depth": [1, 2]}))[
        "tree"
    ].fits
    assert all(
        0 < part < whole for part, whole in zip(fits["search_s"], fits["fit_s"], strict=True)
    )


def test_ann_candidates_share_a_stack_and_a_useless_rate_loses():
    table = noise(np.zeros(300))
    table["y"] = table["x0"] > 0
    space = {"ann2": {"learning_rate": [1e-9, 0.01], "hidden": [[8], [8, 4]]}}
    trial = trials(evaluate(table, models="ann2", epochs=10, space=space, folds=3))["ann2"]
    assert [chosen["learning_rate"] for chosen in trial.fits["chosen"]] == [0.01] * 3


@pytest.mark.parametrize(("columns", "says"), [(4, ""), (12, "stepwise")])
def test_subset_search_finds_the_columns_that_matter(columns, says):
    table = noise(np.zeros(300), columns)
    table["y"] = table["x1"] + table["x3"] > 0
    trial = trials(evaluate(table, models="gnb+subsets"))["gnb+subsets"]
    assert all({"x1", "x3"} <= set(chosen) and len(chosen) < 7 for chosen in trial.fits["features"])
    assert trial.note.partition(" ")[0] == says


@pytest.mark.parametrize("sort", ["accuracy", "log_loss"])
def test_a_search_in_parts_chooses_the_same(sort, monkeypatch):
    table = noise(np.zeros(200), 5)
    table["y"] = table["x1"] + table["x3"] > np.random.default_rng(1).normal(size=200)
    options = {"models": "gnb+subsets,tree+tune", "balance": "none", "sort": sort}
    whole = evaluate(table, **options)
    monkeypatch.setattr(search, "_ANSWERS_AT_ONCE", 1000)
    assert evaluate(table, **options).predictions().equals(whole.predictions())


def test_nothing_is_found_in_pure_noise():
    found = []
    for seed in range(2):
        table = noise(np.arange(80) % 2, 200, seed)
        run = evaluate(table, models="gnb+subsets,svm+tune,best-subset", inner_folds=2, folds=3)
        found.append(list(scores(run, "accuracy").values()))
    assert np.shape(found) == (2, 3)
    assert np.mean(found, axis=0).max() < 0.62


def test_no_search_sees_a_test_label():
    table = noise(np.random.default_rng(0).integers(0, 2, 200), 4)
    train, test = table[:150], table[150:]
    options = {
        "models": "tree+tune+subsets,best-subset,ann2",
        "prepare": "weak:0.05+outliers:0",
        "balance": "smote",
    }
    runs = [evaluate(train, test=t, **options) for t in (test, test.assign(y=1 - test["y"]))]
    first, second = (run.predictions().drop(columns="truth") for run in runs)
    assert len(first) == 150
    assert first.equals(second)
