"""The inside of a worker process: one thread, one job at a time, and no life after its parent."""

import ctypes
import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import psutil
from threadpoolctl import ThreadpoolController

from wineeval.engine.fitting import Context, Emit, Work
from wineeval.engine.memory import give_back
from wineeval.errors import one_line
from wineeval.models.model import Skipped
from wineeval.process import ONE_THREAD

_PR_SET_PDEATHSIG = 1


class Job(Protocol):
    def warm_up(self, context: Context) -> None:
        """Start-up, which no timeout counts."""

    def run(self, context: Context, emit: Emit) -> None: ...


@dataclass(frozen=True)
class Started:
    pass


@dataclass(frozen=True)
class Ended:
    status: str = "ok"
    reason: str = ""


def serve(pipe: Connection, work: Work | None, parent: int) -> None:
    """A forked process inherits its first `work`. Any other comes pickled, with its first job."""
    gc.freeze()  # or the first fit would pay for going through all that a fork inherits
    _detach(parent)
    _print_to(work.log if work else None)
    context, modules, parcel = work and Context(work), 0, b""

    def emit(message: Any) -> None:
        pipe.send_bytes(cloudpickle.dumps(message))

    while True:
        try:
            new_work, message = pipe.recv()
        except EOFError, OSError:
            return
        try:
            if new_work:
                context, parcel = None, new_work
            if context is None:
                context, parcel = Context(cloudpickle.loads(parcel)), b""
                _print_to(context.work.log)
            job = cloudpickle.loads(message)
            job.warm_up(context)
            if modules != len(sys.modules):
                _limit_threads()
                modules = len(sys.modules)
            emit(Started())
            job.run(context, emit)
            ended = Ended()
        except Skipped as reason:
            ended = Ended("skipped", str(reason))
        except BaseException as error:  # a model may call sys.exit
            with suppress(OSError):
                traceback.print_exc()
            ended = Ended("failed", one_line(error))
        emit(ended)
        give_back(context.setup.data if context else None)


def _limit_threads() -> None:
    # In a fork, any limit starts OpenBLAS's threads anew, and they spin through the first fit.
    pools = ThreadpoolController()
    wide = [pool["filepath"] for pool in pools.info() if pool["num_threads"] != 1]
    pools.select(filepath=wide).limit(limits=1)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


def _detach(parent: int) -> None:
    os.environ.update(ONE_THREAD)
    if hasattr(os, "setsid"):
        os.setsid()  # Ctrl-C is for the parent to handle, and a kill reaches the model's children
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, a worker goes before its parent
            Path("/proc/self/oom_score_adj").write_text("1000")
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _print_to(log: Path | None) -> None:
    """Standard output holds the table alone, whatever a model prints."""
    sys.stdout = sys.stderr = Path(log or os.devnull).open("a", buffering=1, errors="replace")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)


def _exit_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)
