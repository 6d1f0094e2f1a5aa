import os
from pathlib import Path

from tests.analysis.test_gate_changes import baseline, shop
from tests.running import bench, commit_everything, git

MODEL = """
import time
from sklearn.linear_model import LogisticRegression

class Model(LogisticRegression):
    def fit(self, x, y):
        {}
        return super().fit(x, y)
"""


def test_a_slowdown_in_a_submodule_is_timed_whatever_the_path_and_the_locale(monkeypatch):
    Path("lib").mkdir()
    Path("lib/mine.py").write_text(MODEL.format("pass"))
    commit_everything("lib")
    Path("prüfung").mkdir()
    monkeypatch.chdir("prüfung")
    git("init")
    git("-c protocol.file.allow=always submodule add ../lib lib")
    Path(".gitignore").write_text("results\n__pycache__\n")
    baseline(shop(300), models="lib.mine:Model")
    commit_everything()
    Path("lib/mine.py").write_text(MODEL.format("time.sleep(0.05)"))
    before = git("status --porcelain")

    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = bench("check base.json --models lib.mine:Model --against HEAD", env=ascii_only)
    assert (done.returncode, done.stdout[:19]) == (1, "Slowdown: 1 slower."), done.stderr
    assert git("status --porcelain") == before
    assert git("worktree list").count(b"\n") == 1


def test_old_code_on_todays_data_tells_a_bug_from_harder_rows():
    table = shop(1500)
    Path("good.py").write_text(MODEL.format("pass"))
    Path("bad.py").write_text(MODEL.format("pass"))
    models = "good=good:Model,bad=bad:Model"
    baseline(table[:900], models=models)
    commit_everything()
    table.loc[900:, "y"] = table.loc[900:, "y"].map({"yes": "no", "no": "yes"})
    table[:1150].to_csv("t.csv", index=False)
    Path("bad.py").write_text(MODEL.format("self.C = 1e-5"))

    done = bench(f"check base.json --models {models} --against HEAD --max-slowdown 9")
    rows = {
        line.split()[0]: line.split()[1] for line in done.stdout.splitlines() if line.count(" ")
    }
    assert (done.returncode, rows["good"], rows["bad"]) == (1, "same", "worse"), done.stderr
    assert "Both versions score below the baseline in good" in " ".join(done.stdout.split())


def test_a_model_that_the_commit_cannot_run_is_bad_input(cli):
    Path("other.txt").write_text("")
    commit_everything()
    Path("mine.py").write_text(MODEL.format("pass"))
    baseline(shop(300), models="mine:Model,gnb")
    done = cli("check base.json --models mine:Model --against HEAD")
    assert (done.code, "mine:Model could not be timed" in done.err) == (2, True), done.err
    assert "no commit 'nowhere'" in cli("check base.json --against nowhere").err
