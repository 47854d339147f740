"""The GPUs wait for a slow peer, with no deeper cause in sight."""

from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.causes import CLOCKS, HOST, INFERRED_S, NETWORK, Finding, Trail, fabric
from stallscope_correlator.analysis.attribution.window import Reading, Window

NEARLY_ALWAYS = 0.8
MOST_LONE_STAGES = 4
SEVERAL_STEPS_S = 16
WAITS = "storage", "cpu", "memory", "network"
"""They make no GPU the busiest."""


def one_gpu_is_busiest(window: Window) -> Finding | None:
    return _busiest(window, 0.62, *window.leader("busiest_gpu", "busiest_lead"))


def one_node_is_busiest(window: Window) -> Finding | None:
    """One of two nodes could as well be a pipeline stage with more to do."""
    if window.signals.busiest_lead.rise >= window.signals.node_lead.rise / 2:  # One GPU lifts its node's mean.
        return None
    finding = _busiest(window, 0.6, *window.leader("busiest_node", "node_lead"))
    return finding and replace(finding, doubt=0.2 if window.signals.nodes.now < 3 else 0, rules_out=CLOCKS + NETWORK)


def _busiest(window: Window, score: float, place: str | None, lead: Reading) -> Finding | None:
    """The slow rank never waits, so it looks the busiest. In long steps any rank can, for a step or two."""
    is_known = window.so_far and window.so_far.suspect == place
    needed = 0.04 if is_known else max(0.06, 0.3 * window.loss)
    if not (place and window.has_past and lead.rise >= needed) or window.stopped:
        return None
    evidence = lead.describe(f"lead of {place} in SM activity over the next", "{:.0%}")
    shortest_s = SEVERAL_STEPS_S if window.in_long_steps else INFERRED_S
    summary = f"waiting for {place}"
    return Finding("straggler", score, summary, evidence, place, shortest_s, rules_out=CLOCKS, outlasts=WAITS)


def one_gpu_is_late(window: Window) -> Finding | None:
    """A rank that is slow on its host leaves its GPU idle while the others spin."""
    signals = window.signals
    late = window.place("idlest_gpu", at_least=NEARLY_ALWAYS) or window.place("idlest_node", at_least=NEARLY_ALWAYS)
    others_spin = signals.busy_gap.rise >= 0.4 * window.loss
    if not (window.has_past and late and window.starved and others_spin) or window.stopped or window.is_stale:
        return None
    evidence = signals.least_busy.describe(f"utilisation of {late}", "{:.0%}")
    evidence += signals.usual_busy.describe("of the job's other GPUs", "{:.0%}")
    trail = Trail("gpus", "late", normal=1 - signals.usual_busy.now)
    return Finding(
        "straggler", 0.55, f"waiting for the process on {late}", evidence, late, INFERRED_S, trail=trail, rules_out=HOST
    )


def peer_out_of_sight(window: Window) -> Finding | None:
    """The job waits in a collective, the link that carries it is measured and clean, and nothing here is wrong."""
    signals = window.signals
    # Traffic that goes on unchanged while the job slows is not its collective's, which then travels unseen.
    link_is_the_jobs = window.uses_network and (window.fell(window.traffic) or window.traffic.ratio > 1.2)
    clean = fabric.clean_link(window)
    if not (window.has_past and link_is_the_jobs and clean) or window.clock_fell or window.all_in_sight:
        return None
    if not window.starved:
        where = signals.busy.describe("utilisation, as the GPUs wait in a collective", "{:.0%}")
    elif signals.storage_waiters.measured and signals.peer_waiters.now >= window.loss / 4:
        where = signals.peer_waiters.describe("its GPU processes asleep on a lock or socket", "{:.1f}")
    else:
        return None
    evidence = where + window.traffic.describe("sent by the node", "{:,.0f} MiB/s") + clean
    return Finding("straggler", 0.4, "waiting for a slow peer that is out of sight", evidence, shortest_s=INFERRED_S)


def busiest_all_along(window: Window) -> Finding | None:
    """Among a few GPUs, the busiest could as well be a pipeline stage with more to do."""
    if window.gpus <= MOST_LONE_STAGES:
        return None
    signals, gpu = window.signals, window.place("busiest_gpu", at_least=NEARLY_ALWAYS)
    if not (
        gpu and signals.least_busy.now >= 0.9 and signals.busiest_lead.now >= max(0.1, signals.busiest_excess.now / 2)
    ):
        return None
    evidence = signals.busiest_lead.describe(f"lead of {gpu} in SM activity over the next", "{:.0%}")
    return Finding(
        "straggler", 0.62, f"waiting for {gpu}", evidence, gpu, loss=window.slow_clock_costs, rules_out=CLOCKS
    )


RULES = one_gpu_is_busiest, one_node_is_busiest, one_gpu_is_late, peer_out_of_sight
STANDING = (busiest_all_along,)
