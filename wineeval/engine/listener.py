"""How work tells of itself. This one is silent."""

from collections.abc import Iterator
from contextlib import contextmanager

from wineeval.models.model import Progress


class Listener:
    def say(self, line: str) -> None:
        pass

    @contextmanager
    def working(self, title: str) -> Iterator[Progress]:
        """Gives a function to call with the share that is done."""
        yield lambda share: None
