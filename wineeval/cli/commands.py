"""Each command: call the API, print its report, and give the exit code."""

import sys
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import Any

import wineeval
from wineeval.engine.listener import Listener
from wineeval.errors import InputError, require_known
from wineeval.experiment import View
from wineeval.options import names
from wineeval.protocol.metrics import METRICS
from wineeval.report.blocks import Table
from wineeval.report.console import Console
from wineeval.report.report import Report
from wineeval.store.files import write_text
from wineeval.workflows.config import IsStudyError, PathLike
from wineeval.workflows.outputs import files_of, require_apart
from wineeval.workflows.request import Request
lazy from wineeval.analysis.leaderboard import Board
lazy from wineeval.report.board_tables import PLAIN_COLUMNS
lazy from wineeval.report.runs import run_report
lazy from wineeval.store.folders import open_run
lazy from wineeval.store.suites import SUITE, suite_folder
lazy from wineeval.workflows.catalogue import catalogue
lazy from wineeval.workflows.report import build_report, timings_path, update_file
lazy from wineeval.workflows.run import run_request
lazy from wineeval.workflows.stored_run import load_suite
lazy from wineeval.workflows.suite import suite_report

DONE, REGRESSED, TRIAL_FAILED = 0, 1, 3

Options = dict[str, Any]


@dataclass(frozen=True)
class _Output:
    format: str
    plots: str | None
    listener: Listener
    started: float

    def show(self, report: Report) -> int:
        sys.stdout.write(report.render(self.format, self.plots and Path(self.plots).as_posix()))
        sys.stdout.flush()
        if self.format in ("table", "csv", "json") and report.notes:
            for line in ["", *report.notes]:
                self.listener.say(line)
        self.save_plots(report)
        return TRIAL_FAILED if report.failed else DONE

    def save_plots(self, report: Report) -> None:
        if self.plots:
            self.listener.say(f"plots saved in {self.plots}: {len(report.save_plots(self.plots))}")


def dispatch(options: Options, started: float) -> int:
    command = options.pop("command")
    listener = Listener() if options.get("quiet") else Console()
    output = _Output(options.pop("format", ""), options.pop("plots", None), listener, started)
    if command in _OWN_OUTPUT:
        return _OWN_OUTPUT[command](options, output)
    return output.show(catalogue() if command == "list" else getattr(wineeval, command)(**options))


def _run(options: Options, output: _Output) -> int:
    if "suite" in options or suite_folder(options.get("resume")):
        if "study" in options:
            raise InputError("give --suite or --study, not both")
        return output.show(suite_report(options.get("suite"), Request.of(options), output.format))
    if "study" in options:
        return output.show(
            wineeval.run_study(**{k: v for k, v in options.items() if k not in View.names()})
        )
    try:
        request = Request.of(options, is_run=True)
    except IsStudyError:
        return _run({"study": options.pop("config"), **options}, output)
    asked = request.experiment  # so that a slip in --columns does not wait for the run's end
    known = [*PLAIN_COLUMNS, *METRICS, *asked.metrics, *filter(None, [asked.sort])]
    require_known("column in --columns", request.view.columns, known)
    run = run_request(request, output.started)
    try:
        return output.show(run_report(Board(run), request.view, output.format, bool(output.plots)))
    finally:
        output.listener.say(f"stored in {run.path}")


def _report(options: Options, output: _Output) -> int:
    runs, file, block, check = (options.pop(k, None) for k in ("runs", "update", "block", "check"))
    if not file and (check or block):
        raise InputError("--check and --block need --update FILE")
    report = build_report(
        runs, "markdown" if file else output.format, bool(output.plots), Request.of(options)
    )
    if not file:
        output.show(report)
    elif not update_file(file, report, block, check, output.plots):
        output.listener.say(f"{file} is stale; rewrite it by running this without --check")
        return REGRESSED
    elif not check:
        output.save_plots(report)
    return DONE


def _judge(options: Options, output: _Output) -> int:
    junit, show_all = options.pop("junit", None), options.pop("all", False)
    if junit:
        runs = [options[side] for side in ("base", "new") if side in options]
        stored = [path for run in runs for path in _files_under(run)]
        require_apart("--junit", [junit], [*stored, *map(options.get, ("data", "test", "config"))])
    verdict = (wineeval.compare if "new" in options else wineeval.check)(**options)
    if junit:
        write_text(Path(junit), verdict.render("junit"))
    if output.format == "junit":
        sys.stdout.write(verdict.render("junit"))
    else:
        output.show(verdict.report(show_all))
    if verdict.runs:
        output.listener.say(f"stored in {commonpath(run.path for run in verdict.runs)}")
    if options.get("update"):
        output.listener.say(f"{options['base']} is now this run")
        return DONE
    if verdict.regressed:
        return REGRESSED
    return TRIAL_FAILED if any(t.broke for run in verdict.runs for t in run.trials) else DONE


def _files_under(reference: str) -> list[PathLike | None]:
    if home := suite_folder(reference):
        return [home / SUITE, *(p for run in load_suite(home).values() for p in files_of(run))]
    return [reference] if timings_path(reference) else files_of(open_run(reference))


def _fit(options: Options, output: _Output) -> int:
    wineeval.fit(**options)
    return DONE


def _predict(options: Options, output: _Output) -> int:
    trust = [name for given in options.pop("trust", ()) for name in names(given)]
    answers = wineeval.load_model(options.pop("model"), trust).predict(**options)
    blocks = [] if output.format in ("csv", "json") else [Table.of(answers)]
    return output.show(Report("Predictions", [*blocks], {"predictions": answers}))


_OWN_OUTPUT = {
    "run": _run,
    "report": _report,
    "compare": _judge,
    "check": _judge,
    "fit": _fit,
    "predict": _predict,
}
