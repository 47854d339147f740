"""A GPU is lost, has memory errors, or has a degraded PCIe link or NVLink."""

from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.causes import Finding
from stallscope_correlator.analysis.attribution.window import LINK_EFFICIENCY, MOSTLY, Window

ERROR_STORM = 100


def broken_gpu(window: Window) -> Finding | None:
    signals = window.signals
    if signals.gpu_lost.now > 0.3:
        finding = _fault(window, 0.99, "is lost", ["the driver reports it lost or in need of a reset"])
    elif signals.hardware_event.now > 0.3:
        device = window.place("event_place")
        finding = Finding("hardware", 0.98, f"{device} reported a fault", [window.place("event") or ""], device)
    elif signals.memory_errors.now > 0:
        finding = _fault(window, 0.97, "has uncorrected memory errors", ["its count of uncorrected ECC errors rose"])
    else:
        return None
    return replace(finding, fatal=True)


def error_storm(window: Window) -> Finding | None:
    errors = window.signals.corrected_errors
    if not errors.rise >= ERROR_STORM:
        return None
    return _fault(window, 0.785, "is slowed by memory errors", errors.describe("corrected memory errors", "{:,.0f}/s"))


def still_stopped(window: Window) -> Finding | None:
    """The job that a fault stopped is not hung or idle of its own accord, nor waiting for a link that errs."""
    if window.so_far and window.so_far.cause == "hardware" and window.stopped:
        fatal = window.so_far.fatal
        return Finding(
            "hardware", 0.78 if fatal else 0.74, "stopped by a GPU fault", ["no work since the fault"], fatal=fatal
        )
    return None


def degraded_link(window: Window) -> Finding | None:
    signals = window.signals
    evidence = []
    # An idle GPU slows its PCIe link to save power.
    all_work = signals.usual_busy.now - signals.busy_gap.now >= 0.1 and signals.busy.now >= 0.1
    if signals.pcie_width.ratio <= 0.75 and all_work and not window.stopped:
        evidence += signals.pcie_width.describe("PCIe lanes", "{:.0f}")
    if signals.pcie_generation.rise <= -0.75 and signals.least_busy.now >= 0.3 and not window.starved:
        evidence += signals.pcie_generation.describe("PCIe generation", "{:.0f}")
    if signals.nvlinks_up.normal - signals.nvlinks_up.now >= 0.5:
        evidence += signals.nvlinks_up.describe("active NVLinks", "{:.0f}")
    if signals.gpu_link_errors.rise >= ERROR_STORM:
        evidence += signals.gpu_link_errors.describe("PCIe replays and NVLink errors", "{:,.0f}/s")
    return _fault(window, 0.79, "has a degraded link", evidence) if evidence else None


def _fault(window: Window, score: float, what: str, evidence: list[str]) -> Finding:
    gpu = window.place("faulty_gpu")
    return Finding("hardware", score, f"{gpu or 'a GPU'} {what}", evidence, gpu)


def narrow_all_along(window: Window) -> Finding | None:
    signals = window.signals
    if not signals.pcie_lag.now >= 0.25:
        return None
    evidence = signals.pcie_lag.describe("PCIe capacity missing, against its peers", "{:.0%}")
    evidence += signals.pcie_load.describe("load on that link", "{:.0%}")
    finding = _fault(window, 0.79, "has a degraded link", evidence)
    loss = window.slow_link_costs(signals.pcie_lag, signals.pcie_load)
    # What it carries goes on through a network port, and a wider link would only wait for that.
    beyond_the_port = (signals.pcie_load.now - signals.port_load.now) / LINK_EFFICIENCY
    loss = beyond_the_port if beyond_the_port < loss else loss
    # A GPU that waits for its copies idles, while the others spin for it.
    is_late = window.place("idlest_gpu", at_least=MOSTLY) == finding.suspect
    return replace(finding, loss=max(loss, signals.busy_gap.now) if is_late else loss)


RULES = broken_gpu, error_storm, still_stopped, degraded_link
STANDING = (narrow_all_along,)
