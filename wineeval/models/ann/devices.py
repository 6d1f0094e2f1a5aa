"""What torch needs on the CPU and on a CUDA card."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch import Tensor

from wineeval.errors import InputError

_CALLS_BEFORE_CAPTURE = 3


def require_card(name: str, install: str) -> None:
    """`install` is the command that installs a package."""
    if not torch.version.cuda:
        how = f"on Linux, replace it with: {install} --force-reinstall torch"
        raise InputError(f"this build of torch cannot use a CUDA card ({name}); {how}")
    if not torch.cuda.is_available() or int(name[5:] or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name!r} was asked for, but torch finds no such CUDA card")


@contextmanager
def training_mode(device: str) -> Iterator[None]:
    """One thread, so that rounding is repeatable, and no denormals, which are slow.

    Running out of the device's memory raises MemoryError.
    """
    threads, was_flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.enable_grad(), nullcontext() if device == "cpu" else torch.cuda.device(device):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from None
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(was_flushing)


def captured(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`work` as a CUDA graph, after the calls on a side stream that capture requires."""
    stream = _capture_stream(torch.cuda.current_device())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_CALLS_BEFORE_CAPTURE):
            work()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


@cache
def _capture_stream(card: int) -> torch.cuda.Stream:
    """One for all captures, because cuBLAS keeps a workspace for each stream it has seen."""
    return torch.cuda.Stream(card)  # type: ignore[no-untyped-call]
