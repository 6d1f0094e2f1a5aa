"""Notes and progress, on standard error."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

lazy from tqdm import tqdm

from wineeval.engine.listener import Listener
from wineeval.models.model import Progress
from wineeval.report.text import printable

_LOG_SECONDS = 10


class Console(Listener):
    def say(self, line: str) -> None:
        text = printable(line)
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns
            text = textwrap.fill(
                text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        with suppress(OSError, ValueError):  # a note that cannot be written must not end the run
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def working(self, title: str) -> Iterator[Progress]:
        """A bar on a terminal or in a notebook; in a log, a line now and then."""
        title = printable(title)
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            tqdm.monitor_interval = 0  # its thread would be copied into every forked worker
            layout = "{desc}: {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
            with tqdm(
                desc=title, total=1, bar_format=layout, smoothing=0, miniters=0, leave=False
            ) as bar:
                yield lambda share: bar.update(max(0, min(share, 1) - bar.n))
            return
        started = said = time.monotonic()

        def log(share: float) -> None:
            nonlocal said
            if time.monotonic() - said > _LOG_SECONDS and 0 < share < 1:
                said = time.monotonic()
                left = tqdm.format_interval((said - started) * (1 - share) / share)
                self.say(f"{title}: {share:.0%}, about {left} left")

        self.say(f"fitting: {title}")
        yield log
