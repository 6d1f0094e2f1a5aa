"""A real repository of twenty commits, of which one refreshes the data, one is a bug, and one a
slowdown. Three more change the model harmlessly, and the rest do not touch it."""

from pathlib import Path

import wineeval
from tests.running import bench, commit_everything, git
from wineeval.data.wine import load_wine

MODELS = "forest=shop:forest,plain=shop:plain"
CODE = """
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

def forest():
    return RandomForestClassifier({trees}, min_samples_leaf=3, random_state={seed})

def plain():
    return LogisticRegression(C={c})
"""
CHANGES = {
    3: ("Reseed the forest", {"seed": 1}),
    6: ("Refresh the data", {"rows": 1300}),
    8: ("Loosen the penalty", {"c": 2}),
    11: ("Tidy the settings", {"c": 0.001}),
    13: ("Reseed the forest again", {"seed": 2}),
    16: ("Grow more trees", {"trees": 75}),
}


def test_the_history_points_to_the_right_three_commits():
    table = load_wine("white").sample(frac=1, random_state=0)
    state, commits, codes = {"trees": 25, "seed": 0, "c": 1, "rows": 1000}, [], []
    Path(".gitignore").write_text("results\n__pycache__\n")
    for number in range(20):
        subject, change = CHANGES.get(number, (f"Write note {number}", {}))
        state |= change
        Path("shop.py").write_text(CODE.format(**state))
        Path("notes.txt").write_text(subject)
        table[: state["rows"]].to_csv("wine.csv", index=False)
        if not number:
            bench(f"run wine.csv --bins 5 --models {MODELS} --balance none --out results/base")
            Path("results/base/run.json").copy("baseline.json")
            commit_everything()
        git("add .")
        Path("results/subject").write_text(subject)
        git("commit --allow-empty -F results/subject")
        commits.append(git("rev-parse HEAD").decode().strip())
        codes.append(bench(f"check baseline.json --models {MODELS} --record history").returncode)

    report = wineeval.history("history")
    Path("history.html").write_text(report.render("html"))
    print(f"\n{report.render().partition('\nforest\n')[0]}\nThe page is in {Path.cwd()}")
    assert codes == [0] * 11 + [1] * 9
    found = report.tables["steps"].groupby("commit")["change"].first().to_dict()
    assert found == {commits[6]: "new data", commits[11]: "worse", commits[16]: "slower"}
