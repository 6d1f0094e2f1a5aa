"""The program's entry: errors become one line and an exit code."""

import gc
import io
import os
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from wineeval import process
from wineeval.cli.arguments import parse
from wineeval.errors import InputError
lazy from wineeval.cli import commands

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Lossy(io.FileIO):
    """Drops what it cannot write. A buffer would keep it, and fail again wherever it is flushed,
    as before a fork."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def main() -> NoReturn:
    os.environ.update(process.ONE_THREAD)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own keeps what is freed
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    gc.set_threshold(100_000)  # by default the collector takes an eighth of the imports' time
    notes = _Lossy(2, "w", closefd=False) if sys.stderr else _Lossy(os.devnull, "w")
    sys.stderr = io.TextIOWrapper(notes, errors="backslashreplace", write_through=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    code = execute(sys.argv[1:], process_is_fresh=True)
    # Everything is written, and unloading scikit-learn and numba would add half a second.
    os._exit(code)


def execute(argv: Sequence[str], process_is_fresh: bool = False) -> int:
    started = time.monotonic()  # before the imports, which a time limit must allow for
    try:
        options = parse(argv)
        process.command = options["command"] if process_is_fresh else None
        code = commands.dispatch(options, started)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt as error:
        return _stop("interrupted", error, INTERRUPTED)
    except BrokenPipeError:
        return PIPE_CLOSED
    except (InputError, OSError) as error:
        return _stop(f"error: {error}", error, BAD_INPUT)
    except MemoryError as error:
        return _stop("error: out of memory; use fewer rows or columns", error, BAD_INPUT)


def _stop(message: str, error: BaseException, code: int) -> int:
    for line in [message, *getattr(error, "__notes__", ())]:
        print(" ".join(line.splitlines()), file=sys.stderr)
    return code
