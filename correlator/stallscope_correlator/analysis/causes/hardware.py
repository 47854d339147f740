"""A GPU is lost, has memory errors, or has a degraded PCIe link or NVLink."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.comparison import STEADY_FLOW_MIB
from stallscope_correlator.analysis.causes.rule import HALF, Rule, Search, Tier
from stallscope_correlator.analysis.signals.arrays import Floats, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals

ERROR_STORM = 100
"""Errors a second. Each costs microseconds, so fewer cost nothing that could be measured."""
NARROWER = 0.25
"""A link degrades by at least a step of its rate or a quarter of its lanes."""
ANY = 1e-3

_rule = partial(Rule, "hardware", Tier.DEVICE, is_defect=True)


def _fatal(summary: str, signal: str) -> Rule:
    return _rule(summary, signal, rise=ANY, is_stop=True, search=Search(signal))


def _missing_pcie(signals: Signals) -> Floats:
    return 1 - signals.pcie_mib / np.fmax(signals.best_pcie_mib, signals.pcie_rated_mib)


def _pcie_load(signals: Signals) -> Floats:
    """Older GPUs do not report it, but what a node sends by RDMA has crossed their links."""
    return otherwise(signals.pcie_load, np.minimum(signals.rdma_mib / signals.pcie_mib, 1))


FATAL = (
    _fatal("{part} is lost", "lost"),
    _fatal("{part} reported a fault", "gpu_fault"),
    _fatal("an NVSwitch on {part} reported a fault", "nvswitch_fault"),
    _fatal("{part} has uncorrected memory errors", "uncorrected_errors"),
    # The fault is over in an instant. The job that it stopped is not hung, nor waiting for a link that errs.
    _rule(
        "stopped by a GPU fault",
        is_stop=True,
        when=lambda job: job.stopped & (job.last_stop == "hardware"),
    ),
)

DEGRADED = (
    _rule(
        "{part} is slowed by memory errors",
        "corrected_errors",
        rise=ERROR_STORM,
        level=ERROR_STORM,
        cost=lambda signals: signals.activity_gap,
        search=Search("corrected_errors"),
    ),
    _rule(
        "{part} has a degraded PCIe link",
        lambda signals: 1 / signals.pcie_mib,
        rise=0,
        growth=1 / (1 - NARROWER),
        evidence=("pcie_mib", "pcie_load"),
        search=Search("pcie_mib", scale=np.reciprocal),
    ),
    _rule(
        "{part} has a degraded PCIe link",
        _missing_pcie,
        level=NARROWER,
        # A wider link would save that share of the time in which this one is busy, or in which its GPU waits for it.
        cost=lambda signals: np.fmax(_missing_pcie(signals) * _pcie_load(signals), signals.gpu_lag),
        evidence=("pcie_mib", "pcie_load"),
        search=Search("pcie_mib", scale=np.reciprocal),
    ),
    _rule("{part} has lost NVLinks", "nvlinks_down", rise=HALF, search=Search("nvlinks_down", ("nvlink_domain",))),
    # Some boards leave links unused, so without a past only its peers say how many a GPU should have.
    _rule(
        "{part} has lost NVLinks",
        lambda signals: signals.nvlinks_down - signals.fewest_nvlinks_down,
        level=HALF,
        cost=lambda signals: (signals.busy - signals.computing) * (signals.nvlink_mib >= STEADY_FLOW_MIB),
        evidence=("nvlinks_down",),
        search=Search("nvlinks_down", ("nvlink_domain",)),
    ),
    _rule(
        "{part} has a link that errs",
        "gpu_link_errors",
        rise=ERROR_STORM,
        search=Search("gpu_link_errors", ("nvlink_domain",)),
    ),
)
