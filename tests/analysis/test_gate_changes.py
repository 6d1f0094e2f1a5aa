"""The gate on tables that change, and in every metric."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import wineeval
from tests.running import ROOT, evaluate
from wineeval.analysis.changes import TableChange
from wineeval.analysis.gate import compare_records
from wineeval.data.dataset import load_dataset
from wineeval.data.sketch import RELATIVE_ERROR, differing_rows, sketch
from wineeval.experiment import FRAME, Question

FORMAT_1 = ROOT / "tests/store/formats/1"
PIPELINE = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from steps import Plain

def make():
    return make_pipeline(Plain(), LogisticRegression())
"""
STEPS = """
from sklearn.preprocessing import StandardScaler
{}

class Plain(StandardScaler):
    pass
"""


def shop(rows=900, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    table["town"] = random.choice(["Oslo", "Bern", "Riga", None], rows)
    chance = 2 * table["a"] - table["b"] + random.logistic(size=rows)
    return table.assign(y=np.where(chance > 1, "yes", "no"))


def baseline(table, **options):
    table.to_csv("t.csv", index=False)
    run = evaluate("t.csv", **{"target": "y", "models": "logistic", **options})
    shutil.copy(run.file, "base.json")
    return run


def sketched(table):
    return sketch(load_dataset(Question(data=FRAME, target="y"), {"data": table}))


def test_a_sketch_ignores_order_and_coding_and_counts_the_rows_that_differ():
    table = shop(4000)
    mixed = table.sample(frac=1, random_state=0)[["town", "y", "c", "a", "b"]]
    mixed = mixed.assign(a=np.nextafter(mixed["a"], 9), town=mixed["town"].str.upper())
    assert sketched(mixed) == sketched(table)
    assert differing_rows(sketched(table), sketched(table[1:])) == 1
    first = pd.concat([table[:1].assign(town="Aarhus"), table])  # every town gets another code
    assert differing_rows(sketched(table), sketched(first)) == 1
    for other, true in ((table[:3000], 1000), (shop(4000, 1), 8000), (table[:9], 3991)):
        found = differing_rows(sketched(table), sketched(pd.concat([other, table[:0]])))
        assert found == pytest.approx(true, rel=4 * RELATIVE_ERROR)
    twice = pd.concat([table, table[:500]])
    assert differing_rows(sketched(table), sketched(twice)) == pytest.approx(500, rel=0.25)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda t: t[:601], "1 row added (now 601)"),
        (lambda t: t, "300 rows added (now 900)"),
        (lambda t: t[100:600], "100 rows removed"),
        (lambda t: t[100:700], "rows replaced or edited"),
        (lambda t: t[:600][::-1], "the same rows, in another order"),
        (lambda t: t[:600].iloc[:, ::-1], "the columns in another order"),
    ],
)
def test_a_changed_table_is_judged_and_a_bug_still_fails(change, told, cli):
    baseline(shop()[:600])
    change(shop()).to_csv("t.csv", index=False)
    sound = cli("check base.json --format markdown")
    assert (sound.code, told in sound.out, "No change was seen" in sound.out) == (0, True, True)
    broken = cli("check base.json --set logistic.C=1e-5 --format csv")
    assert (broken.code, broken.table["changed"][0]) == (1, "code and data")


def test_another_table_or_protocol_is_refused(cli):
    baseline(shop()[:600])
    shop()[400:].to_csv("t.csv", index=False)
    refused = cli("check base.json")
    assert (refused.code, "under half" in refused.err) == (2, True)
    shop().to_csv("t.csv", index=False)
    Path("c.toml").write_text("folds = 3")
    assert "--folds 5 -> 3" in cli("check base.json --config c.toml").err


def test_a_table_that_has_only_doubled_shares_half():
    assert TableChange(1000, 2000, 1090, False).shared == 0.5


@pytest.mark.parametrize("rows", [slice(0, 700), slice(600, 900)])
def test_an_update_shows_the_loss_that_it_accepts(rows, cli):
    old = baseline(shop()[:600]).trials[0].scores["macro_f1"].value
    shop()[rows].to_csv("t.csv", index=False)
    done = cli("check base.json --set logistic.C=1e-5 --update")
    new = wineeval.load_run("base.json").trials[0].scores["macro_f1"].value
    assert (done.code, "No prediction changed" in done.out) == (0, False)
    assert f"macro-F1 {old:.3f} -> {new:.3f}" in done.out.partition("accepts these losses")[2]


def test_a_loss_in_any_stored_metric_fails_unless_one_is_named(cli):
    baseline(shop(), sort="roc_auc", metrics="recall")
    done = cli("check base.json --set logistic.C=1e-5")
    assert done.code == 1
    assert "macro-F1" in done.out.splitlines()[0]
    assert "ROC AUC" not in done.out.splitlines()[0]
    assert "recall 0." in done.out
    assert cli("compare base.json latest --max-drop 0.1").code == 1
    assert cli("compare base.json latest --metric roc_auc --max-drop 0.1").code == 0


def test_the_positive_class_stays_when_the_other_becomes_the_rarer():
    table = shop().sort_values("y").groupby("y").head(200).sample(frac=1, random_state=0)
    no, yes = (table.index[table["y"] == label][:5] for label in ("no", "yes"))
    base = evaluate(table.drop(yes), models="logistic", metrics="recall")
    verdict = wineeval.check(base, data=table.drop(no), quiet=True)
    assert (verdict.regressed, verdict.run.data.target) == (False, base.data.target)


def test_a_format_1_baseline_is_judged_in_any_column_order_but_not_on_other_rows(cli):
    table = pd.read_csv(FORMAT_1 / "table.csv", dtype=str, keep_default_na=False)
    table.iloc[:, ::-1].to_csv("turned.csv", index=False)
    assert cli("check --data turned.csv --max-drop 0.3", FORMAT_1 / "run").code == 0
    table[1:].to_csv("fewer.csv", index=False)
    refused = cli("check --data fewer.csv", FORMAT_1 / "run")
    assert (refused.code, "earlier wineeval" in refused.err) == (2, True)


def test_changed_formulas_new_metrics_and_spared_trials_are_no_loss():
    new = baseline(shop(), metrics="roc_auc,mcc", balance="none,over,under")
    stored = json.loads(Path("base.json").read_text())
    del stored["metrics"]["mcc"]
    for trial in stored["trials"]:
        trial["scores"]["roc_auc"]["value"] = 0.99
    Path("base.json").write_text(json.dumps(stored))
    old = wineeval.load_run("base.json")
    assert not compare_records(old, new).regressed
    moved = replace(new, trials=[replace(trial, digest="other") for trial in new.trials])
    assert compare_records(old, moved).regressed
    assert not compare_records(replace(old, format=1), moved).regressed

    def ended(status, note):
        last = replace(new.trials[-1], status=status, note=note, scores={})
        return compare_records(old, replace(new, trials=[*new.trials[:-1], last])).regressed

    assert not ended("dropped", "behind after 2 folds")
    assert not ended("skipped", "the classes are already even")
    assert ended("skipped", "it takes neither sample nor class weights")


def test_a_library_inside_a_pipeline_and_a_helper_module_are_named(cli):
    Path("mine.py").write_text(PIPELINE)
    Path("steps.py").write_text(STEPS.format("__version__ = '1.0'"))
    baseline(shop()[:600], models="m=mine:make")
    Path("steps.py").write_text(STEPS.format("__version__ = '1.10'"))
    del sys.modules["mine"], sys.modules["steps"]
    shop().to_csv("t.csv", index=False)
    done = cli("check base.json --models m=mine:make --format markdown")
    assert "steps 1.0 -> 1.10" in done.out
    assert "The code changed too: the source of steps" in done.out


def test_an_estimators_parameters_are_part_of_its_code():
    base = evaluate(shop()[:600], models={"m": LogisticRegression()})
    for model, changed in (
        (LogisticRegression(), "data"),
        (LogisticRegression(C=2), "code and data"),
    ):
        verdict = wineeval.check(base, data=shop(), models={"m": model}, quiet=True)
        assert verdict.table()["changed"].tolist() == [changed]
