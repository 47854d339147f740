"""Attribution on the simulated cluster, against the truth. docs/simulation.md has the settings that cut it down."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from tests.benchmarks._accuracy import cases, report, trial, views

PROCESSES = 2
NODES_TOGETHER = 160
"""Small clusters share a data directory, to share what every analysis costs."""
DCGM_EVERY, LAYERS_EVERY = 5, 2


def run():
    options = cases.Options.from_environment()
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    print(f"Simulated figures, from the {options.scenario_set} scenarios, with 5 % of samples missing and clocks off")
    results, everything = [], []
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
        running = {part: pool.map(trial.run_together, _together(_trials(part, options))) for part in options.parts}
        for part, groups in running.items():
            if outcomes := [outcome for group in groups for outcome in group]:
                results.append(getattr(report, part)(outcomes, options.verbose))
                everything += outcomes
    if not results:
        raise SystemExit("these settings leave nothing to run")
    gpu_seconds = sum(each.gpu_seconds for each in everything)
    costs = (
        1e6 * sum(getattr(each, work) for each in everything) / gpu_seconds for work in ("simulating_s", "analysing_s")
    )
    print("\nCPU for each GPU-second: {:.1f} µs to simulate and store, {:.1f} µs to analyse".format(*costs))
    print("Simulated: " + "; ".join(headline for _, headline in results))
    return all(met for met, _ in results)


def _trials(part, options):
    """Each case with the view of its telemetry. A thinner view takes a sample of the cases, unless they are few."""
    if part == "healthy":
        return [(case, views.WHOLE) for case in cases.healthy(options)]
    faulty = list(cases.faulty(options))
    if part == "faults":
        return [(case, views.WHOLE) for case in faulty]
    if part == "dcgm":
        return [(case, views.DCGM) for case in faulty[: max(len(faulty) // DCGM_EVERY, 50)]]
    layers = [
        (case, views.layer_of(cases.only_cause(case))) for case in faulty[: max(len(faulty) // LAYERS_EVERY, 100)]
    ]
    return [(case, layer) for case, layer in layers if layer]


def _together(trials):
    groups, nodes = [], 0
    for case, view in trials:
        size = case.plan().cluster.nodes
        if not groups or nodes + size > NODES_TOGETHER:
            groups, nodes = [*groups, []], 0
        groups[-1].append((case, view))
        nodes += size
    return groups
