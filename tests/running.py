"""Short ways to run the product and to look at what it stored."""

import subprocess
import sys
import time
from pathlib import Path

import wineeval

ROOT = Path(__file__).parent.parent
BENCH = [sys.executable, "-m", "bench"]


def evaluate(table, **options):
    """A DataFrame's target is `y`. There is no balancing unless one is named."""
    named = {} if isinstance(table, str | Path) else {"target": "y"}
    return wineeval.evaluate(table, **{"balance": "none", "quiet": True, **named, **options})


def trials(run):
    return {trial.name: trial for trial in run.trials}


def digests(run):
    return {name: trial.digest for name, trial in trials(run).items()}


def scores(run, metric):
    return {name: t.scores[metric].value for name, t in trials(run).items() if t.ok}


def bench(words, *more, **how):
    """The command line as a process of its own."""
    return subprocess.run([*BENCH, *words.split(), *more], capture_output=True, text=True, **how)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def git(words, folder="."):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *who, *words.split()]
    return subprocess.run(command, check=True, capture_output=True).stdout


def commit_everything(folder="."):
    for words in ("init", "add .", "commit -m first"):
        git(words, folder)
