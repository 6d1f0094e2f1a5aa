"""The networks against the stock torch loop, as ratios within one sitting."""

import pytest

import wineeval
from tests.benchmarks import plain_script
from tests.benchmarks.stock_loop import fit_stock
from tests.benchmarks.timing import WINE, by_turns, median_of, report, seconds
from tests.models.ann.members import needs_card
from wineeval.models.ann.spec import HIDDEN, Member, Settings
from wineeval.models.ann.trainer import train, warm_up

FITTED = ",".join(plain_script.BALANCINGS)


@pytest.mark.parametrize(("model", "target"), [("ann2", 90), ("ann4", 80), ("ann7", 30)])
def test_an_epoch_of_the_red_grid(benchmark, model, target):
    """The time that more epochs add, which leaves out start-up on both sides."""

    def ours(epochs):
        return seconds(wineeval.evaluate, models=model, balance=FITTED, epochs=epochs, quiet=True)

    def stock(epochs):
        return seconds(plain_script.fit_grid, [model], *plain_script.read(WINE["red"]), epochs)

    ours(1), stock(1)
    sides = (lambda: (stock(9) - stock(1)) / 8, lambda: (ours(501) - ours(1)) / 500)
    by_turns(benchmark, f"{model}, one epoch", *sides, 5, target)


@pytest.mark.cuda
@needs_card
def test_a_hundred_members_on_the_card(benchmark):
    x, y, _ = plain_script.read(WINE["red"])
    x, y, hidden = ((x - x.mean(axis=0)) / x.std(axis=0))[:1279], y[:1279], HIDDEN["ann4"]
    members = [Member(x, y, 6, Settings(hidden, epochs=100), seed) for seed in range(100)]

    def stock(epochs):
        next(fit_stock(x, y, 6, hidden, epochs, device="cuda").parameters()).cpu()

    warm_up("cuda"), stock(1)
    ours = median_of(benchmark, lambda: list(train(members, "cuda")))
    report(benchmark, "100 members on the card", len(members) * seconds(stock, 100), ours, 200)
