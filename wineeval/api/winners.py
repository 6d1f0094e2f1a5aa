"""Going on from a stored run: explaining a trial, and saving one to predict with."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from wineeval.analysis.importance import learning_curve, permutation_importance
from wineeval.analysis.leaderboard import Board, with_metrics
from wineeval.analysis.readable import readable_tree, subset_tables
from wineeval.api.call import Call
from wineeval.api.keywords import CheckOptions, Names
from wineeval.api.predicting import FittedModel
from wineeval.api.runs import RUN_OPTIONS, RunLike, continuing, load_run
from wineeval.engine.entries import split_name
from wineeval.engine.refit import Refit
from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import EXPLANATIONS
from wineeval.models.plain.forms import plain_form
from wineeval.options import names, parsed, whole
from wineeval.report import explanation
from wineeval.report.blocks import Block
from wineeval.report.report import Report
from wineeval.store.provenance import provenance
from wineeval.store.record import Trial
from wineeval.store.saved.model import Saved


def explain(
    run: RunLike,
    trial: str | None = None,
    show: Names = (),
    depth: int = 3,
    **options: Unpack[CheckOptions],
) -> Report:
    """Importances and learning curve of the winner, or of `trial`; and the run's tree and
    best-subset, where it has them. `show` picks among importance, curve, tree and subsets."""
    sections, depth = names(show), parsed("depth", whole(1), depth)
    require_known("section in --show", sections, EXPLANATIONS)
    chosen = _Choice.of(run, trial, Call.of(options, RUN_OPTIONS))
    readable = {
        part: chosen.best_of(model)
        for part, model in (("tree", "tree"), ("subsets", "best-subset"))
    }
    if lacking := [part for part in sections if part in readable and not readable[part]]:
        raise InputError(f"--show {lacking[0]}: the run has no such model")
    wanted = {"importance": chosen.trial, "curve": chosen.trial} | readable
    trials = {part: t for part, t in wanted.items() if t and (part in sections or not sections)}
    refit = chosen.refit([t.model for t in trials.values()])
    metric = refit.metric.title
    blocks: list[Block] = []
    tables: dict[str, pd.DataFrame] = {}
    for part, t in trials.items():
        if part == "importance":
            tables[part] = permutation_importance(refit, t.key)
            blocks += explanation.importance_blocks(t.name, metric, tables[part])
        elif part == "curve":
            tables[part] = learning_curve(refit, t.key)
            blocks += explanation.curve_blocks(t.name, metric, tables[part])
        elif part == "tree":
            tree = readable_tree(refit, t.key)
            tables[part] = tree.rules(depth)
            blocks += explanation.tree_blocks(t.name, tree, depth)
        else:
            tables |= (found := subset_tables(refit, t.key))
            blocks += explanation.subset_blocks(t.name, found)
    return Report(f"{refit.plan.data.name}: {chosen.trial.name} explained", blocks, tables)


def fit(run: RunLike, trial: str | None = None, **options: Unpack[CheckOptions]) -> FittedModel:
    """The winner, or `trial` (such as "forest/smote"), refitted on all rows.

    `models` and `balance` narrow the choice. With `out` it is also saved there.
    """
    call = Call.of(options, RUN_OPTIONS)
    out = call.given.get("out")
    if out and Path(out).exists() and not call.execution.overwrite:
        raise InputError(f"{out} exists; choose another --out, or give --overwrite")
    chosen = _Choice.of(run, trial, call)
    refit = chosen.refit([chosen.trial.model])
    data, predictor = refit.plan.data, refit.on_all_rows(chosen.trial.key)
    if not refit.plan.contenders[chosen.trial.model].model.outside:
        predictor = replace(predictor, estimator=plain_form(predictor.estimator))
    counts = np.bincount(data.y) if data.target.classes else np.empty(0, np.int64)
    about = {"trial": chosen.trial.name, "data": data.name, "rows": len(data.y), **provenance(1)}
    model = FittedModel(
        Saved(data.schema, data.target, predictor, chosen.trial.balance, counts, about)
    )
    if out:
        foreign = model.save(out)
        trust = f"; loading it needs --trust {','.join(foreign)}" if foreign else ""
        call.listener.say(
            f"saved {chosen.trial.name}, fitted on {len(data.y):,} rows, as {out}{trust}"
        )
    return model


@dataclass(frozen=True)
class _Choice:
    board: Board
    trial: Trial
    call: Call

    @classmethod
    def of(cls, run: RunLike, name: str | None, call: Call) -> _Choice:
        board = Board(with_metrics(load_run(run).stored, sort=call.given.get("sort")))
        trials, everything = board.ranked, board.record.trials
        if name is not None:
            trials = [t for t in trials if name in (t.name, f"{t.model}/{t.balance}")]
            if not trials and name not in [t.name for t in everything]:
                raise unknown("trial", name, [t.name for t in everything])
        elif labels := [split_name(text)[0] for text in call.given.get("models", ())]:
            known = {label: t.model for t in everything for label in (t.recipe["model"], t.model)}
            require_known("model of this run", labels, known)
            trials = [t for t in trials if t.model in [known[label] for label in labels]]
        for part in ("balance", "prepare"):
            if wanted := names(call.given.get(part, ())):
                require_known(
                    f"--{part} of this run", wanted, [getattr(t, part) for t in everything]
                )
                trials = [t for t in trials if getattr(t, part) in wanted]
        if not trials:
            raise InputError("no such trial of the run has a score")
        return cls(board, trials[0], continuing(call, run))

    def best_of(self, model: str) -> Trial | None:
        """Unbalanced where there is a choice, so that what it shows is about real rows."""
        trials = [self.trial, *sorted(self.board.ranked, key=lambda t: t.balance != "none")]
        return next((trial for trial in trials if trial.recipe["model"] == model), None)

    def refit(self, labels: list[str]) -> Refit:
        record, call = self.board.record, self.call
        experiment = call.repeating(record)
        return Refit.of(record, experiment, labels, call.supplied, call.execution, call.listener)
