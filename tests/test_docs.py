import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.running import ROOT, evaluate, scores
from wineeval.models import registry

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_python_examples_run():
    names = {}
    exec("".join(blocks("python.md", "python")), names)
    assert (len(names["board"]), len(names["answers"])) == (12, 4898)
    assert names["importances"].importances_mean.max() > 0


def test_the_tutorial_runs():
    shutil.copytree(ROOT / "docs/tutorial", ".", dirs_exist_ok=True)
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        command = re.sub("^wineeval", lambda _: f'"{sys.executable}" -m wineeval', line)
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.returncode == int(line.partition("# exits with ")[2] or 0), done.stderr
    assert list(pd.read_csv("answers.csv")) == ["order_id", "prediction", "p_no", "p_yes"]
    assert "<table>" in Path("report.html").read_text()


def test_the_example_of_adding_a_model_works(monkeypatch):
    names = dict(vars(registry))
    exec(*blocks("development.md", "python"), names)
    monkeypatch.setitem(registry.MODELS, "ridge", names["ridge"])
    assert scores(evaluate("red", kind="regress", models="ridge+tune"), "r2")["ridge+tune"] > 0.3
