"""Worker processes on this machine. One that hangs or dies is replaced, and costs only its job."""

import math
import multiprocessing
import os
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Protocol

import cloudpickle
import psutil
from loky.backend import get_context

from wineeval import process
from wineeval.engine.fitting import Work
from wineeval.engine.memory import give_back
from wineeval.engine.worker import Ended, Job, Started, serve
from wineeval.errors import InputError, one_line

POLL_SECONDS = 0.2


class Pool(Protocol):
    """Each job's messages end with an `Ended`, after which its slot is free."""

    slots: int
    is_local: bool

    def load(self, work: Work) -> None:
        """What the coming jobs are about."""

    def submit(self, slot: int, job: Job, seconds: float) -> None: ...

    def poll(self) -> list[tuple[int, Any]]: ...

    def cancel(self, slot: int) -> None: ...

    def close(self) -> None: ...


def can_fork(work: Work) -> bool:
    """Forking saves every worker its imports and shares the arrays, but copies the locks and thread
    pools of whatever has run. The command line has started none; in other programs only the
    built-in models, which use one thread, are known to be safe. Python's default, forkserver, would
    run the caller's script again."""
    is_safe = bool(process.command) or not any(s.model.outside for s in work.setup.specs.values())
    return sys.platform == "linux" and work.device == "cpu" and is_safe


def pickled(work: Work | bytes) -> bytes:
    try:
        return work if isinstance(work, bytes) else cloudpickle.dumps(work)
    except Exception as error:
        raise InputError(
            f"a model or metric cannot be sent to workers: {one_line(error)}"
        ) from None


class LocalPool:
    """Forks its workers where that is safe, and otherwise starts them afresh."""

    is_local = True

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._workers: dict[int, _Worker] = {}
        # OpenMP hangs in the fork of a thread that has used it, so an unused thread forks. On
        # Linux the workers die with that thread.
        self._starter = ThreadPoolExecutor(1)

    def load(self, work: Work | bytes) -> None:
        give_back()  # or each fork would hold a copy
        self._work = work
        self._forks = isinstance(work, Work) and can_fork(work)

    def submit(self, slot: int, job: Job, seconds: float) -> None:
        worker = self._workers.get(slot)
        if worker and (worker.is_forked > self._forks or not worker.process.is_alive()):
            self.cancel(slot)
        if slot not in self._workers:
            inherited = self._work if self._forks else None
            self._workers[slot] = self._starter.submit(_Worker, inherited).result()
        self._workers[slot].start(self._work, job, seconds)

    def poll(self) -> list[tuple[int, Any]]:
        busy = {slot: worker for slot, worker in self._workers.items() if worker.busy}
        wait([worker.pipe for worker in busy.values()], POLL_SECONDS)
        return [(slot, message) for slot, worker in busy.items() for message in worker.messages()]

    def cancel(self, slot: int) -> None:
        self._workers.pop(slot).kill()

    def close(self) -> None:
        for slot in list(self._workers):
            self.cancel(slot)
        self._starter.shutdown()


class _Worker:
    def __init__(self, inherited: Work | bytes | None) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self._work, self.is_forked = inherited, inherited is not None
        arguments = (theirs, inherited, os.getpid())
        if not self.is_forked:
            # Unlike multiprocessing's spawn, loky does not run the caller's script again.
            self.process = get_context("loky").Process(
                target=serve, args=arguments, env=dict(process.ONE_THREAD)
            )
        else:
            self.process = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
        with warnings.catch_warnings():
            # Python cannot know what `can_fork` does: that the child uses no other thread's lock.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            self.process.start()
        theirs.close()
        self.busy = False

    def start(self, work: Work | bytes, job: Job, seconds: float) -> None:
        self.busy, self._seconds, self._deadline = True, seconds, math.inf
        with suppress(OSError):  # `messages` reports a worker that has died
            self.pipe.send((b"" if work is self._work else pickled(work), cloudpickle.dumps(job)))
        self._work = work

    def messages(self) -> list[Any]:
        found, alive = [], self.process.is_alive()
        try:
            while self.busy and self.pipe.poll():
                message = cloudpickle.loads(self.pipe.recv_bytes())
                if isinstance(message, Started):
                    self._deadline = time.monotonic() + self._seconds
                else:
                    found.append(message)
                    self.busy = not isinstance(message, Ended)
        except EOFError, OSError:
            self.process.join(1)
            alive = False
        if self.busy and not (alive and time.monotonic() < self._deadline):
            self.kill()
            self.busy = False
            found.append(
                Ended("timeout") if alive else Ended("failed", _death(self.process.exitcode))
            )
        return found

    def kill(self) -> None:
        if self.pipe.closed:
            return
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        if self.process.is_alive():  # there may be no process groups, or it has none yet
            psutil.Process(self.process.pid).kill()
        self.process.join()
        self.pipe.close()


def _death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"its process exited with code {code}"
    hint = ", as happens when memory runs out" if code == -9 else ""
    return f"its process was ended by signal {-code} ({signal.strsignal(-code)}){hint}"
