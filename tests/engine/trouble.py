"""Models that go wrong. Tests copy this file to their working directory."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from sklearn.dummy import DummyClassifier
from threadpoolctl import threadpool_info

HOME = Path(__file__).parent


class Raises(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        if len(y) == 1280:  # one fold only
            raise RuntimeError("no luck\ntoday")
        return super().fit(x, y)


class Hangs(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        (HOME / f"{child.pid}.pid").touch()
        sum(range(10**15))  # never lets go of the interpreter


class Killed(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        os.kill(os.getpid(), signal.SIGKILL)


class Exits(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        sys.exit(0)


class Greedy(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        bytearray(2**50)


class AnswersNan(DummyClassifier):
    def predict_proba(self, x):
        return super().predict_proba(x) * float("nan")


class Waits(DummyClassifier):
    """Until the file `go` exists."""

    def fit(self, x, y, sample_weight=None):
        (HOME / f"{os.getpid()}.pid").touch()
        while not (HOME / "go").exists():
            time.sleep(0.05)
        return super().fit(x, y)


class CountsThreads(DummyClassifier):
    def fit(self, x, y, sample_weight=None):
        print("a model that prints")
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        return super().fit(x, y)
