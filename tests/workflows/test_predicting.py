import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import bench, evaluate
from wineeval.data.wine import load_wine

MINE = """
from sklearn.naive_bayes import GaussianNB
open("imported", "w")

class Mine(GaussianNB):
    pass
"""


def test_the_saved_model_is_scikit_learns_on_all_rows(red_run, cli):
    red = load_wine("red")
    x = red.drop(columns="quality")
    x[x.columns[::-1]].assign(lot=[f"{i:05}" for i in range(len(x))]).to_csv("new.csv", index=False)
    assert cli("fit --models logistic --balance none --out m.zip", red_run.path).code == 0
    result = cli("predict m.zip new.csv --keep lot")

    plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(
        x, red["quality"]
    )
    assert result.out.startswith("lot,prediction,p_3,p_4,p_5,p_6,p_7,p_8\n00000,5,")
    np.testing.assert_allclose(result.table.filter(regex="^p_"), plain.predict_proba(x), atol=1e-6)
    adjusted = plain.predict_proba(x) / np.sqrt(np.bincount(red["quality"])[3:])
    prior = wineeval.fit(red_run, "logistic/prior", quiet=True).predict(x)
    np.testing.assert_array_equal(prior["prediction"], adjusted.argmax(axis=1) + 3)
    assert "--overwrite" in cli("fit --out m.zip", red_run.path).err
    x.drop(columns="pH").to_csv("short.csv", index=False)
    assert cli("predict m.zip short.csv").err == "error: the table has no column 'pH'\n"


def test_new_rows_may_be_few_empty_or_hold_unseen_categories():
    table = mixed(300)
    table["y"] = np.where(table["town"] == "t7", "yes", "no")
    model = wineeval.fit(
        evaluate(table, models="tree", prepare="log", group="none"), data=table, quiet=True
    )
    new = table[:3].assign(town=["t7", "atlantis", None]).set_axis([9, 9, 4])
    new = pd.concat([new, pd.DataFrame(index=[5])])

    answers = model.predict(new)
    assert answers["prediction"].fillna("").tolist() == ["yes", "no", "no", ""]
    assert answers.index.tolist() == [9, 9, 4, 5]
    new[:1].assign(gappy=None, colour=None).to_csv("one.csv", index=False)
    assert model.predict("one.csv")["prediction"].tolist() == ["yes"]


def test_an_outside_model_loads_only_once_it_is_trusted():
    Path("mine.py").write_text(MINE)
    load_wine("red").to_csv("new.csv", index=False)
    assert bench("run --models mine:Mine --balance none --out a").returncode == 0
    assert "--trust mine.Mine" in bench("fit a --models mine:Mine --out m.zip").stderr
    Path("imported").unlink()

    refused = bench("predict m.zip new.csv")
    assert (refused.returncode, "--trust mine.Mine" in refused.stderr) == (2, True)
    assert not Path("imported").exists()
    assert len(bench("predict m.zip new.csv --trust mine.Mine").stdout.splitlines()) == 1600


def test_a_model_that_needs_pickle_is_refused_when_it_is_saved():
    table = noise([0, 1] * 20)
    models = {"m": make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())}
    run = evaluate(table, models=models, jobs=1)
    with pytest.raises(wineeval.InputError, match="cannot be saved without pickle"):
        wineeval.fit(run, data=table, models=models, out="m.zip", quiet=True)
    assert not Path("m.zip").exists()


def test_a_damaged_or_newer_model_is_named():
    Path("bad.zip").write_text("not a zip")
    with zipfile.ZipFile("newer.zip", "w") as file:
        file.writestr("model.json", json.dumps({"format_version": 99}))
    for name, message in (
        ("bad", "damaged"),
        ("newer", "newer than"),
        ("absent", "does not exist"),
    ):
        with pytest.raises(wineeval.InputError, match=message):
            wineeval.load_model(f"{name}.zip")


def test_a_network_predicts_without_torch(red_run):
    wineeval.fit(red_run, "ann2", out="m.zip", quiet=True)
    script = "import sys, wineeval; wineeval.load_model('m.zip').predict('white')"
    assert not subprocess.call(
        [sys.executable, "-c", f"{script}; sys.exit('torch' in sys.modules)"]
    )
