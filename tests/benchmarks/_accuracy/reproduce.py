"""Writes one case into a data directory, analyses it, and prints truth and verdicts."""

import sys
from pathlib import Path

from tests.benchmarks._accuracy import cases, report, trial

if len(sys.argv) != 7:
    sys.exit("usage: python -m tests.benchmarks._accuracy.reproduce SET FAMILY NUMBER MAX_NODES VIEW DIR")
scenario_set, family, number, most_nodes, view, folder = sys.argv[1:]
if Path(folder).exists():
    sys.exit(f"{folder} exists; name a new directory")
[outcome] = trial.run_in(Path(folder), [(cases.Case(scenario_set, family, int(number), int(most_nodes)), view)])
report.describe(outcome, "stored", most_stalls=None)
