"""Blocks as one HTML page that needs no other file."""

from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader

from wineeval.report.blocks import Block, Plot
lazy from wineeval.report.drawing import drawn


def as_page(title: str, blocks: list[Block]) -> str:
    return _templates().get_template("page.html").render(title=title, blocks=blocks)


def as_fragment(blocks: list[Block]) -> str:
    """For a notebook, which has styles of its own."""
    return _templates().get_template("blocks.html").render(blocks=blocks)


@cache
def _templates() -> Environment:
    loader = PackageLoader("wineeval.report")
    templates = Environment(
        loader=loader, autoescape=True, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "image": _image}
    return templates


def _image(plot: Plot) -> str:
    return "data:image/svg+xml;base64," + b64encode(drawn(plot, "svg")).decode()
