"""A comparison as a table fit for a pull request, and as JUnit XML."""

import math
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wineeval.analysis.gate import Comparison, Judgement
from wineeval.report.blocks import Block, Cell, Notes, Paragraph, Table, cell
from wineeval.report.report import Report
from wineeval.report.text import printable
from wineeval.wording import decimals, figure

_ORDER = ("worse", "missing", "slower", "better", "new", "same")
_ALL_SHOWN_UP_TO = 20


def headline(comparison: Comparison) -> str:
    counts = Counter(judgement.verdict for judgement in comparison.judgements)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _ORDER if counts[verdict])
    outcome = "Regression" if comparison.regressed else "No regression"
    return f"{outcome} in {comparison.measure}: {tally}."


def verdict_report(comparison: Comparison, show_all: bool = False) -> Report:
    """A long table leaves out the trials that are the same and whose predictions are too."""
    ordered = sorted(comparison.judgements, key=lambda each: _ORDER.index(each.verdict))
    shown, notes = ordered, list(comparison.notes)
    if len(ordered) > _ALL_SHOWN_UP_TO and not show_all:
        shown = [each for each in ordered if each.verdict != "same" or not each.identical]
        if len(shown) < len(ordered):
            notes.append(f"{len(ordered) - len(shown)} unchanged trials are left out (--all).")
    blocks: list[Block] = [Paragraph(headline(comparison))]
    if shown:
        headers = ["trial", "verdict", "base", "new", "change", "limit", "time", "note"]
        rows = [_row(each) for each in shown]
        kept = [index for index in range(len(headers)) if any(row[index].text for row in rows)]
        blocks.append(Table([headers[i] for i in kept], [[row[i] for i in kept] for row in rows]))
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
        told = printable(explained(each, comparison.measure))
        if each.fails:
            SubElement(case, "failure", type=each.verdict, message=told).text = told
        else:
            SubElement(case, "system-out").text = told
    if comparison.decisions:
        SubElement(suite, "system-out").text = printable(" ".join(comparison.decisions))
    indent(suites)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(suites, "unicode") + "\n"


def explained(each: Judgement, measure: str) -> str:
    parts = [
        f"{each.verdict}: {measure} {figure(each.base) or 'none'} -> {figure(each.new) or 'none'}"
    ]
    parts += [] if math.isnan(each.slowdown) else [f"time x{each.slowdown:.2f}"]
    return "; ".join([*parts, *filter(None, [each.note])])


def _row(each: Judgement) -> list[Cell]:
    places = decimals(each.base if not math.isnan(each.base) else each.new)

    def number(value: float) -> str:
        return figure(value, places)

    change = cell(each.new - each.base, lambda value: f"{value:+z,.{places}f}")
    return [
        Cell(each.trial),
        Cell(each.verdict, bold=each.fails),
        cell(each.base, number),
        cell(each.new, number),
        Cell("identical", 0.0) if each.identical else change,
        cell(each.limit, number),
        cell(each.slowdown, "x{:.2f}".format),
        Cell(each.note),
    ]
