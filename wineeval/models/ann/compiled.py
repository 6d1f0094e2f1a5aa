"""The CPU's trainer: the kernel, compiled once and kept on disk."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getsource
from itertools import accumulate
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from wineeval.models.ann import kernel, network, spec, vectors
from wineeval.models.ann.batches import Round, Table
from wineeval.models.ann.kernel import ROWS_AT_ONCE, STATE, adam, backward, forward
from wineeval.models.ann.layout import Layout, round_up
from wineeval.models.ann.spec import Member
from wineeval.models.ann.vectors import FLUSH, LANES, at, flush_denormals

_CACHE_LINE_BYTES = 64
_VALIDATION_ROWS_AT_ONCE = 64


class CompiledTrainer:
    """Trains one member."""

    def __init__(self, member: Member, dtype: DTypeLike) -> None:
        self.layout = layout = Layout.of(member, LANES)
        self.table = Table([member], layout.widths[0], dtype)
        self._rates = member.rates
        self._steps_done = 0
        n_rows = max(round_up(layout.batch_size, ROWS_AT_ONCE), _VALIDATION_ROWS_AT_ONCE)
        self._layers = _locate_layers(layout, n_rows)
        n_values = self._layers[-1]["outputs"] + n_rows * layout.widths[-1]
        self._values = _aligned_zeros(2, n_values, dtype)  # [values or their slopes, value]
        self._memory = _aligned_zeros(kernel.NO_CLASS + 1, layout.n_state, dtype)  # [row, state]
        self._memory[STATE] = layout.initial_state(member.seed)
        self._memory[kernel.NO_CLASS, member.n_classes :] = -np.inf

    def run(self, rows: NDArray[np.int64], stops: NDArray[np.int64]) -> Round:
        table, layout, dtype = self.table, self.layout, self._memory.dtype
        states = np.empty((len(stops), layout.n_state), dtype)
        result = Round(np.empty((len(rows), 1, 2)), np.zeros((len(stops), 2)), states)
        load(dtype.name)(
            self._layers, layout.classifies, layout.n_parameters, self._memory, self._values,
            table.features, table.labels, table.weights, table.valid_rows[0],
            *self._rates, self._steps_done,
            rows, stops, *result,
        )  # fmt: skip
        self._steps_done += len(rows)
        return result


def _locate_layers(layout: Layout, n_rows: int) -> NDArray[Any]:
    layers = np.zeros(len(layout.sizes) - 1, kernel.LAYER)
    layers["n_in"], layers["n_out"] = layout.sizes[:-1], layout.sizes[1:]
    layers["in_width"], layers["width"] = layout.widths[:-1], layout.widths[1:]
    for kind, starts in layout.starts._asdict().items():
        layers[kind][: len(starts)] = starts
    _, *starts = accumulate(2 * n_rows * width for width in [0, *layout.widths[:-1]])
    layers["outputs"] = layers["normed"] = starts
    layers["normed"][:-2] += n_rows * layers["width"][:-2]
    layers["inputs"][1:] = layers["normed"][:-1]
    return layers


def _aligned_zeros(n_rows: int, width: int, dtype: DTypeLike) -> NDArray[Any]:
    size = n_rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(n_rows, width)


@cache
def load(dtype: str) -> Callable[..., None]:
    """The compiled steps, for numbers of that type. It starts no thread, so a fork may follow."""
    steps = _with_cache(_steps_function())
    signature = (
        numba.from_dtype(kernel.LAYER)[::1], numba.boolean, numba.int64,
        *[(real := numba.from_dtype(np.dtype(dtype)))[:, ::1]] * 3, real[::1], real[::1],
        numba.int64[::1], numba.float64, numba.float64, numba.int64,
        numba.int64[:, :, ::1], numba.int64[:, ::1],
        numba.float64[:, :, ::1], numba.float64[:, ::1], real[:, ::1],
    )  # fmt: skip
    if folder := steps.stats.cache_path:
        # numba writes its index and its code separately. The lock also spares a second compiling.
        with suppress(OSError), FileLock(Path(folder, "steps.lock")):  # a full disk stops no run
            steps.compile(signature)
    return steps.compile(signature)


def _with_cache(function: Callable[..., None]) -> Any:
    """numba tries NUMBA_CACHE_DIR, the package's folder and the home folder. We add a last one."""
    with suppress(RuntimeError):
        return numba.njit(function, cache=True)
    before = numba.config.CACHE_DIR
    try:
        numba.config.CACHE_DIR = str(_private_temporary_folder())
        return numba.njit(function, cache=True)
    except OSError, RuntimeError:
        return numba.njit(function)
    finally:
        numba.config.CACHE_DIR = before


def _private_temporary_folder() -> Path:
    """What is cached gets run, so no one else may be able to write there."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows has a folder for each user
    folder = Path(tempfile.gettempdir(), f"wineeval-{user or 0}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if user is not None and (found.st_uid != user or found.st_mode & 0o077):
        raise PermissionError(folder)
    return folder


def _steps_function() -> Callable[..., None]:
    # numba notices changes to this file and to a closure, but not to the code that it calls.
    sources = "".join(getsource(module) for module in (kernel, network, spec, vectors))
    version = f"{hashlib.sha256(sources.encode()).hexdigest()} {LANES}"

    def steps(
        layers: Any, classifies: bool, n_parameters: int, memory: Any, values: Any,
        features: Any, labels: Any, weights: Any, valid_rows: Any,
        learning_rate: float, weight_decay: float, steps_done: int,
        rows: Any, stops: Any, train_scores: Any, valid_scores: Any, states: Any,
    ) -> None:  # fmt: skip
        """`Trainer.run`. Constants are cast, or numba would compile a callee for each."""
        _ = version
        n_steps, batch_size = len(rows), rows.shape[2]
        n_state = memory.shape[1]
        kept = (
            at(memory, 0), at(memory, n_state), at(memory, 2 * n_state), at(memory, 3 * n_state),
            at(memory, 4 * n_state), at(memory, 5 * n_state), at(memory, 6 * n_state),
        )  # fmt: skip
        table = at(features, 0), at(labels, 0), at(weights, 0)
        activations, slopes = at(values, 0), at(values, values.shape[1])
        net = layers, classifies, kept, activations, slopes, table
        # Adam's averages for dead units sink into denormals, which would slow late epochs.
        flags = flush_denormals(FLUSH)
        stop = 0
        for step in range(n_steps):
            score = forward(*net, at(rows, step * batch_size), batch_size, np.bool_(True))
            train_scores[step, 0, 0], train_scores[step, 0, 1] = score
            backward(layers, kept, activations, slopes, batch_size)
            adam(kept, n_parameters, steps_done + step + 1, learning_rate, weight_decay)
            if stop < len(stops) and stops[stop, 0] == step:
                for first in range(0, len(valid_rows), _VALIDATION_ROWS_AT_ONCE):
                    count = min(_VALIDATION_ROWS_AT_ONCE, len(valid_rows) - first)
                    loss, accuracy = forward(*net, at(valid_rows, first), count, np.bool_(False))
                    valid_scores[stop, 0] += loss * count / len(valid_rows)
                    valid_scores[stop, 1] += accuracy * count / len(valid_rows)
                for place in range(n_state):
                    states[stop, place] = memory[STATE, place]
                stop += 1
        flush_denormals(flags)

    return steps
