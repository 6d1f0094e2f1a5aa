"""Giving freed memory back, which glibc would keep for later."""

import ctypes
import sys


def give_back() -> None:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
