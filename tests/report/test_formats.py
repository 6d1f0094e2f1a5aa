"""Every format, and users' text in each."""

import io
import json
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import wineeval
from tests.protocol.tables import noise
from tests.running import evaluate
from wineeval.report.blocks import Cell, Notes, Table
from wineeval.report.data import as_csv
from wineeval.report.text import as_latex, as_markdown, as_terminal

TEXTS = [
    "a|b",
    "1e3",
    "007",
    "<b>x</b>",
    "=A1",
    "*a*",
    "_a_",
    "a_b",
    "`c`",
    "[l](u)",
    "$x$",
    "a\\|b",
]
TEXTS += ["50% & #1", "{x}^~", "&amp;", "~~s~~", "- a", "# h", "> q", "[1]", "1. a", "--x"]
BLOCKS = [Table(["a|b"], [[Cell(text)] for text in TEXTS]), Notes(TEXTS)]


def test_markdown_shows_users_text_as_typed():
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(BLOCKS))
    for tag in ("td", "li"):
        found = re.findall(rf"<{tag}[^>]*>(.*?)</{tag}>", page, re.DOTALL)
        assert [unescape(text) for text in found if "<" not in text] == TEXTS


def test_the_terminal_keeps_text_and_obeys_no_escape_code():
    assert [line.strip() for line in as_terminal(BLOCKS).splitlines()[2:]] == TEXTS
    assert "\x1b" not in as_terminal([Table(["\x1b[2J"], [[Cell("a\x1b[31m")]])])


def test_csv_disarms_formulas_and_leaves_numbers_alone():
    cells = ["=A1", "+x", "-2+3", "@s", "-1.5", "-", "<=5", "A+"]
    found = pd.read_csv(io.StringIO(as_csv(pd.DataFrame({"=h": cells, "n": -1.5}))), dtype=str)
    assert found["'=h"].tolist() == ["'=A1", "'+x", "'-2+3", "'@s", "-1.5", "-", "<=5", "A+"]
    assert set(found["n"]) == {"-1.5"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles(red_run):
    body = red_run.report("latex", top=10) + as_latex(BLOCKS)
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-800:]


def test_the_terminals_view_fits_a_screen_and_every_row_is_one_option_away(red_run, cli):
    result = cli("report", red_run.path)
    lines = result.out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert "leads with macro-F1" in result.err
    bests = red_run.leaderboard().drop_duplicates("model")[["model", "balance"]]
    assert [row.split()[:2] for row in result.out.split("\n\n")[1].splitlines()[2:]] == (
        bests.to_numpy().tolist()
    )
    grid = cli("report --all", red_run.path).out.split("\n\n")[1]
    assert len(grid.splitlines()) == 2 + len(red_run.trials)
    assert (
        max(map(len, cli("run --kind regress --models linear,best-subset").out.splitlines())) <= 100
    )


def test_the_recommendation_heads_every_format(red_run, cli):
    advice = red_run.recommendation()
    said = f"Recommended: {advice.trial}. Expect macro-F1 {advice.expected:.3f} on new rows"
    assert cli("report", red_run.path).out.startswith(said)
    for format, table in (("markdown", "| model"), ("latex", r"\toprule"), ("html", "<table")):
        assert said in red_run.report(format, top=1).partition(table)[0]
    for rows in (
        cli("report --format csv", red_run.path).table,
        pd.DataFrame(json.loads(red_run.report("json"))),
    ):
        [row] = rows.query("recommended").itertuples()
        assert f"{row.model}/{row.balance}".removesuffix("/none") == advice.trial
        assert (row.expected_low, row.expected) == pytest.approx((advice.low, advice.expected))
        assert rows["recommendation"].str.startswith(said).all()


def test_csv_and_json_hold_every_trial_at_full_precision(red_run, cli):
    table, board = cli("report --format csv", red_run.path).table, red_run.leaderboard()
    scores = [
        m + end for m in ("accuracy", "macro_f1", "point_auc") for end in ("", "_low", "_high")
    ]
    fixed = [
        "model",
        "balance",
        "status",
        *scores,
        "tied_with_best",
        "fit_s",
        "rows_per_s",
        "device",
        "note",
    ]
    assert list(table)[: len(fixed)] == fixed
    pd.testing.assert_frame_equal(table[scores], board[scores], check_exact=True)
    rows = json.loads(cli("report --format json", red_run.path).out, parse_constant=pytest.fail)
    assert (len(rows), rows[0]["macro_f1"], rows[-1]["macro_f1"]) == (
        42,
        board["macro_f1"][0],
        None,
    )


def test_markdown_is_cut_to_size_with_the_best_in_bold_and_the_protocol(red_run):
    text = red_run.report(top=3, columns="model,accuracy", sort="accuracy")
    rows = [line for line in text.splitlines() if line.startswith("|")]
    assert (len(rows), rows[0].count("|")) == (5, 3)
    assert f"**{red_run.leaderboard()['accuracy'].max():.3f} ±" in rows[2]
    assert "5 stratified folds, identical rows grouped, seed 0" in text


def test_runs_side_by_side_rank_every_model():
    table = noise([0.0] * 200)
    runs = [
        evaluate(
            table.assign(y=table["x0"]),
            models="dummy,linear,tree,svm",
            features="*,x0",
            out="straight",
        ),
        evaluate(table.assign(y=table["x0"] ** 2 > 1), models="dummy,tree,svm,gnb", out="bent"),
    ]
    found = pd.read_csv(io.StringIO(wineeval.render(*runs, format="csv")), index_col="trial")
    assert list(found)[:7] == ["model", "mean_rank", "wins", "losses", "tables", "straight", "bent"]
    assert found["mean_rank"]["tree"] < found["mean_rank"]["svm"] < found["mean_rank"]["dummy"] == 5
    assert found["tables"]["gnb"] == 1
    assert "bent (macro-F1)" in wineeval.render(*runs)
