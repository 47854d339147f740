"""Scores the `stalls`, `ledger` and `incidents` views against the truth, for simulated faults and healthy load.

- Recall counts the faults that cost some job 10 % or more. A stall is right when its cause and part match the fault,
  on a job that the fault slowed. Where the fault is the job's own, no node may be blamed. A part that its peers, past
  or rating show to be at fault must not be `chronic`. Waiting from the start with no such part must be.
- Precision counts all other stalls as false, once for those that share cause and part and overlap in time. `unknown`
  is false on healthy time, but not during a fault. A stall that blames no part is not false if it is a true
  checkpoint, an idle notebook or server, or `chronic` with a cause for which the job truly waits 5 % of that time.
- Healthy load has every job shape. Any incident on it is false, except a `notice` of such true waiting.
- The ledger is compared with each job's true time in each state. See `_accuracy/true_ledger.py`.
- A fault's true loss is each job's progress against the same run without it. A second fault is charged what it adds.
- The time to the verdict runs from the first second in which a job lost 10 %.
- With a layer removed, its tables and its columns in other tables are gone. With a stock dcgm-exporter, the GPU tables
  keep only its default fields, refreshed every 30 s at each node's own phase, and the other layers stay.
- The baselines are the fixed thresholds in `_accuracy/baselines.sql`. They need the right cause on the right node.

These variables change the run:

    ACCURACY_SET        `development` (the default) or `held-out`
    ACCURACY_PARTS      some of faults,healthy,layers,dcgm,prometheus
    ACCURACY_FAULTS     how many faults; fewer are the first of the same ones
    ACCURACY_FAMILY     the families of faults, with commas between
    ACCURACY_MAX_NODES  the largest job
    ACCURACY_NODE_DAYS  how much healthy load
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

from tests.benchmarks._accuracy import cases, report, scraped, trial, views

PROCESSES = 2
WITH_BASELINES = "faults", "healthy"
DCGM_EVERY, LAYERS_EVERY, SCRAPED_EVERY = 5, 2, 2


def run():
    options = cases.Options.from_environment()
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    print(f"Simulated figures, from the {options.scenario_set} scenarios, with 5 % of samples missing and clocks off")
    results, everything = [], []
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
        running = {
            part: pool.map(trial.run_together, trial.grouped(_trials(part, options)), repeat(part in WITH_BASELINES))
            for part in options.parts
        }
        for part, groups in running.items():
            if outcomes := [outcome for group in groups for outcome in group]:
                results.append(getattr(report, part)(outcomes))
                everything += outcomes
    if not results:
        raise SystemExit("these settings leave nothing to run")
    print(f"\n{report.costs(everything)}")
    print("Simulated: " + "; ".join(headline for _, headline in results))
    return all(met for met, _ in results)


def _trials(part, options):
    """Each case with the view of its telemetry. A reduced view takes a sample of the cases, unless they are few."""
    if part == "healthy":
        return [(case, views.WHOLE) for case in cases.healthy(options)]
    faulty = list(cases.faulty(options))
    if part == "faults":
        return [(case, views.WHOLE) for case in faulty]
    if part == "prometheus":
        some = [*faulty[: max(len(faulty) // SCRAPED_EVERY, 50)], *cases.healthy(options)]
        return [(case, view) for view in scraped.VIEWS for case in some]
    if part == "dcgm":
        return [(case, views.DCGM) for case in faulty[: max(len(faulty) // DCGM_EVERY, 50)]]
    layers = [
        (case, views.layer_of(cases.only_cause(case))) for case in faulty[: max(len(faulty) // LAYERS_EVERY, 100)]
    ]
    return [(case, layer) for case, layer in layers if layer]
