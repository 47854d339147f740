"""The GPUs wait for a host or cgroup that is short of memory. It outranks storage: thrashing also waits for I/O."""

from functools import partial

from stallscope_correlator.analysis.causes.hardware import ANY
from stallscope_correlator.analysis.causes.rule import DOUBLED, HALF, Rule, Search, Tier
from stallscope_correlator.analysis.causes.storage import NOTICEABLE

SWAPPING_PAGES, THRASHING_FAULTS = 1000, 100
"""Each a second. At a millisecond for each fault, fewer cost under a tenth of the time."""

_rule = partial(Rule, "memory", summary="short of host memory", starves=True)

FATAL = (
    Rule(
        "memory",
        Tier.DEVICE,
        "stopped after the kernel killed one of its processes for lack of memory",
        "oom_killed",
        rise=ANY,
        is_stop=True,
        when=lambda job: job.stopped,
        search=Search("oom_killed"),
    ),
)

RULES = (
    _rule(
        Tier.JOB,
        signal="memory_pressure",
        rise=NOTICEABLE,
        level=NOTICEABLE,
        measures_time=True,
        # Slow storage also raises memory pressure a little, whenever an evicted page is read again.
        when=lambda job: ~(job.rise("memory_pressure") < job.rise("io_pressure") / 2),
        evidence=("major_faults",),
        search=Search("memory_pressure"),
    ),
    _rule(
        Tier.JOB,
        signal="memory_waiters",
        rise=HALF,
        growth=DOUBLED,
        evidence=("major_faults",),
        search=Search("memory_waiters"),
    ),
    _rule(
        Tier.NODE,
        signal="swap_in",
        rise=SWAPPING_PAGES,
        when=lambda job: job.rise("major_faults") >= THRASHING_FAULTS,
        evidence=("major_faults",),
        search=Search("swap_in"),
    ),
)
