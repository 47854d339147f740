"""Attribution on the simulated cluster, against the truth. docs/development.md has the settings that cut it down."""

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
