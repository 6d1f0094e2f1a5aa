"""Whole processes, timed."""

import os
import subprocess
import sys
import time

import psutil

from tests.running import ROOT

WINE = {name: ROOT / f"wineeval/data/files/winequality-{name}.csv" for name in ("red", "white")}


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def process(*command):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-2000:]


def bench(words):
    process(sys.executable, "-m", "bench", *words.split())


def with_memory(*command):
    """Seconds, and the most MB that a process and its workers held, shared pages counted once."""
    started, peak = time.perf_counter(), 0
    running = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while running.poll() is None:
        try:
            family = [p.memory_full_info() for p in (running, *running.children(recursive=True))]
            peak = max(peak, sum(getattr(each, "pss", each.uss) for each in family))
            running.wait(0.25)
        except psutil.Error:
            continue
    assert not running.returncode
    return time.perf_counter() - started, peak / 1e6
