"""The little that differs between the CPU and a CUDA card."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch import Tensor

from wineeval.errors import InputError
from wineeval.models.ann.stack import Stack

Step = Callable[[Tensor, Tensor, Tensor, Tensor], None]

_STEPS_BEFORE_CAPTURE = 3


def cuda_available() -> bool:
    return torch.cuda.is_available()


def find_device(name: str) -> torch.device:
    """The device of that name; InputError if this machine lacks it."""
    kind, _, number = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise InputError(f"device must be 'cpu' or 'cuda', not {name!r}")
    if kind == "cuda" and not (cuda_available() and int(number or 0) < torch.cuda.device_count()):
        raise InputError(f"device {name!r} was asked for, but torch finds no such CUDA card")
    return torch.device(name)


def clock(device: torch.device) -> float:
    """The time once the device has finished its work."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Kernels this small are slower on several threads, and may round differently."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def training_mode(device: torch.device) -> Iterator[None]:
    """One thread, no autograd, and no denormals, which Adam's averages for dead units become."""
    was_flushing = sys.float_info.min / 2 == 0
    on_device = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(), _one_thread(), on_device:
            yield
    finally:
        torch.set_flush_denormal(was_flushing)


def fastest_step(stack: Stack, example: Sequence[Tensor]) -> Step:
    """`stack.step`, as a graph where the device has graphs. `example` is one step's arguments."""
    return ReplayedStep(stack, example, capture_graph) if example[0].is_cuda else stack.step


class ReplayedStep:
    """`Stack.step` recorded once on fixed tensors, which each call fills and reads."""

    def __init__(
        self,
        stack: Stack,
        example: Sequence[Tensor],
        capture: Callable[[Callable[[], None]], Callable[[], None]],
    ) -> None:
        self._stack = stack  # a graph holds addresses, and does not keep their tensors alive
        self._arguments = arguments = [tensor.clone() for tensor in example]
        before = [tensor.clone() for tensor in stack.changing_tensors()]
        self._replay = capture(lambda: stack.step(*arguments))
        # Capturing runs real steps first, and they must not count as training.
        for tensor, saved in zip(stack.changing_tensors(), before, strict=True):
            tensor.copy_(saved)

    def __call__(self, rows: Tensor, target: Tensor, slope: Tensor, prediction: Tensor) -> None:
        *inputs, output = self._arguments
        for fixed, given in zip(inputs, (rows, target, slope), strict=True):
            fixed.copy_(given)
        self._replay()
        prediction.copy_(output)


def capture_graph(work: Callable[[], None]) -> Callable[[], None]:
    """Record `work` as a CUDA graph, after the side-stream warm-up that capture requires."""
    stream = _capture_stream(torch.cuda.current_device())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_STEPS_BEFORE_CAPTURE):
            work()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    # The first capture makes tensors that every later one updates, so not inference tensors.
    with (
        torch.inference_mode(False),
        torch.cuda.graph(graph, stream=stream),
        torch.inference_mode(),
    ):
        work()
    return graph.replay


@cache
def _capture_stream(card: int) -> torch.cuda.Stream:
    """One for all captures, because cuBLAS keeps a workspace for each stream it has seen."""
    return torch.cuda.Stream(card)  # type: ignore[no-untyped-call]
