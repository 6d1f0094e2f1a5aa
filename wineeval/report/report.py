"""A command's result, in whichever format is asked for."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from wineeval.errors import require_known
from wineeval.experiment import FORMATS
from wineeval.report.blocks import Block, Notes, Plot, flattened
from wineeval.report.data import as_csv, as_json
from wineeval.report.text import as_latex, as_markdown, as_terminal, markdown
from wineeval.store.files import replacing
lazy from wineeval.report.drawing import drawn
lazy from wineeval.report.page import as_fragment, as_page


@dataclass(frozen=True, repr=False)
class Report:
    """`tables` hold its figures at full precision; CSV gives the first, and JSON all.

    `failed` says that a trial failed or timed out. A `titled` report's markdown is a whole
    document, and not a part to paste into one.
    """

    title: str
    blocks: list[Block]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    failed: bool = False
    titled: bool = False

    @property
    def notes(self) -> list[str]:
        blocks = flattened(self.blocks)
        return [line for block in blocks if isinstance(block, Notes) for line in block.lines]

    def render(self, format: str = "table", plots: str | None = None) -> str:
        """As table, markdown, csv, json, latex or html. Markdown links to the folder `plots`."""
        require_known("format", [format], FORMATS)
        if format == "html":
            return as_page(self.title, self.blocks)
        if format == "markdown":
            return f"# {markdown(self.title)}\n\n" * self.titled + as_markdown(self.blocks, plots)
        if format == "csv":
            return as_csv(next(iter(self.tables.values())))
        if format == "json":
            return as_json(self.tables)
        return (as_latex if format == "latex" else as_terminal)(self.blocks)

    def save_plots(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each plot as a PNG file, and return their paths."""
        paths = []
        for plot in (block for block in flattened(self.blocks) if isinstance(block, Plot)):
            paths.append(Path(folder, f"{plot.name}.png"))
            with replacing(paths[-1], durable=False) as draft:
                draft.write_bytes(drawn(plot, "png"))
        return paths

    def __repr__(self) -> str:
        return "\n".join([self.render(), *self.notes])

    def _repr_html_(self) -> str:
        return as_fragment(self.blocks)
