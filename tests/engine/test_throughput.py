import json
from pathlib import Path

import pytest

from tests.models.ann.members import needs_card


def test_it_sweeps_sizes_and_feeds_report_and_compare(cli):
    result = cli(
        "throughput --models gnb,ann2,linear --rows 200,2000 --stacks 1,3 --epochs 2",
        "--out",
        "a",
        "--format",
        "csv",
    )
    table = result.table.query("status == 'ok'")
    assert sorted(zip(table["model"], table["rows"], table["stack"], strict=True)) == [
        (model, rows, 1) for model in ("ann2", "gnb") for rows in (200, 2000)
    ]
    assert (table[["rows_per_s", "predict_rows_per_s", "latency_ms"]] > 0).all(axis=None)
    ann = table.query("model == 'ann2'")
    assert ann["samples_per_s"].tolist() == pytest.approx(ann["rows"] * 2 / ann["fit_s"])
    assert "linear" in result.err
    assert cli("report a --format csv").out == result.out
    assert "<img" in cli("report a --format html").out
    assert "already holds timings" in cli("throughput --out a").err

    stored = json.loads(Path("a/throughput.json").read_text())
    stored["measurements"][0]["fit_s"] = [100 * s for s in stored["measurements"][0]["fit_s"]]
    Path("slow.json").write_text(json.dumps(stored))
    assert cli("compare a a").code == 0
    slower = cli("compare a slow.json --format csv")
    assert (slower.code, slower.table["verdict"].tolist()) == (1, ["slower", *["same"] * 3])


@pytest.mark.cuda
@needs_card
def test_stacks_are_timed_on_the_card_alone(cli):
    words = "throughput --models ann2 --rows 200 --stacks 1,3 --epochs 2 --device cuda --format csv"
    table = cli(words).table
    assert table[["device", "stack"]].to_numpy().tolist() == [["cpu", 1], ["cuda", 1], ["cuda", 3]]
    assert table["samples_per_s"].tolist() == pytest.approx(400 * table["stack"] / table["fit_s"])
