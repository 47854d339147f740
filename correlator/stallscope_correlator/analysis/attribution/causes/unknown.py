"""Lost time that nothing explains. It says what was looked at, so that a person knows where not to."""

from stallscope_correlator.analysis.attribution import sight
from stallscope_correlator.analysis.attribution.causes import INFERRED_S, Finding
from stallscope_correlator.analysis.attribution.window import Window


def unexplained(window: Window) -> Finding | None:
    signals = window.signals
    # A healthy job may run far below 100 %. With no past, that is suspect only when nothing can vouch for it.
    if not (window.has_past or window.stopped or (window.loss >= 0.6 and not signals.processes.measured)):
        return None
    if signals.on_demand.now > 0.5:  # Its users are reason enough.
        return None
    # Some jobs wander. With every layer in sight and sound, a loss must stand well clear of that.
    if window.loss < 0.1 + 2 * window.noise and not (window.ongoing or sight.blind_layers(window)):
        return None
    evidence = [
        *signals.busy.describe("utilisation", "{:.0%}"),
        *signals.clock_mhz.describe("SM clock", "{:,.0f} MHz"),
        *signals.cpu_pressure.describe("the job's CPU pressure", "{:.0%}"),
        *signals.io_pressure.describe("the job's I/O pressure", "{:.0%}"),
        *signals.disk_queue.describe("longest disk queue on the node", "{:.1f}"),
        *signals.retransmits.describe("TCP retransmits on the node", "{:,.0f}/s"),
    ]
    return Finding("unknown", 0.2, "slow for no reason that was measured", evidence, shortest_s=INFERRED_S)


RULES = (unexplained,)
