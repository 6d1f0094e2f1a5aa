"""`explain`: what a trial leans on, and the models that can be read."""

from functools import cache
from typing import Any

import pandas as pd

from wineeval.analysis.leaderboard import Board, with_decisions, with_metrics
from wineeval.engine.importance import learning_curve, permutation_importance
from wineeval.engine.refit import drawn_on, formula_of
from wineeval.engine.rules_and_coefficients import readable_tree, subset_tables
from wineeval.errors import InputError, require_known
from wineeval.experiment import EXPLANATIONS
from wineeval.options import names, parsed, whole
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.trial_id import TrialId
from wineeval.report import explanation
from wineeval.report.blocks import Block, Paragraph
from wineeval.report.report import Report
from wineeval.workflows.choice import choose, set_up_again
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import ByRow, Data, Models, Names, Scoring, with_options
from wineeval.workflows.request import Request
from wineeval.workflows.stored_run import RunLike, load_run


@with_options
def explain(
    run: RunLike,
    trial: str | None = None,
    show: Names = (),
    depth: int = 3,
    *,
    data: Data = None,
    test: Data = None,
    models: Models = None,
    balance: Names | None = None,
    prepare: Names | None = None,
    sort: Scoring | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    y: ByRow = None,
    cv: Any = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Report:
    """Importances and learning curve of the recommended trial, or of `trial`; and the run's tree
    and best-subset, where it has them.

    `show` picks among importance, curve, tree and subsets."""
    sections, depth = names(show), parsed("depth", whole(1), depth)
    require_known("section in --show", sections, EXPLANATIONS)
    request = Request.of(locals(), run)
    board = Board(
        with_metrics(load_run(run), sort=request.asked.sort, scorers=request.supplied.scorers)
    )
    chosen = choose(board, trial, request.asked)
    wanted = {"importance": chosen, "curve": chosen, "tree": _best_of("tree", board, chosen)}
    wanted["subsets"] = _best_of("best-subset", board, chosen)
    if lacking := [part for part in sections if not wanted[part]]:
        raise InputError(f"--show {lacking[0]}: the run has no such model")
    trials = {part: t for part, t in wanted.items() if t and (part in sections or not sections)}
    needed = [each for t in trials.values() for each in drawn_on(board.record, t)]
    setup = set_up_again(board.record, request, needed)
    metric = find_metric(board.record.sort, setup.data.target, request.supplied.scorers)
    blocks: list[Block] = []
    tables: dict[str, pd.DataFrame] = {}
    with request.evaluator() as evaluator:
        formula = cache(lambda: formula_of(evaluator, setup, chosen, board.record.trials))
        for part, t in trials.items():
            if part == "importance":
                tables[part] = permutation_importance(evaluator, setup, formula(), metric)
                blocks += explanation.importance_blocks(t.name, metric.title, tables[part])
            elif part == "curve":
                tables[part] = learning_curve(evaluator, setup, formula(), metric)
                blocks += explanation.curve_blocks(t.name, metric.title, tables[part])
            elif part == "tree":
                tree = readable_tree(evaluator.on_all_rows(setup, t), setup.data)
                tables[part] = tree.rules(depth)
                blocks += explanation.tree_blocks(t.name, tree, depth)
            else:
                tables |= (found := subset_tables(evaluator.on_all_rows(setup, t), setup, t))
                blocks += explanation.subset_blocks(t.name, found)
    decisions = board.record.data.decisions
    tables = {name: with_decisions(table, decisions) for name, table in tables.items()}
    blocks += map(Paragraph, decisions)
    return Report(f"{setup.data.name}: {chosen.name} explained", blocks, tables)


def _best_of(model: str, board: Board, chosen: TrialId) -> TrialId | None:
    """Unbalanced where there is a choice, so that what it shows is about real rows."""
    trials = sorted(board.ranked, key=lambda t: (t.id != chosen, t.id.balance != "none"))
    return next((trial.id for trial in trials if trial.recipe["model"] == model), None)
