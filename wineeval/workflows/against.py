"""Timing the code at a git commit and today's, turn by turn. The working tree is only read."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wineeval.analysis.slowdown import SIDE_BY_SIDE_LIMIT, Slowdown, judge_turns
from wineeval.data.wine import WINE
from wineeval.engine.listener import Listener
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.threads import ONE_THREAD

SAMPLES = 20


def find_commit(reference: str) -> str:
    _git("rev-parse", "--show-toplevel")
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    except InputError:
        hint = "a shallow clone may need to fetch it"
        raise InputError(f"--against: git knows no commit {reference!r}; {hint}") from None


def time_against(
    commit: str,
    experiment: Experiment,
    keys: list[TrialId],
    limit: float | None,
    listener: Listener,
) -> tuple[dict[str, Slowdown], list[str]]:
    """Each key's slowdown by its label, and notes on those that could not be compared."""
    root, limit = Path(_git("rev-parse", "--show-toplevel")), limit or SIDE_BY_SIDE_LIMIT
    files = {name: getattr(experiment, name) for name in ("data", "test")}
    absolute = {
        k: str(Path(v).expanduser().resolve()) for k, v in files.items() if v and v not in WINE
    }
    request = asdict(replace(experiment, **absolute))  # type: ignore[arg-type]
    slowdowns, notes = {}, []
    with ExitStack() as stack, listener.working(f"timing against {commit[:12]}") as progress:
        old_root = stack.enter_context(_checkout(commit, root))
        old, new = (stack.enter_context(_stopwatch(tree, root)) for tree in (old_root, root))
        for index, key in enumerate(keys):
            for side in (old, new):
                side.send({"experiment": request, "key": key.parts})
            before, after = old.receive(), new.receive()
            if error := before.get("error") or after.get("error"):
                notes.append(f"{key.model} was not timed: {error}")
                continue
            if before["file"] and before["file"] == after["file"]:
                notes.append(
                    f"{key.model} is not code from this repository: both sides ran one file."
                )
            ratios = _alternate(old, new)
            if judge_turns(ratios, limit).ratio > limit:  # a burst of other work can do that
                ratios += _alternate(old, new)
            slowdowns[key.model] = judge_turns(ratios, limit)
            progress((index + 1) / len(keys))
    if keys and not slowdowns:
        raise InputError(f"--against: nothing could be timed. {notes[0]}")
    return slowdowns, notes


class _Stopwatch:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def send(self, request: dict[str, Any]) -> None:
        try:
            print(json.dumps(request), file=self._requests, flush=True)
        except OSError:
            return  # `receive` reports it

    def receive(self) -> dict[str, Any]:
        return json.loads(self._replies.readline() or '{"error": "its process ended"}')

    def sample(self) -> float:
        self.send({})
        reply = self.receive()
        if "error" in reply:
            raise InputError(f"--against: a timed fit failed: {reply['error']}")
        return reply["seconds"]


def _alternate(old: _Stopwatch, new: _Stopwatch) -> list[float]:
    """The new time over the old, in each turn."""
    ratios = []
    for turn in range(SAMPLES):
        times = {side: side.sample() for side in ((old, new) if turn % 2 else (new, old))}
        ratios.append(times[new] / times[old])
    return ratios


@contextmanager
def _checkout(commit: str, root: Path) -> Iterator[Path]:
    """The commit's files in a temporary folder, by way of an index of their own."""
    with TemporaryDirectory(prefix="wineeval-") as folder:
        tree, own_index = Path(folder, "tree"), {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        _git("-C", str(root), "read-tree", commit, **own_index)
        _git("-C", str(root), "checkout-index", "--all", f"--prefix={tree}/", **own_index)
        yield tree


@contextmanager
def _stopwatch(tree: Path, root: Path) -> Iterator[_Stopwatch]:
    """A process that imports from `tree` whatever this one imports from the repository."""
    places = [Path.cwd(), *(Path(entry).resolve() for entry in sys.path), root, root / "src"]
    paths = [tree / place.relative_to(root) for place in places if place.is_relative_to(root)]
    paths[0].mkdir(parents=True, exist_ok=True)
    search = [*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"PYTHONPATH": os.pathsep.join(search), "PYTHONHASHSEED": "0"}
    with subprocess.Popen(
        [sys.executable, "-B", "-m", "wineeval.engine.stopwatch"],
        cwd=paths[0],
        env=os.environ | ONE_THREAD | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            yield _Stopwatch(process)
        finally:
            process.kill()
            process.communicate()


def _git(*arguments: str, **environment: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], capture_output=True, text=True, env=os.environ | environment
        )
    except OSError:
        raise InputError("--against needs git, which is not installed") from None
    if done.returncode:
        raise InputError(f"--against: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout.strip()
