"""One block of some jobs, beside what is normal for each. This is all that a rule sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stallscope_collector.sources.job.waiting import WAITING
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import GROUP_OF, INDEX, Signals
from stallscope_correlator.analysis.signals.exporter_delay import STALE_S
from stallscope_correlator.analysis.signals.gpu import SATURATED

PROPORTION = 0.3
"""A sign of waiting must be this share of the loss that it explains. Prefetching and overlap hide the rest."""
STEADY_FLOW_MIB = 1
"""Below this rate, reads or traffic are housekeeping and say nothing about a job's progress."""
FULL_CPU = 0.9
"""From this share of one CPU a thread can go no faster."""
WELL_FED = 0.15
"""A GPU that is idle for less of its time does not wait for its host."""
WHOLE = 0.9
"""With this share of its GPUs measured, a job has no unseen rank worth blaming."""
WAITING_IDLE, WAITING_SM, WAITING_POWER = (100 - WAITING[0]) / 100, WAITING[1] / 100, WAITING[2] / 100
"""The agent reads a job's sockets and threads only while its GPUs idle for longer, or are less active, than this."""
SEGMENTS_PER_MIB = 700

_READ_WHILE_WAITING = np.array(
    [INDEX[name] for name, group in GROUP_OF.items() if group.table in ("job_tcp", "job_endpoint", "job_threads")]
)


@dataclass(frozen=True)
class Comparison:
    now: Signals
    normal: Signals
    """All NaN for a job that has no past in this phase."""
    drop: Floats
    """The share of its normal work that is missing. It is 1 for a stop, even without a past."""
    stopped: Mask
    noise: Floats
    """The standard deviation of the drop over half a minute, in its past."""
    past_s: Floats
    has_counters: Mask
    """Whether work is measured well enough to tell a slowdown from another phase."""
    last_stop: np.ndarray[tuple[int], np.dtype[np.str_]]
    """The cause of the block before, if a rule about stops explained it."""

    def __post_init__(self) -> None:
        """Discard the values that would mislead every rule."""
        # The kernel counts a thread that idles in io_uring as waiting for I/O.
        self.now.io_pressure[self.now.in_io_uring > 0] = np.nan
        # A job that is normally busy has these only from the edges of its stalls, which are not its normal.
        normal = self.normal
        is_light = np.where(measured(normal.sm), normal.sm < WAITING_SM, normal.power < WAITING_POWER * normal.rated_w)
        is_busy = ~(is_light | (normal.idle > WAITING_IDLE))
        normal.values[_READ_WHILE_WAITING[:, None], np.flatnonzero(is_busy)] = np.nan

    def rise(self, name: str) -> Floats:
        return np.asarray(getattr(self.now, name) - otherwise(getattr(self.normal, name), 0))

    def fell(self, name: str) -> Mask:
        """The signal has fallen along with the work. Neither this nor `held` is true for what was not measured."""
        return np.asarray(getattr(self.now, name) <= getattr(self.normal, name) * (1 - PROPORTION * self.drop))

    def held(self, name: str) -> Mask:
        return np.asarray(getattr(self.now, name) > getattr(self.normal, name) * (1 - PROPORTION * self.drop))

    def usual(self, name: str) -> Floats:
        return otherwise(getattr(self.normal, name), getattr(self.now, name))

    @cached_property
    def starved(self) -> Mask:
        """Some GPU has nothing to run, as opposed to running slowly or spinning in a collective."""
        return np.asarray(self.rise("idle") >= PROPORTION * self.drop * (1 - otherwise(self.normal.idle, 0)))

    @cached_property
    def works_apart(self) -> Mask:
        """Some GPUs work while others have nothing to run, not even a collective. A rollout ends like that."""
        return (self.now.lately_idle > SATURATED) & ~self.stopped

    @cached_property
    def fed(self) -> Mask:
        """The job takes in data as fast as ever, so nothing on the way in has become slower."""
        return (self.normal.read_mib >= STEADY_FLOW_MIB) & self.held("read_mib") & ~self.stopped

    @cached_property
    def is_whole(self) -> Mask:
        """By its scheduler's count, the job has no GPU that is not measured."""
        return self.now.coverage >= WHOLE

    @cached_property
    def may_span_nodes(self) -> Mask:
        return (self.now.nodes > 1) | ~self.is_whole

    @cached_property
    def uses_rdma(self) -> Mask:
        """The job's collectives travel by RDMA, so the node's TCP is somebody else's."""
        return self.may_span_nodes & (self.usual("exchanged_mib") >= STEADY_FLOW_MIB)

    @cached_property
    def uses_tcp(self) -> Mask:
        by_node = otherwise(self.usual("sent_mib"), self.usual("segments_out") / SEGMENTS_PER_MIB)
        sent_mib = np.fmax(by_node, otherwise(self.now.own_sent_mib, self.now.own_segments / SEGMENTS_PER_MIB))
        return self.may_span_nodes & ~self.uses_rdma & (sent_mib >= STEADY_FLOW_MIB)

    @cached_property
    def has_peers(self) -> Mask:
        within_node = np.fmax(self.usual("nvlink_mib"), self.usual("loopback_mib")) >= STEADY_FLOW_MIB
        return self.uses_rdma | self.uses_tcp | within_node | (self.now.nodes > 1)

    @cached_property
    def is_stale(self) -> Mask:
        """Each GPU reading is the mean of many seconds, in which a short stop looks like a slow stretch."""
        return self.now.reading_age_s > STALE_S

    @cached_property
    def is_scraped(self) -> Mask:
        """Only exporters tell of it, so every signal is a mean of many seconds, and none is of a process."""
        return self.now.scrape_s > 0

    @cached_property
    def may_be_saving(self) -> Mask:
        """In a scraped mean, the waiting for a checkpoint's large writes looks like waiting for slow reads."""
        written_mib = np.where(measured(self.drop), self.rise("mount_written_mib"), self.usual("mount_written_mib"))
        return self.is_scraped & (written_mib >= STEADY_FLOW_MIB)

    @cached_property
    def mostly_writes(self) -> Mask:
        """Its nodes write more than they read."""
        now = self.now
        return np.fmax(now.disk_written_mib, now.mount_written_mib) > np.fmax(now.disk_read_mib, now.mount_read_mib)

    @cached_property
    def lacks_demand(self) -> Mask:
        """A server with an empty queue does all that is asked of it. A service that has no count may be doing so."""
        queued = self.now.requests_queued
        return np.where(measured(queued), queued < 0.5, self.now.on_demand > 0)
