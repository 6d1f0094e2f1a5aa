import subprocess
import sys
from pathlib import Path

import pytest

from tests.protocol.tables import mixed
from wineeval.cli.arguments import COMMANDS

LOADED = """
import sys
from wineeval.cli.main import execute
try:
    code = execute(sys.argv[1:])
except SystemExit as stop:
    code = stop.code
print(code, *sorted({"torch", "xgboost", "sklearn"} & sys.modules.keys()))
"""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reprot", "did you mean 'report'"),
        ("run rde", "did you mean 'red'"),
        ("run absent.csv", "no such file"),
        ("run --modles tree", "did you mean '--models'"),
        ("run --models forrest", "did you mean 'forest'"),
        ("run --models tree gnb red", "commas"),
        ("run --models a=tree,a=gnb", "two models are labelled 'a'"),
        ("run --models tree+tuned", "did you mean 'tune'"),
        ("run --models dummy+tune", "no search space"),
        ("run --balance smoet", "did you mean 'smote'"),
        ("run --kind regress --balance smote", "needs classes"),
        ("run --set forest.n_estimator=3", "did you mean 'n_estimators'"),
        ("run --set forest.n_estimators=-3", "forest: The 'n_estimators' parameter"),
        ("run --set xgboost.max_depth=deep", "xgboost: "),
        ("run --set ann4.batch_size=1", "ann4: batch_size must be"),
        ("run --set best-subset.size=0", "size: must be at least 1"),
        ("run --set frest.max_depth=3", "did you mean 'forest'"),
        ("run --models gnb --set forest.max_depth=3", "not among this run's --models"),
        ("run --space tree.max_depth=2,-1", "max_depth"),
        ("run --folds 1", "--folds: must be at least 2"),
        ("run --folds", "expected one argument"),
        ("run --sort acuracy", "did you mean 'accuracy'"),
        ("run --sort rmse", "no metric for this task"),
        ("run --drop alchohol", "did you mean 'alcohol'"),
        ("run --format markdwon", "did you mean 'markdown'"),
        ("run --columns modle", "did you mean 'model'"),
        ("run --device gpu", "--device"),
        ("run --prepare outlier", "did you mean 'outliers'"),
        ("run --study teirs", "did you mean 'tiers'"),
        ("run --config absent.toml", "no such file"),
        ("run --resume absent", "does not exist"),
        ("report latest", "no latest run"),
        ("report", "required"),
        ("audit --shortcuts copy", "did you mean 'copies'"),
    ],
)
def test_a_wrong_name_or_value_gets_one_line_before_any_work(cli, words, message):
    result = cli(words)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1), result.err
    assert message in result.err
    assert not Path("results").exists()


@pytest.mark.parametrize("words", ["--help", "list", "report RUN --format html", "compare RUN RUN"])
def test_light_commands_import_no_model_library(red_run, words):
    arguments = [str(red_run.path) if word == "RUN" else word for word in words.split()]
    done = subprocess.run(
        [sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "0", done.stderr


@pytest.mark.parametrize("models", ["xgboost", "lightgbm", "xgboost,lightgbm,knn,blend"])
def test_boosters_predict_the_same_without_their_import_of_scikit_learn(cli, models):
    mixed(300).to_csv("t.csv", index=False)
    cli(f"run t.csv --target y --models {models} --balance none --out run")
    cli(f"fit run --trial {models.split(',')[-1]} --out m.zip")
    script = LOADED.replace("argv[1:]", "argv[1:], process_is_fresh=True")
    command = [sys.executable, "-c", script, "predict", "m.zip", "t.csv"]
    *rows, loaded = subprocess.check_output(command, text=True).splitlines()
    assert rows == cli("predict m.zip t.csv").out.splitlines()
    assert "knn" in models or "sklearn" not in loaded


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(f"{command} --help")
    assert capsys.readouterr().out.startswith(f"usage: wineeval {command}")


def test_a_run_says_what_it_read_and_where_it_is_stored(cli):
    table = mixed(300).assign(CustomerID=range(1000, 1300), same="x")
    table.loc[:4, "y"] = None
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    result = cli("t.csv --target y --models gnb --balance none")

    for said in ("295 rows", "classify 'y', 3 classes", "CustomerID (an id)", "same (constant)",
                 "no 'y' are left out: 5"):  # fmt: skip
        assert said in result.err.partition("fitting")[0]
    assert Path(result.err.splitlines()[-1].removeprefix("stored in "), "run.json").exists()
    assert result.out.startswith("Recommended: gnb. Expect macro-F1")


def test_red_is_told_from_white(cli):
    features = "fixed acidity,volatile acidity,citric acid,residual sugar,free sulfur dioxide"
    words = "run both --target type --models tree --balance none --format csv --features"
    row = cli(words, f"{features},total sulfur dioxide,pH").table.iloc[0]
    assert (row["accuracy"], row["point_auc"]) == pytest.approx((0.965, 0.954), abs=0.01)


def test_no_run_prints_a_deprecation_warning():
    command = [sys.executable, "-W", "always", "-m", "bench", "--folds", "2", "--epochs", "1"]
    Path("t.csv").write_text(mixed(80).to_csv(index=False))
    done = subprocess.run([*command, "t.csv", "--target", "y", "--out", "a"], capture_output=True)
    assert (done.returncode, b"warning" in done.stderr.lower()) == (0, False), done.stderr
    assert not Path("a/workers.log").exists()
