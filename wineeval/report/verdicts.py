"""A comparison as a table fit for a pull request, and as JUnit XML."""

import math
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wineeval.analysis.verdicts import Comparison, Judgement
from wineeval.report.blocks import Block, Cell, Notes, Paragraph, Table, cell
from wineeval.report.report import Report
from wineeval.report.text import printable
from wineeval.wording import decimals, figure, listed

_ORDER = ("worse", "missing", "slower", "better", "new", "same")
_ALL_SHOWN_UP_TO = 20


def headline(comparison: Comparison) -> str:
    judgements = comparison.judgements
    counts = Counter(judgement.verdict for judgement in judgements)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _ORDER if counts[verdict])
    lost = {each.metric for each in judgements if each.fails and each.verdict != "slower"}
    lost |= {loss.metric for each in judgements for loss in each.losses if loss.counts}
    titles = [title for name, title in comparison.titles.items() if name in lost]
    if titles:
        return (
            f"Regression in {listed(titles)}{', and a slowdown' * bool(counts['slower'])}: {tally}."
        )
    if counts["slower"]:
        return f"Slowdown: {tally}."
    return f"No regression in {listed(comparison.titles.values())}: {tally}."


def verdict_report(comparison: Comparison, show_all: bool = False) -> Report:
    """A long table leaves out the trials that are the same and whose predictions are too."""
    ordered = sorted(comparison.judgements, key=lambda each: _ORDER.index(each.verdict))
    shown, notes = ordered, list(comparison.notes)
    if len(ordered) > _ALL_SHOWN_UP_TO and not show_all:
        shown = [each for each in ordered if each.verdict != "same" or not each.identical]
        if len(shown) < len(ordered):
            notes.append(f"{len(ordered) - len(shown)} unchanged trials are left out (--all).")
    blocks: list[Block] = [Paragraph(headline(comparison))]
    blocks += [Paragraph(" ".join(comparison.account))] if comparison.account else []
    if shown:
        headers = ["trial", "verdict", "metric", "base", "new", "change", "limit", "time", "note"]
        titles = comparison.titles if len(comparison.titles) > 1 else {}
        rows = [_row(each, titles) for each in shown]
        kept = [index for index in range(len(headers)) if any(row[index].text for row in rows)]
        blocks.append(Table([headers[i] for i in kept], [[row[i] for i in kept] for row in rows]))
    blocks += _accepted(comparison.accepted, comparison.titles) if comparison.accepted else []
    blocks += map(Paragraph, comparison.decisions)
    return Report(headline(comparison), [*blocks, Notes(notes)], {"verdicts": comparison.frame()})


def as_junit(comparison: Comparison) -> str:
    judgements = comparison.judgements
    counts = {
        "tests": str(len(judgements)),
        "failures": str(sum(each.fails for each in judgements)),
    }
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", counts, name="wineeval", errors="0", skipped="0")
    for each in judgements:
        case = SubElement(suite, "testcase", classname="wineeval", name=printable(each.trial))
        told = printable(explained(each, comparison.titles[each.metric]))
        if each.fails:
            SubElement(case, "failure", type=each.verdict, message=told).text = told
        else:
            SubElement(case, "system-out").text = told
    if said := [*comparison.account, *comparison.decisions]:
        SubElement(suite, "system-out").text = printable(" ".join(said))
    indent(suites)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(suites, "unicode") + "\n"


def explained(each: Judgement, measure: str) -> str:
    parts = [
        f"{each.verdict}: {measure} {figure(each.base) or 'none'} -> {figure(each.new) or 'none'}"
    ]
    parts += [] if math.isnan(each.slowdown) else [f"time x{each.slowdown:.2f}"]
    return "; ".join([*parts, *filter(None, [each.note])])


def _accepted(judgements: list[Judgement], titles: dict[str, str]) -> list[Block]:
    """Every loss that is not negligible, also one that chance could explain."""
    rows = [
        [
            Cell(each.trial),
            Cell(", ".join(loss.told(titles) for loss in each.losses) or each.note or each.verdict),
        ]
        for each in judgements
        if each.losses or each.fails
    ]
    if not rows:
        return [Paragraph("The update accepts no loss beyond chance.")]
    return [Paragraph("The update accepts these losses."), Table(["trial", "loss"], rows)]


def _row(each: Judgement, titles: dict[str, str]) -> list[Cell]:
    places = decimals(each.base if not math.isnan(each.base) else each.new)

    def number(value: float) -> str:
        return figure(value, places)

    change = cell(each.new - each.base, lambda value: f"{value:+z,.{places}f}")
    return [
        Cell(each.trial),
        Cell(each.verdict, bold=each.fails),
        Cell(titles.get(each.metric, "")),
        cell(each.base, number),
        cell(each.new, number),
        Cell("identical", 0.0) if each.identical else change,
        cell(each.limit, number),
        cell(each.slowdown, "x{:.2f}".format),
        Cell(each.note),
    ]
