import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import friedmanchisquare, wilcoxon

import wineeval
from tests.protocol.tables import noise
from tests.running import digests, evaluate
from wineeval.analysis.ranks import holm

FRAGILE = """
from sklearn.naive_bayes import GaussianNB

class Model(GaussianNB):
    def fit(self, x, y):
        assert len(y) > 45, "too few rows"
        return super().fit(x, y)
"""


def write_suite(count, top='models = ["dummy", "tree", "logistic"]'):
    Path("in").mkdir(exist_ok=True)
    text = f'{top}\nbalance = ["none"]\nfolds = 2\ntarget = "y"\n'
    for seed in range(count):
        table = noise(np.arange(80 + 20 * seed) % 3 == 0, seed=seed)
        table.assign(x0=table["x0"] + 2 * table["y"]).to_csv(f"in/t{seed}.csv", index=False)
        text += f'[[table]]\ndata = "t{seed}.csv"\n'
    Path("in/s.toml").write_text(text)


def test_ranks_and_tests_are_scipys_and_report_gives_the_same(cli):
    write_suite(7)
    result = cli("run --suite in/s.toml --out a --format csv --plots plots")
    assert result.code == 0, result.err
    ranks = result.table.set_index("model")
    scores = ranks[[f"t{n}" for n in range(7)]]
    assert ranks["mean_rank"].tolist() == pytest.approx(
        scores.rank(ascending=False).mean(axis=1).tolist()
    )
    assert ranks.loc["dummy", ["wins", "losses"]].tolist() == [0, 14]
    assert Path("plots/critical-difference.png").exists()
    assert cli("report a --format csv").out == result.out
    apart = cli("report --format csv", *sorted(Path("a").glob("*-t*"))).table
    assert apart["mean_rank"].tolist() == ranks["mean_rank"].tolist()
    alone = evaluate("in/t3.csv", target="y", models="dummy,tree,logistic", folds=2)
    assert digests(wineeval.load_run("a/4-t3")) == digests(alone)

    tables = wineeval.run_suite(resume="a", quiet=True).tables
    assert tables["friedman"]["p"][0] == pytest.approx(friedmanchisquare(*scores.to_numpy()).pvalue)
    for pair in tables["pairs"].itertuples():
        expected = wilcoxon(scores.loc[pair.model], scores.loc[pair.against]).pvalue
        assert pair.p == pytest.approx(expected)
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_a_failure_ranks_last_and_a_task_that_a_model_lacks_does_not_count(cli):
    Path("fragile.py").write_text(FRAGILE)
    write_suite(2, 'models = ["dummy", "mine=fragile:Model"]')
    noise(np.random.default_rng(0).normal(size=99)).to_csv("in/n.csv", index=False)
    with Path("in/s.toml").open("a") as file:
        file.write('[[table]]\ndata = "n.csv"\nname = "=number"\n')
    result = cli("run --suite in/s.toml --format csv")
    row = result.table.set_index("model").loc["mine"]
    assert (result.code, row[["mean_rank", "wins", "losses", "tables"]].tolist()) == (
        3,
        [1.5, 1, 1, 2],
    )
    assert "t0: mine ranks last (failed: AssertionError: too few rows)" in result.err


def test_it_resumes_and_names_a_table_that_is_wrong_before_any_work(cli):
    write_suite(3)
    whole = cli("run --suite in/s.toml --out a --format csv").out
    fits = wineeval.load_run("a/1-t0").trials[1].fits
    assert "--resume a" in cli("run --suite in/s.toml --out a").err
    for words in ("--resume a", "--resume a --suite in/s.toml"):
        shutil.rmtree("a/2-t1")
        assert cli(f"run {words} --format csv").out == whole
    assert wineeval.load_run("a/1-t0").trials[1].fits == fits

    with Path("in/s.toml").open("a") as file:
        file.write('target = "absent"\n')
    result = cli("run --suite in/s.toml --out b")
    assert (result.code, "table t2: unknown target" in result.err, Path("b").exists()) == (
        2,
        True,
        False,
    )


def test_check_takes_a_suites_baseline_and_names_the_table_that_lost(cli):
    write_suite(3)
    cli("run --suite in/s.toml --out base")
    for path in Path("base").glob("*/predictions.parquet"):
        path.unlink()
    same = cli("check base --out new --record history")
    assert (same.code, same.out.count("No prediction changed")) == (0, 1), same.err
    assert cli("compare base new").code == 0
    assert len(wineeval.history("history").tables["history"]) == 9
    for words in ("--junit base/suite.json", "--out base --overwrite", "--data in/t0.csv"):
        assert cli(f"check base {words}").code == 2

    spoilt = "--set logistic.C=1e-9 --format csv"
    lost = cli(f"check base {spoilt}")
    assert lost.code == 1
    assert set(lost.table.query("fails")["trial"]) == {f"t{n}: logistic" for n in range(3)}
    assert "t2: logistic" in cli("check base --set logistic.C=1e-9 --update").out
    assert cli("check base").code == 0

    Path("in/t2.csv").unlink()
    kept = Path("base/1-t0/run.json").read_bytes()
    assert "table t2: " in cli("check base --set logistic.C=1 --update").err
    assert Path("base/1-t0/run.json").read_bytes() == kept
