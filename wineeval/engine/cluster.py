"""The same jobs on Dask. Each Dask thread drives a worker process, so timeouts stay real."""

import multiprocessing
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker

from wineeval.engine.fitting import Work
from wineeval.engine.pool import POLL_SECONDS, LocalPool, pickled
from wineeval.engine.worker import Ended, Job
from wineeval.errors import InputError, one_line

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60


class ClusterPool:
    is_local = False

    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {one_line(error)}") from None
        self._address, self._name = address, f"wineeval-{uuid4().hex}"
        self._futures: dict[int, Any] = {}
        try:
            self._require_workers()
            self._client.register_plugin(_Host(), name=self._name)
        except Exception as error:
            self._client.close()
            raise InputError(f"the cluster cannot run the trials: {one_line(error)}") from None
        self.slots = sum(self._client.nthreads().values())
        self._idle_polls = 0
        self._any_done = threading.Event()

    def load(self, work: Work) -> None:
        self._client.register_plugin(
            _Parcel(pickled(replace(work, log=None))), name=f"{self._name}-work"
        )

    def submit(self, slot: int, job: Job, seconds: float) -> None:
        # Equal submits would merge without pure=False.
        self._futures[slot] = self._client.submit(_work, self._name, job, seconds, pure=False)
        self._futures[slot].add_done_callback(lambda _: self._any_done.set())

    def poll(self) -> list[tuple[int, Any]]:
        self._any_done.wait(POLL_SECONDS)  # Dask's own `wait` needs a default client
        self._any_done.clear()
        found = []
        try:
            for slot in [slot for slot, future in self._futures.items() if future.done()]:
                found += [(slot, message) for message in self._messages(self._futures.pop(slot))]
            self._idle_polls = 0 if found else self._idle_polls + 1
            if self._idle_polls % 25 == 24:
                self._require_workers()
        except Exception as error:
            raise InputError(f"lost the cluster at {self._address}: {one_line(error)}") from None
        return found

    def cancel(self, slot: int) -> None:
        """Dask leaves a started task running; it ends by its own timeout, or at `close`."""
        self._futures.pop(slot).cancel()

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)
                self._client.unregister_worker_plugin(f"{self._name}-work")
        self._client.close()

    def _messages(self, future: Any) -> list[Any]:
        if future.status == "error":
            return [Ended("failed", one_line(future.exception()))]
        return future.result()

    def _require_workers(self) -> None:
        self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)


class _Parcel(WorkerPlugin):
    """Carries the work to every Dask worker once, also to those that join later."""

    def __init__(self, work: bytes) -> None:
        self.work = work


class _Host(WorkerPlugin):
    """Holds a Dask worker's processes."""

    def __init__(self) -> None:
        self.pools: dict[int, LocalPool] = {}

    def setup(self, worker: Any) -> None:
        multiprocessing.current_process().daemon = False  # a daemon may not have children

    def teardown(self, worker: Any) -> None:
        for pool in list(self.pools.values()):
            pool.close()


def _work(name: str, job: Job, seconds: float) -> list[Any]:
    plugins = get_worker().plugins
    host: Any = plugins[name]
    parcel: Any = plugins[f"{name}-work"]
    pool = host.pools.setdefault(threading.get_ident(), LocalPool(1))
    pool.load(parcel.work)
    pool.submit(0, job, seconds)
    messages: list[Any] = []
    while name in plugins and not (messages and isinstance(messages[-1], Ended)):
        messages += [message for _, message in pool.poll()]
    return messages
