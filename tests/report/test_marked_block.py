from pathlib import Path

import pytest

from tests.running import evaluate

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
    assert written.startswith(BEFORE + b"\r\n\r\n| model")
    assert written.endswith(b"\r\n\r\n" + AFTER)
    assert cli("report again --update README.md --check").code == 0
    assert cli("report other --update README.md --check").code == 1
    assert cli("report other --update README.md --block other").code == 0
    assert readme.read_bytes().startswith(written.partition(b"kept")[0])
    assert b"kept" not in readme.read_bytes()


@pytest.mark.parametrize("text", [b"none", START, END + START, START + END + START + END])
def test_unclear_markers_change_nothing(red_run, cli, text):
    Path("README.md").write_bytes(text)
    assert cli("report --update README.md", red_run.path).code == 2
    assert Path("README.md").read_bytes() == text
