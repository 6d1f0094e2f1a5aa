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
    return done.stdout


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


def report(benchmark, title, theirs, ours, target):
    benchmark.extra_info |= {"yardstick_s": theirs, "ratio": theirs / ours}
    print(f"\n{title}: {theirs:.4g} s against {ours:.4g} s, {theirs / ours:.1f}x (target {target})")
    assert theirs / ours >= (target or 1)


def by_turns(benchmark, title, theirs, ours, rounds, target):
    """The machine's speed drifts, so the sides alternate, and the median pair stands for all."""
    pairs = []
    benchmark.pedantic(lambda: pairs.append((theirs(), ours())), rounds=rounds)
    pairs.sort(key=lambda pair: pair[0] / pair[1])
    print("\nratios:", *(f"{slow / fast:.1f}" for slow, fast in pairs), end="")
    report(benchmark, title, *pairs[len(pairs) // 2], target)


def median_of(benchmark, work, rounds=3):
    benchmark.pedantic(work, rounds=rounds)
    return benchmark.stats["median"]
