"""Less tensor work that is no loss: the job is doing something else, such as evaluation."""

from stallscope_correlator.analysis.attribution.causes import Finding, cpu, storage
from stallscope_correlator.analysis.attribution.window import STEADY_FLOW_MIB, Window
from stallscope_correlator.analysis.attribution.work import OWN_PROGRESS


def another_kind_of_work(window: Window) -> Finding | None:
    """It outranks only what is inferred. A measured fault during evaluation is still a fault."""
    signals = window.signals
    if not window.has_past or window.stopped:
        return None
    as_busy_on_other_units = window.held(signals.sm_work) and window.measure != OWN_PROGRESS
    input_is_flat_out = signals.busiest_helper.now >= cpu.FLAT_OUT or storage.waiting_score(window) > 0
    consumes_all_it_can = window.fed and (signals.read_call_mib.ratio >= 1.05 or (window.starved and input_is_flat_out))
    often_this_low = window.loss <= window.usual_dip + 0.03
    # What was taken for normal had no collectives, so it was an evaluation, and this is training.
    begins_to_exchange = window.loss < 0.3 and signals.rdma_mib.now > 3 * (signals.rdma_mib.normal + STEADY_FLOW_MIB)
    if as_busy_on_other_units or consumes_all_it_can or often_this_low or begins_to_exchange:
        return Finding("working", 0.5, "doing another kind of work", [])
    return None


def work_that_is_not_counted(window: Window) -> Finding | None:
    """A count of training steps stands still through evaluation, while the GPUs work on."""
    signals = window.signals
    gpu_work = signals.sm_work if signals.sm_work.measured else signals.power_work
    if (
        window.measure == OWN_PROGRESS
        and window.stopped
        and gpu_work.ratio >= 0.3
        and not signals.requests_queued.measured
    ):
        return Finding("working", 0.8, "doing work that it does not count", [])
    return None


def no_demand(window: Window) -> Finding | None:
    """A server with an empty queue does all that is asked of it, unless a request that it took is stuck."""
    signals = window.signals
    if signals.requests_queued.now < 0.5 and not (window.stopped and signals.requests_running.now >= 1):
        return Finding("working", 0.965, "keeping up with demand", [])
    return None


def follows_its_users(window: Window) -> Finding | None:
    """A service or a notebook works when it is asked to. Only direct evidence makes less work a fault."""
    if window.signals.on_demand.now > 0.5 and not window.stopped:
        return Finding("working", 0.65, "following demand", [])
    return None


RULES = follows_its_users, another_kind_of_work, work_that_is_not_counted, no_demand
