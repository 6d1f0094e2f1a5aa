"""How often `--against` fires on unchanged code, and how often it sees a slowdown of 1.3x."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from loky import cpu_count

from tests.running import commit_everything
from wineeval.engine.listener import Listener
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.workflows.against import checked_out

MODELS_A_CHECK = 5
MINE = """
from sklearn.ensemble import RandomForestClassifier

def make():
    return RandomForestClassifier(n_estimators={})
"""
NEIGHBOUR = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.05, 1)
    while time.monotonic() < until:
        sum(range(1000))
    time.sleep(random.uniform(0, 0.3))
"""


@pytest.mark.parametrize(
    ("trees", "busy", "checks"), [(10, False, 10), (10, True, 10), (13, False, 4), (13, True, 10)]
)
def test_rates(trees, busy, checks):
    """Thirteen trees against ten. A busy machine has an erratic neighbour on every core."""
    Path("mine.py").write_text(MINE.format(10))
    commit_everything()
    Path("mine.py").write_text(MINE.format(trees))
    labels = [f"m{number}" for number in range(MODELS_A_CHECK)]
    experiment = Experiment(models=[f"{label}=mine:make" for label in labels])
    keys, found = [TrialId(label) for label in labels], []
    with ExitStack() as stack:
        for _ in range(cpu_count() * busy):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", NEIGHBOUR])).kill
            )
        old = stack.enter_context(checked_out("HEAD"))
        for _ in range(checks):
            found += old.timed(experiment, keys, None, Listener())[0].values()

    slower, ratios = sum(each.is_real for each in found), sorted(each.ratio for each in found)
    spread = f"{ratios[0]:.2f}, {ratios[len(ratios) // 2]:.2f}, {ratios[-1]:.2f}"
    print(f"\n{trees} trees, busy {busy}: {slower} of {len(found)} slower; ratios {spread}")
    assert slower <= 0.01 * len(found) if trees == 10 else slower >= 0.9 * len(found)
