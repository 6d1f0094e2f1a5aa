"""The commands and their flags. Most flags come from the fields of the option types."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import wineeval
from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import (
    EXPLANATIONS,
    FORMATS,
    SHORTCUTS,
    WHERE,
    Execution,
    Experiment,
    Gate,
    Question,
    Reading,
    Sweep,
    View,
)
from wineeval.options import flag, parameters, switch

COMMANDS = {
    "run": "the leaderboard (the default command)",
    "list": "models, balancings, metrics, data sets and studies",
    "report": "tables and pages from stored runs",
    "compare": "the verdict on two stored runs",
    "check": "refit a baseline's experiment with today's code, then compare",
    "history": "scores and times by commit, from the runs that check recorded",
    "throughput": "careful training and prediction timings",
    "explore": "what is in the table",
    "audit": "how much each common shortcut would inflate the scores",
    "explain": "importances, learning curves, the tree and the best subsets",
    "fit": "save the recommended trial, refitted on all rows",
    "predict": "apply a saved model to new rows",
}
_EXIT_CODES = "exit codes: 0 done; 1 a regression; 2 bad input; 3 a trial failed or timed out"
_PYTHON_ONLY = ("cv",)
_RUN = "a run's folder, its run.json, or latest"


class _Parser(argparse.ArgumentParser):
    places: tuple[str, ...] = ()

    def positional(self, name: str, metavar: str, about: str, nargs: str | None = None) -> None:
        self.add_argument(name, nargs=nargs, metavar=metavar, help=about)
        self.places += (name,)
        self.usage = str(self.usage).replace("[options]", f"{metavar} [options]")

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def options(
        self, title: str, kind: Any, only: Collection[str] = (), but: Collection[str] = ()
    ) -> None:
        group = self.add_argument_group(title)
        for spec in fields(kind):
            if spec.name in but or spec.name in _PYTHON_ONLY or (only and spec.name not in only):
                continue
            how: dict[str, Any] = {"metavar": spec.metadata["metavar"]}
            if spec.metadata["parse"] is switch:
                how = {"action": "store_true", "default": None}
            elif spec.metadata["parse"] is parameters:
                how["action"] = "append"
            group.add_argument(flag(spec.name), help=spec.metadata["about"], **how)

    def table(self, but: Collection[str] = ()) -> None:
        self.positional("data", "DATA", "red (default), white, both, or a file", "?")
        self.options("the question", Question, but=["data", *Reading.names(), *but])
        self.options("reading a file", Reading, but=but)
        self.config()

    def config(self) -> None:
        self.add_argument("--config", metavar="FILE.toml", help="options from a file; flags win")
        self.quiet()

    def quiet(self) -> None:
        self.add_argument("--quiet", action="store_true", default=None, help="no notes or progress")

    def refitting(self, *more: str) -> None:
        self.add_argument("--data", metavar="FILE", help="the table, if it has moved")
        self.options("refitting", Experiment, only=["models", "test", *more])
        self.config()

    def output(self, default: str = "table", plots: bool = True, more: Sequence[str] = ()) -> None:
        group = self.add_argument_group("output")
        formats = [*FORMATS, *more]
        group.add_argument(
            "--format", default=default, metavar="|".join(formats), help=f"({default})"
        )
        self.set_defaults(formats=formats)
        if plots:
            group.add_argument("--plots", metavar="DIR", help="also save the plots, as PNG files")

    def verdict(self) -> None:
        self.options("the gate", Gate)
        self.options("view", View, only=["all"])
        self.add_argument("--junit", metavar="FILE", help="also write JUnit XML")
        self.output(plots=False, more=["junit"])


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """The command under "command", and its options that were given."""
    arguments = list(argv)
    if not arguments or (
        arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")
    ):
        arguments.insert(0, "run")
    elif arguments[0] not in COMMANDS and not arguments[0].startswith("-"):
        if arguments[0] not in ("red", "white", "both") and not Path(arguments[0]).suffix:
            raise unknown("command", arguments[0], COMMANDS)
        arguments.insert(0, "run")
    top, commands = _parsers()
    found, extra = top.parse_known_args(arguments)
    places = commands[found.command].places
    if extra and extra[0].startswith("-"):
        known = [flag(name) for name in vars(found) if name not in ("command", "formats", *places)]
        raise unknown(f"option of {found.command}", extra[0].partition("=")[0], known)
    if extra:
        raise InputError(f"unexpected {extra[0]!r}; separate the items of a list with commas")
    options = {name: value for name, value in vars(found).items() if value is not None}
    if formats := options.pop("formats", None):
        require_known("format", [options["format"]], formats)
    return options


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    top = _Parser(prog="wineeval", description="Honest, fast model comparison.", epilog=_EXIT_CODES)
    top.add_argument("--version", action="version", version=wineeval.__version__)
    slots = top.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: slots.add_parser(
            name,
            usage=f"wineeval {name} [options]",
            help=about,
            description=about,
            epilog=_EXIT_CODES,
            allow_abbrev=False,
        )
        for name, about in COMMANDS.items()
    }
    run, listing, report, compare, check, history, *rest = commands.values()
    throughput, explore, audit, explain, fit, predict = rest

    run.table()
    run.add_argument("--study", metavar="NAME", help="a study from `list`, or its TOML file")
    run.add_argument("--suite", metavar="FILE.toml", help="run on each [[table]] of this file")
    run.options("the experiment", Experiment, but=Question.names())
    run.options("where", Execution)
    run.options("view", View)
    run.output()

    listing.output(plots=False)

    report.positional("runs", "RUN", _RUN, "+")
    report.options("metrics", Experiment, only=["metrics", "sort"])
    report.options("view", View)
    report.add_argument("--update", metavar="FILE", help="rewrite the marked block of this file")
    report.add_argument("--block", metavar="NAME", help="the block's name, where there are several")
    report.add_argument(
        "--check", action="store_true", help="with --update: only fail if it is stale"
    )
    report.output()

    compare.positional("base", "BASE", _RUN)
    compare.positional("new", "NEW", _RUN)
    compare.verdict()

    check.positional("base", "BASE", _RUN)
    check.add_argument(
        "--against", metavar="GITREF", help="also run this commit's code on today's data"
    )
    check.add_argument("--update", action="store_true", help="make the new run the baseline")
    check.add_argument("--record", metavar="DIR", help="add the run to this history")
    check.refitting("set", "model_seed")
    check.options("where", Execution, only=[*WHERE, "out", "overwrite"])
    check.verdict()

    history.positional("folder", "DIR", "the folder that `check --record` fills")
    history.options("view", View, only=["all"])
    history.output()

    throughput.table(but=["allow_shift", "test", "copies", "group", "time", "sample_weight"])
    throughput.options("models", Experiment, only=["models", "set", "epochs", "seed"])
    throughput.options("the sweep", Sweep)
    throughput.options("where", Execution, only=["device", "timeout", "out", "overwrite"])
    throughput.output()

    explore.table(but=["allow_shift", "test", "copies", "sample_weight"])
    explore.output()

    audit.table()
    audit.add_argument("--shortcuts", metavar="a,b", help=f"of {', '.join(SHORTCUTS)}")
    audit.options(
        "the experiment",
        Experiment,
        but=[*Question.names(), "balance", "tune", "subsets", "prepare", "race", "time_limit"],
    )
    audit.options("where", Execution, only=WHERE)
    audit.output()

    for command in (explain, fit):
        command.positional("run", "RUN", _RUN)
        command.add_argument("--trial", metavar="NAME", help="such as forest/smote (as advised)")
        command.refitting("balance", "prepare", "sort")
        command.options("where", Execution, only=WHERE)
    explain.add_argument("--show", metavar="a,b", help=f"of {', '.join(EXPLANATIONS)}")
    explain.add_argument("--depth", metavar="N", help="levels of the tree to show (3)")
    explain.output()
    fit.add_argument("--out", required=True, metavar="MODEL", help="the file to write")
    fit.add_argument("--overwrite", action="store_true", help="replace that file")

    predict.positional("model", "MODEL", "a file that `fit` wrote")
    predict.positional("data", "FILE", "the rows to predict")
    predict.add_argument(
        "--trust", metavar="a.B,c.D", action="append", help="outside types to load"
    )
    predict.add_argument("--keep", metavar="a,b", help="columns to copy into the output")
    predict.options("reading a file", Reading)
    predict.quiet()
    predict.output("csv", plots=False)
    return top, commands
