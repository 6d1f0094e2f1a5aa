"""What intervals, ties, findings and the gate's calibration add to the default run."""

import statistics
import timeit

import wineeval
from tests.benchmarks.timing import bench, seconds
from wineeval.engine.calibration import SECONDS_BETWEEN, calibrate
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.scoring import score


def test_the_share_of_the_default_run():
    """A bound from above: all scoring and the whole table count, as if no worker fitted meanwhile.
    Runs with and without would differ by less than a shared machine's noise."""
    wall = statistics.median(seconds(bench, "run") for _ in range(3))
    run = wineeval.load_run("latest")
    record = run
    metrics = [find_metric(name, record.data.target) for name in record.metrics]
    predictions = [run.predictions_of(trial) for trial in record.trials if trial.ok]

    def typical(work, number=1):
        return statistics.median(timeit.repeat(work, number=number, repeat=5)) / number

    parts = {
        "scoring": typical(lambda: [score(each, metrics) for each in predictions]),
        "table and findings": typical(lambda: repr(run)),
        "calibration": typical(calibrate, 20) / SECONDS_BETWEEN * wall,
    }
    report = typical(lambda: bench("report latest --format markdown"))
    print(f"\nrun {wall:.1f} s; {parts}; {sum(parts.values()) / wall:.1%}; report {report:.1f} s")
    assert wall <= 1.1 * (wall - sum(parts.values()))
    assert report <= 2
