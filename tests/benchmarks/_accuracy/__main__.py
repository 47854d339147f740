"""Runs some families of the development set, and prints each mistake of the analysis on one line."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from tests.benchmarks._accuracy import cases, ledger_score, mistakes, report, scraped, trial, views
from tests.benchmarks._accuracy.judging import judge

SET = "development"


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks._accuracy", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAMILY[:NUMBER]", help="or a pattern; by default all with faults")
    parser.add_argument("--runs", type=int, default=2, help="how many of each family (default 2)")
    parser.add_argument("--max-nodes", type=int, default=8, help="the largest job (default 8; 128 in the benchmark)")
    parser.add_argument("--view", choices=[views.WHOLE, views.DCGM, *views.LAYERS, *scraped.VIEWS], default=views.WHOLE)
    parser.add_argument("--data", type=Path, metavar="DIR", help="keep one run here, and list its truth and stalls")
    parser.add_argument("--list", action="store_true", help="list the families")
    options = parser.parse_args()
    if options.list:
        print("\n".join(f"{name:28}{family.about}" for name, family in cases.scenarios(SET).items()))
        return
    trials = [(case, options.view) for case in _chosen(options)]
    if options.data and (len(trials) != 1 or options.data.exists()):
        parser.error("--data needs one FAMILY:NUMBER, and a directory that does not exist yet")
    outcomes = []
    for group in trial.grouped(trials):
        outcomes += (done := trial.run_in(options.data, group) if options.data else trial.run_together(group))
        for line in (line for outcome in done if outcome.can_be_shown for line in mistakes.lines(outcome)):
            print(line, flush=True)
    for outcome in outcomes if options.data else ():
        print(*(f"true   {mistakes.truth(outcome, each)}" for each in outcome.truths), sep="\n")
        print(*(f"said   {mistakes.stall(outcome, each)} | {each.summary}" for each in outcome.stalls), sep="\n")
    outcomes = [each for each in outcomes if each.can_be_shown] or outcomes
    ledger_score.print_table(outcomes)
    print(report.scores(judge(outcomes)), report.costs(outcomes), sep="\n")


def _chosen(options):
    families = cases.scenarios(SET)
    for wish in options.names or [name for name, family in families.items() if family.faults]:
        pattern, _, number = wish.partition(":")
        if not (names := [name for name in families if fnmatch(name, pattern)]) or not (number or "0").isdecimal():
            sys.exit(f"there is no run called {wish}. --list shows the families.")
        for name in names:
            for each in [int(number)] if number else range(options.runs):
                yield cases.Case(SET, name, each, options.max_nodes)


main()
