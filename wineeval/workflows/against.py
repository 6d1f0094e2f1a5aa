"""Running the code at a git commit on today's data: for its scores, and for its time."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wineeval.analysis.slowdown import SIDE_BY_SIDE_LIMIT, Slowdown, judge_turns
from wineeval.data.wine import WINE
from wineeval.engine.listener import Listener
from wineeval.errors import InputError
from wineeval.experiment import WHERE, Execution, Experiment
from wineeval.models.origins import is_installed
from wineeval.process import ONE_THREAD
from wineeval.protocol.trial_id import TrialId
from wineeval.store.folders import open_run
from wineeval.store.git import copy_commit, git, repository_root
from wineeval.store.record import Record

SAMPLES = 20
# The commit may hold an earlier wineeval, and each has this function.
_EVALUATE = "import json, sys, wineeval; wineeval.evaluate(**json.load(sys.stdin))"


def find_commit(reference: str) -> str:
    repository_root()
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    except InputError:
        hint = "a shallow clone may need to fetch it"
        raise InputError(f"--against: git knows no commit {reference!r}; {hint}") from None


@contextmanager
def checked_out(commit: str) -> Iterator[OldCode]:
    root = repository_root()
    with TemporaryDirectory(prefix="wineeval-") as name:
        folder = Path(name).resolve()
        copy_commit(root, commit, folder / "tree", folder / "index")
        yield OldCode(commit[:12], root, folder / "tree")


@dataclass(frozen=True)
class OldCode:
    """`tree` holds a commit's copy of the files in `root`."""

    name: str
    root: Path
    tree: Path

    def run(self, experiment: Experiment, execution: Execution, listener: Listener) -> Record:
        """On this machine: a cluster's workers would import their own copy of the code."""
        usual, out = asdict(Experiment()), self.tree.with_name("run")
        options = {k: v for k, v in _portable(experiment).items() if v != usual[k]}
        options |= {name: getattr(execution, name) for name in WHERE if name != "cluster"}
        request = json.dumps(options | {"out": str(out), "overwrite": True, "quiet": True})
        with (
            listener.working(f"the code at {self.name}"),
            self._python(self.tree, "-c", _EVALUATE, stderr=subprocess.PIPE) as process,
        ):
            said = process.communicate(request)[1].strip().rpartition("\n")[2]
        if process.returncode:
            why = said.removeprefix("wineeval.errors.InputError: ")
            raise InputError(f"--against: the code at {self.name} could not be run: {why}")
        return open_run(out)

    def timed(
        self, experiment: Experiment, keys: list[TrialId], limit: float | None, listener: Listener
    ) -> tuple[dict[str, Slowdown], list[str]]:
        """Each key's slowdown by its label, and notes. The two sides take turns."""
        slowdowns, notes, limit = {}, [], limit or SIDE_BY_SIDE_LIMIT
        with ExitStack() as stack, listener.working(f"timing against {self.name}") as progress:
            old, new = (
                _Stopwatch(
                    stack.enter_context(self._python(tree, "-m", "wineeval.engine.stopwatch"))
                )
                for tree in (self.tree, self.root)
            )
            for index, key in enumerate(keys):
                for side in (old, new):
                    side.send({"experiment": _portable(experiment), "key": key.parts})
                notes += self._require_both(key.model, old.receive(), new.receive())
                ratios = _alternate(old, new)
                if judge_turns(ratios, limit).ratio > limit:  # a burst of other work can do that
                    ratios += _alternate(old, new)
                slowdowns[key.model] = judge_turns(ratios, limit)
                progress((index + 1) / len(keys))
        return slowdowns, notes

    def _require_both(self, model: str, before: dict[str, Any], after: dict[str, Any]) -> list[str]:
        for side, reply in ((f"at {self.name}", before), ("as it is now", after)):
            if "error" in reply:
                raise InputError(f"--against: {model} could not be timed {side}: {reply['error']}")
        if not before["file"] or before["file"] != after["file"]:
            return []
        if (file := Path(before["file"]).resolve()).is_relative_to(self.root) and not is_installed(
            file
        ):
            raise InputError(
                f"--against: {model} could not be timed at {self.name}, where it was imported "
                f"from today's {file.relative_to(self.root)}"
            )
        return [f"{model} is not code from this repository: both sides ran one file."]

    @contextmanager
    def _python(
        self, tree: Path, *arguments: str, stderr: int = subprocess.DEVNULL
    ) -> Iterator[subprocess.Popen[str]]:
        """A process that imports from `tree` whatever this one imports from the repository."""
        root = self.root
        places = [Path.cwd(), *(Path(entry).resolve() for entry in sys.path), root, root / "src"]
        paths = [tree / place.relative_to(root) for place in places if place.is_relative_to(root)]
        paths[0].mkdir(parents=True, exist_ok=True)
        search = [*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]
        settings = {"PYTHONPATH": os.pathsep.join(search), "PYTHONHASHSEED": "0"}
        with subprocess.Popen(
            [sys.executable, "-B", *arguments],
            cwd=paths[0],
            env=os.environ | ONE_THREAD | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            errors="replace",
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    process.kill()
                    process.communicate()


def _portable(experiment: Experiment) -> dict[str, Any]:
    """With today's tables named so that any folder finds them."""
    files = {name: getattr(experiment, name) for name in ("data", "test")}
    absolute: dict[str, Any] = {
        k: str(Path(v).expanduser().resolve()) for k, v in files.items() if v and v not in WINE
    }
    return asdict(replace(experiment, **absolute))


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
