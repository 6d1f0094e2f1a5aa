from dataclasses import replace
from pathlib import Path

import pytest

from tests.running import evaluate
from wineeval.protocol.trial_id import TrialId
from wineeval.report.marked_block import is_current

START, END = b"<!-- wineeval:start -->", b"<!-- wineeval:end -->"
BEFORE = b"\xef\xbb\xbf# caf\xe9 \r\n```\r\n" + START + b"\r\n```\r\n" + START
AFTER = END + b"\r\n<!-- wineeval:start other -->kept" + END + b"\ttail"


def test_only_the_block_changes_and_only_scores_make_it_stale(cli):
    for name, seed in (("a", 0), ("again", 0), ("other", 1)):
        evaluate("red", models="tree,gnb,logistic", model_seed=seed, out=name)
    readme = Path("README.md")
    readme.write_bytes(BEFORE + b"old" + AFTER)
    assert cli("report a --update README.md --check").code == 1
    assert readme.read_bytes() == BEFORE + b"old" + AFTER

    assert cli("report a --update README.md").code == 0
    written = readme.read_bytes()
    assert written.startswith(BEFORE + b"\r\n\r\n**Recommended: ")
    assert written.endswith(b"\r\n\r\n" + AFTER)
    assert cli("report again --update README.md --check").code == 0
    assert cli("report other --update README.md --check").code == 1
    assert cli("report other --update README.md --block other").code == 0
    assert readme.read_bytes().startswith(written.partition(b"kept")[0])
    assert b"kept" not in readme.read_bytes()


def test_a_cheaper_offer_comes_and_goes_with_timings(red_run):
    recommended = red_run.recommendation().trial
    texts = [
        replace(
            red_run,
            trials=[
                replace(t, fits=t.fits | {"fit_s": [seconds]}) if t.name == recommended else t
                for t in [*red_run.trials, replace(twin, id=TrialId("twin"))]
            ],
        ).report()
        for twin in red_run.trials
        if twin.name == recommended
        for seconds in (1e-6, 100)
    ]
    assert ["Cheaper" in text for text in texts] == [False, True]
    Path("README.md").write_bytes(START + texts[0].encode() + END)
    assert is_current(Path("README.md"), texts[1])


@pytest.mark.parametrize("text", [b"none", START, END + START, START + END + START + END])
def test_unclear_markers_change_nothing(red_run, cli, text):
    Path("README.md").write_bytes(text)
    assert cli("report --update README.md", red_run.path).code == 2
    assert Path("README.md").read_bytes() == text
