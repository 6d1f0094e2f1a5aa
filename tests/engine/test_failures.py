"""A model that goes wrong costs its own row, and a run that is cut short costs no finished one."""

import errno
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import wineeval
from tests.running import BENCH, bench, digests, evaluate, trials, wait_until
from wineeval.data.wine import load_wine
from wineeval.engine import schedule
from wineeval.engine.jobs import pack
from wineeval.models.ann import adapter

WAITING = "--models forest,gnb,w=trouble:Waits --balance none,over,prior --jobs 1"


@pytest.fixture(autouse=True)
def _trouble():
    shutil.copy(Path(__file__).with_name("trouble.py"), "trouble.py")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def noted_pids():
    return [int(path.stem) for path in Path().glob("*.pid")]


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_kind_of_trouble_costs_one_row(jobs):
    kinds = ["Raises", "Hangs", "Killed", "Exits", "Greedy", "AnswersNan", "CountsThreads"]
    models = ",".join(f"{kind}=trouble:{kind}" for kind in kinds)
    done = bench(
        f"run --models {models},gnb --balance none,prior --timeout 2 --jobs {jobs} --out a"
    )

    assert done.returncode == 3
    assert "Traceback" not in done.stderr
    assert "a model that prints" not in done.stdout + done.stderr
    run = wineeval.load_run("a")
    found = trials(run)
    expected = {
        "Raises": ("failed", "RuntimeError: no luck today"),
        "Hangs": ("timeout", "2 s"),
        "Killed": ("failed", "signal 9"),
        "Exits": ("failed", "SystemExit"),
        "Greedy": ("failed", "MemoryError"),
        "AnswersNan": ("failed", "NaN"),
        "CountsThreads": ("ok", ""),
    }
    for name, (status, reason) in expected.items():
        for trial in (found[name], found[f"{name}/prior"]):
            assert (trial.status, reason in trial.note, bool(trial.scores)) == (
                status,
                True,
                trial.ok,
            )
    assert digests(run)["gnb"] == digests(evaluate("red", models="gnb"))["gnb"]
    assert "no luck" in Path("a/workers.log").read_text()
    assert noted_pids()
    wait_until(lambda: all(map(is_gone, noted_pids())), 10)


def test_when_a_stack_dies_its_trials_run_again_singly(monkeypatch):
    expected = digests(evaluate("red", models="ann2", epochs=2, balance="none,over"))
    member = adapter.AnnModel._member

    def dies_on_weights(self, task):
        if task.training.balance == "weights":
            signal.raise_signal(signal.SIGKILL)
        return member(self, task)

    monkeypatch.setattr(schedule, "pack", lambda setup, costs, _: pack(setup, costs, True))
    monkeypatch.setattr(adapter.AnnModel, "_member", dies_on_weights)
    run = evaluate("red", models="ann2", epochs=2, balance="none,weights,over")
    assert digests(run) == expected | {"ann2/weights": ""}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_cut_short_leaves_no_worker_and_resumes_to_the_same_predictions(how):
    command = [*BENCH, "run", *WAITING.split(), "--out", "a"]
    command += ["--set", "forest.n_estimators=5"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: noted_pids() and list(Path("a/unfinished").glob("*.parquet")))
    busy = bench("run --resume a --models w=trouble:Waits")
    assert (busy.returncode, "another run is working" in busy.stderr) == (2, True)
    process.send_signal(how)
    said = process.communicate()[1]

    assert how == signal.SIGKILL or (process.returncode, "--resume a" in said) == (130, True)
    wait_until(lambda: all(map(is_gone, noted_pids())), 10)
    assert "unfinished" in bench("report a").stderr
    Path("go").touch()
    resumed = bench("run --resume a --models w=trouble:Waits")
    assert (resumed.returncode, "reusing" in resumed.stderr) == (0, True), resumed.stderr
    subprocess.run([*command, "--out", "b"], check=True, capture_output=True)
    assert wineeval.load_run("a").predictions().equals(wineeval.load_run("b").predictions())


def test_a_full_disk_keeps_what_was_finished_and_changed_data_is_refused(cli, monkeypatch):
    table = load_wine("red")
    table.to_csv("t.csv", index=False)
    save, calls = pq.write_table, []

    def fills_up(*arguments, **arrays):
        calls.append(1)
        if len(calls) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(pq, "write_table", fills_up)
        result = cli("run t.csv --models tree,gnb --balance none,over --out a")
    assert result.code == 2
    assert (
        "No space left on device\n2 finished trials kept; go on with: run --resume a" in result.err
    )
    assert "--resume a" in cli("run t.csv --out a").err

    table.assign(pH=table["pH"] + 0.01).to_csv("changed.csv", index=False)
    assert "the data differ" in cli("run changed.csv --resume a").err
    assert "cannot change --seed" in cli("run --resume a --seed 1").err
    next(Path("a/unfinished").glob("*.parquet")).write_bytes(b"cut short")
    Path("t.csv").rename("moved.csv")
    assert "reusing 1 trial" in cli("run moved.csv --resume a").err
    whole = evaluate("moved.csv", models="tree,gnb", balance="none,over")
    assert digests(wineeval.load_run("a")) == digests(whole)


def test_two_runs_at_once_get_folders_of_their_own():
    command = [*BENCH, "--models", "gnb", "--balance", "none", "--quiet"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list(Path("results/runs").glob("*/run.json"))) == 2


def test_extending_fits_only_what_is_new(cli):
    first = evaluate("red", models="tree", out="a")
    stored = Path("a/run.json").read_bytes()
    result = cli(
        "run --extend a --models deep=tree --set deep.max_depth=3 --balance prior",
        "--metrics",
        "mcc",
        "--out",
        "b",
    )

    extended = wineeval.load_run("b")
    whole = evaluate(
        "red",
        models="tree,deep=tree",
        set={"deep.max_depth": 3},
        balance="none,prior",
        metrics="mcc",
    )
    assert (result.code, digests(extended)) == (0, digests(whole))
    assert (
        trials(extended)["tree"].fits
        == trials(extended)["tree/prior"].fits
        == trials(first)["tree"].fits
    )
    assert extended.leaderboard()["mcc"].equals(whole.leaderboard()["mcc"])
    assert Path("a/run.json").read_bytes() == stored
    assert "other settings" in cli("run --extend a --set tree.max_depth=3").err
    assert "the folds differ" in cli("run --extend a --folds 3").err
