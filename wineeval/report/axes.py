"""What several plots share."""

import re
from typing import Any

lazy import matplotlib

from wineeval.report.text import printable

BLUE, GREY, RED = "#1f77b4", "#a8b0b8", "#d62728"


def label(text: object, longest: int = 32) -> str:
    shown = printable(str(text))
    return shown if len(shown) <= longest else shown[: longest - 3] + "..."


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]


def colour(index: int) -> Any:
    """Twenty, the strong ones first."""
    return matplotlib.colormaps["tab20"](2 * index % 20 + index // 10 % 2)


def panels(figure: Any, count: int, across: int) -> list[Any]:
    across = min(count, across)
    return [figure.add_subplot(-(-count // across), across, index + 1) for index in range(count)]


def logarithmic(axes: Any, *sides: str) -> None:
    """With plain tick labels: matplotlib's own are mathematics, which these plots never parse."""
    for side in sides:
        axes.set(**{f"{side}scale": "log"})
        axis = getattr(axes, f"{side}axis")
        low, high = axis.get_view_interval()
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(
            lambda value, _, narrow=high < 30 * low: (
                f"{value:,.10g}" if narrow and f"{value:e}"[0] in "25" else ""
            )
        )


def bars(axes: Any, names: list[str], values: Any, **style: Any) -> None:
    """Horizontal, with the first on top."""
    axes.barh(range(len(names)), values, **style)
    axes.set_yticks(range(len(names)), [label(name, 60) for name in names])
    axes.invert_yaxis()
