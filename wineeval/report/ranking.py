"""The report on several runs: a suite, or stored runs side by side."""

from typing import Any

import pandas as pd

from wineeval.analysis.findings import protocol
from wineeval.analysis.leaderboard import Board, with_decisions
from wineeval.analysis.ranks import LEVEL, Ranking
from wineeval.experiment import View
from wineeval.report.axes import BLUE, GREY, label
from wineeval.report.blocks import Block, Cell, Heading, Notes, Paragraph, Plot, Table, cell
from wineeval.report.board_tables import score_cells
from wineeval.report.report import Report
from wineeval.wording import counted, listed

# More tables than this get a row each, and not a column.
_SIDE_BY_SIDE = 4
_MOST_DRAWN = 30


def ranking_report(boards: dict[str, Board], view: View, format: str, title: str = "") -> Report:
    """Of models, each by its best trial on a table; with `view.all`, of trials."""
    ranking = Ranking(boards, lambda trial: trial.name if view.all else trial.id.model)
    order = ranking.mean_ranks.index[: view.top]
    summary = pd.DataFrame(
        {
            "mean_rank": ranking.mean_ranks,
            "wins": ranking.tally("wins", "losses"),
            "losses": ranking.tally("losses", "wins"),
            "tables": ranking.merits.count(axis=1),
        }
    ).loc[order]
    decisions = [f"{k}: {line}" for k, b in boards.items() for line in b.record.data.decisions]
    blocks: list[Block] = [Paragraph(_verdict(ranking)), *_tables(ranking, summary, format)]
    if len(ranking.pairs):
        leader = ranking.pairs[ranking.pairs["model"] == order[0]]
        shown = ranking.pairs if format == "html" and not view.all else leader[: view.top]
        table = Table.of(shown.rename(columns={"p_holm": "p (Holm)"}), {"p": _p, "p (Holm)": _p})
        blocks += [Heading("Wilcoxon's signed-rank tests"), table, _diagram(ranking)]
    broken = [
        f"{table}: {name} ranks last ({trial.status}: {trial.note})"
        for table, entries in ranking.entries.items()
        for name, trial in entries.items()
        if trial.broke
    ]
    key = "Wins and losses count each table and rival. ± is half a 95% interval."
    key += (
        "" if view.all else " A model counts by its best trial on each table; --all ranks trials."
    )
    protocols = [protocol(board.record) for board in boards.values()] * (format != "table")
    blocks += [*map(Paragraph, decisions), Notes([key, *broken, *protocols])]
    ranks = (
        summary.join(ranking.scores, suffixes=("", " (table)"))
        .rename_axis("model")
        .reset_index(allow_duplicates=True)
    )
    trials = {t.name: t.id.model for board in boards.values() for t in board.record.trials}
    if view.all or all(name == model for name, model in trials.items()):
        ranks.insert(1, "trial", order, allow_duplicates=True)
        ranks.isetitem(0, order.map(trials))
    tables = {
        "ranks": with_decisions(ranks, decisions),
        "pairs": ranking.pairs,
        "friedman": ranking.friedman,
    }
    return Report(title or listed(boards), blocks, tables, bool(title and broken))


def _verdict(ranking: Ranking) -> str:
    if ranking.mean_ranks.isna().all():
        return "No model has a score."
    leader, rank = next(iter(ranking.mean_ranks.items()))
    tables = counted(len(ranking.boards), "table")
    said = f"{leader} has the best mean rank, {rank:.2f}, over {tables}."
    rivals = ranking.pairs[ranking.pairs["model"] == leader]
    if beaten := rivals["against"][rivals["p_holm"] < LEVEL].tolist():
        said += f" It is clearly ahead of {listed(beaten)}."
    elif len(rivals):
        said += " These tables cannot tell it from any other."
    for test in ranking.friedman.itertuples():
        said += f" Friedman's test of {test.models} models: p = {_p(test.p)}."
    return said


def _tables(ranking: Ranking, summary: pd.DataFrame, format: str) -> list[Block]:
    titles, columns = [], []
    for table, board in ranking.boards.items():
        show, entries = score_cells(board, board.record.sort), ranking.entries[table]
        titles.append(f"{table} ({board.record.metrics[board.record.sort].title})")
        trials = map(entries.get, summary.index)
        columns.append([Cell("") if not t else show(t) if t.ok else Cell(t.status) for t in trials])
    is_narrow = len(titles) <= _SIDE_BY_SIDE
    rows = [
        [Cell(name), cell(rank, "{:.2f}".format), *map(cell, counts)]
        + [c[place] for c in columns if is_narrow]
        for place, (name, rank, *counts) in enumerate(summary.itertuples())
    ]
    blocks: list[Block] = [
        Table(["model", "mean rank", *summary.columns[1:], *titles * is_narrow], rows)
    ]
    if not is_narrow and format != "table":
        rows = [[Cell(title), *column] for title, column in zip(titles, columns, strict=True)]
        blocks += [Heading("Scores"), Table(["table", *summary.index], rows)]
    return blocks


def _p(value: float) -> str:
    return f"{value:.2g}"


def _diagram(ranking: Ranking) -> Plot:
    ranks = ranking.mean_ranks.dropna()[:_MOST_DRAWN]
    cliques = [kept for each in ranking.cliques() if len(kept := ranks[ranks.index.isin(each)]) > 1]
    half, last = (len(ranks) + 1) // 2, max(len(ranks), ranks.max())
    depth = 1 + len(cliques) / 2

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for place, (name, rank) in enumerate(ranks.items()):
            is_left = place < half
            height, end = (
                -depth - (place if is_left else len(ranks) - 1 - place),
                1 if is_left else last,
            )
            axes.plot([rank, rank, end], [0, height, height], color=GREY, linewidth=1)
            side = {"xytext": (-4 if is_left else 4, 0), "ha": "right" if is_left else "left"}
            text = f"{label(name)} ({rank:.2f})"
            axes.annotate(text, (end, height), textcoords="offset points", va="center", **side)
        for level, clique in enumerate(cliques, 1):
            axes.plot([clique.min(), clique.max()], [-level / 2] * 2, color=BLUE, linewidth=4)
        axes.set(yticks=[], ylim=(-depth - half, 0), xlim=(0.98, last + 0.02), title="mean rank")
        axes.xaxis.tick_top()
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)

    caption = "Mean ranks. A bar joins models that Holm-corrected Wilcoxon tests cannot tell apart."
    return Plot("critical-difference", caption, draw, (8, 1 + 0.25 * (depth + half)))
