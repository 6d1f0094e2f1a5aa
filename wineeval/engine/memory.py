"""Giving freed memory back, which glibc would keep for later."""

import ctypes
import sys

from wineeval.data.dataset import Dataset

# A smaller table leaves too little behind to be worth fetching the pages again.
_LEAST_CELLS = 100_000


def give_back(data: Dataset | None = None) -> None:
    """`data` is the table that the memory was used for, where the same work will follow."""
    if data and data.x.size < _LEAST_CELLS:
        return
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
