"""Reading, finding copies and splitting grow linearly with the rows, in time and in memory.

Run with `pytest tests/benchmarks/test_scaling.py -s` to see the figures.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.protocol.tables import mixed
from wineeval.data.dataset import load_dataset
from wineeval.experiment import Experiment
from wineeval.protocol.copy_rule import settle_copies
from wineeval.protocol.folds import make_folds

SMALL, LARGE = 100_000, 1_000_000
ROUNDS = 3
# Linear growth is 10 and quadratic 100. The rest is for sorting, and for outgrowing the caches.
MOST_GROWTH = 25
MOST_TABLES_IN_MEMORY = 6
FIXED_BYTES = 100e6


def write_table(rows, path):
    """Twelve mixed columns and a target. A tenth of the rows are copies."""
    distinct = rows * 9 // 10
    table = mixed(distinct).iloc[np.random.default_rng(0).permutation(rows) % distinct]
    table = table.assign(day=table.day.dt.date)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)


def seconds(path):
    experiment = Experiment(data=path, target="y")
    start = time.process_time()
    data = load_dataset(experiment)
    read = time.process_time()
    data = settle_copies(data, "auto")
    settled = time.process_time()
    make_folds(data, experiment)
    end = time.process_time()
    assert data.groups.max() + 1 == len(data.y) * 9 // 10
    return {"read": read - start, "copies": settled - read, "folds": end - settled}


def peak_bytes(path):
    """How far the work raises this process's resident memory, sampled every millisecond."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(seconds, path)
        while not wait([work], timeout=0.001).done:
            peak = max(peak, process.memory_info().rss)
    work.result()
    return peak - before


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    paths = {rows: tmp_path_factory.mktemp("scaling") / "table.csv" for rows in (SMALL, LARGE)}
    for rows, path in paths.items():
        write_table(rows, path)
    return paths


def test_time_grows_linearly(benchmark, paths):
    samples = {SMALL: [], LARGE: []}

    def sample(rows):
        samples[rows].append(seconds(paths[rows]))

    benchmark.pedantic(lambda: sample(LARGE), setup=lambda: sample(SMALL), rounds=ROUNDS)
    growth = {}
    for stage in samples[SMALL][0]:
        small, large = (min(each[stage] for each in samples[rows]) for rows in (SMALL, LARGE))
        growth[stage] = large / small
        print(f"\n{stage}: {small:.3f} s, then {large:.3f} s: {growth[stage]:.1f}x", end="")
    benchmark.extra_info.update(growth)
    assert max(growth.values()) < MOST_GROWTH


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_memory_is_a_small_multiple_of_the_table(paths, rows):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak = fresh.submit(peak_bytes, paths[rows]).result()
    table, file = rows * 13 * 8, paths[rows].stat().st_size
    print(
        f"\n{rows:,} rows: peak {peak / 1e6:.0f} MB, {peak / table:.1f}x the table at 8 bytes a "
        f"cell, {peak / file:.1f}x the file",
        end="",
    )
    assert peak < MOST_TABLES_IN_MEMORY * table + FIXED_BYTES
