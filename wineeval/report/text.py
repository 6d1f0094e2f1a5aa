"""Blocks as terminal text, markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable
from urllib.parse import quote

from tabulate import tabulate

from wineeval.report.blocks import Block, Heading, Lead, Notes, Paragraph, Plot, Table, flattened

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# An underscore inside a word starts no emphasis, and stays readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<|~&$#]|(?<![^\W_])_|_(?![^\W_])|^>|^[+-](?= |$)")
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def as_terminal(blocks: list[Block]) -> str:
    parts = []
    for block in flattened(blocks):
        match block:
            case Table():
                parts.append(_grid(block, "simple", printable, "{}"))
            case Heading(text) | Paragraph(text):
                parts.append(printable(text))
            case Lead(text, lines):
                parts.append("\n".join(map(printable, [text, *lines])))
    return "\n\n".join(parts) + "\n"


def as_markdown(blocks: list[Block], plots: str | None = None) -> str:
    """`plots` is the link to the folder that holds the saved plots."""
    parts = []
    for block in flattened(blocks):
        match block:
            case Table():
                parts.append(_grid(block, "pipe", markdown, "**{}**"))
            case Heading(text):
                parts.append(f"## {markdown(text)}")
            case Paragraph(text):
                parts.append(markdown(text))
            case Lead(text, lines):
                parts += [f"**{markdown(text)}**", *[_bullets(lines)] * bool(lines)]
            case Notes(lines) if lines:
                parts.append(_bullets(lines))
            case Plot(name, caption) if plots is not None:
                parts.append(f"![{markdown(caption)}]({quote(f'{plots}/{name}.png')})")
    return "\n\n".join(parts) + "\n"


def as_latex(blocks: list[Block]) -> str:
    parts = [r"% Needs \usepackage{booktabs}"]
    for block in flattened(blocks):
        match block:
            case Table():
                parts.append(_booktabs(block))
            case Heading(text):
                parts.append(rf"\noindent\textbf{{{latex(text)}}}")
            case Paragraph(text):
                parts.append(latex(text))
            case Lead(text, lines):
                parts.append(rf"\noindent\textbf{{{latex(text)}}} {latex(' '.join(lines))}")
            case Notes(lines) if lines:
                parts.append(rf"{{\footnotesize\noindent {latex(' '.join(lines))}\par}}")
    return "\n\n".join(parts) + "\n"


def markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)  # or it would start a numbered list


def latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in printable(text)).replace("--", "-{}-")


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {markdown(line)}" for line in lines)


def _texts(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(cell.text)) if cell.bold else escape(cell.text) for cell in row]
        for row in table.rows
    ]


def _grid(table: Table, style: str, escape: Callable[[str], str], bold: str) -> str:
    sides = ["right" if is_number else "left" for is_number in table.numeric]
    return tabulate(
        _texts(table, escape, bold),
        [escape(header) for header in table.headers],
        style,
        disable_numparse=True,
        colalign=sides if table.rows else None,
    )


def _booktabs(table: Table) -> str:
    sides = "".join("r" if is_number else "l" for is_number in table.numeric)
    header, *rows = (
        " & ".join(row) + r" \\"
        for row in [list(map(latex, table.headers)), *_texts(table, latex, r"\textbf{{{}}}")]
    )
    lines = [rf"\noindent\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
