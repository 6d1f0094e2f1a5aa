"""The page, in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import wineeval
from tests.protocol.tables import noise
from tests.running import evaluate

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
MARKUP = "<img src=x onerror=alert(1)></script>$a_$"


@pytest.fixture
def show():
    if not BROWSER:
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, events = (
            playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True),
            [],
        )
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda happened: events.append(happened))

        def opened(html):
            Path("page.html").write_text(html, encoding="utf-8")
            page.goto(Path("page.html").resolve().as_uri())
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield opened
        assert not events


def test_it_works_offline_and_sorts(red_run, show):
    page, board = show(red_run.report("html")), red_run.leaderboard()
    table = page.locator("table").first

    def column(number):
        return table.locator(f"td:nth-child({number})").all_inner_texts()

    table.get_by_text("accuracy").click()
    assert column(3)[0].startswith(f"{board['accuracy'].max():.3f}")
    table.get_by_text("accuracy").click()
    assert column(3)[0].startswith(f"{board['accuracy'].min():.3f}")
    assert column(3)[-1] == ""
    table.get_by_text("model").click()
    assert column(1) == sorted(board["model"])
    captions = " ".join(page.locator("figcaption").all_text_contents())
    for wanted in ("95% intervals", "training cost", "confusion matrix", "ROC", "by epoch"):
        assert wanted in captions


def test_users_text_stays_text(show):
    table = noise([MARKUP, "b"] * 40).rename(columns={"x0": MARKUP})
    for html in (
        evaluate(table, models="gnb").report("html"),
        wineeval.explore(table, target="y").render("html"),
    ):
        assert MARKUP in show(html).locator("td").all_text_contents()


@pytest.mark.parametrize("levels", [4, 400])
def test_regression_plots_are_saved_as_files_and_linked(levels):
    run = evaluate(noise(np.arange(400) % levels), kind="regress", models="dummy,ann2", epochs=2)
    text = run.report(plots="my plots")
    names = sorted(path.name.partition("-")[0] for path in Path("my plots").iterdir())
    assert names == ["cost.png", "epochs", "errors", "errors", "intervals.png"]
    assert text.count("](my%20plots/") == 5
