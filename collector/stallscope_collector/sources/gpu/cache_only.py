"""Makes the rows of GPUs that an exporter or a tool reports, but no driver does."""

from collections.abc import Sequence

from stallscope_collector.sources import Interval, Readings, SharedState, Unparsable, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import providers
from stallscope_collector.sources.gpu.cached_readings import Cached, Card, drop_stuck_activity
from stallscope_collector.tables.gpu import Gpu, GpuCounters, GpuHolder


class CacheOnlyGpus:
    def __init__(self, findings: SharedState) -> None:
        self._findings = findings
        self._ecc = Counters()
        self._info_due = Interval(60)
        self._previous: dict[str | None, Card] = {}

    def rows(self, gpus: Sequence[Cached], now_ms: int, tick: int) -> Readings:
        previous, self._previous = self._previous, {each.card.info.gpu: each.card for each in gpus}
        info_due = self._info_due.due(tick)
        self._ecc.begin_round(now_ms)
        for cached in gpus:
            card, uuid = cached.card, cached.card.info.gpu
            row = Gpu(gpu=uuid, lost=0, activity_age_ms=cached.age_ms)
            cached.fill(row)
            providers.count_new_errors(row, self._ecc)
            yield Unparsable(drop_stuck_activity(row))
            yield row
            if card.missing:
                yield Unreadable(card.missing)
            if info_due or uuid not in previous:
                yield card.info
            if card is not previous.get(uuid):
                yield GpuCounters(gpu=uuid, **card.counters)
            if card.workloads is not None and uuid not in self._findings.gpu_processes:
                yield from _holders(cached, card.workloads) or [GpuHolder(gpu=uuid)]


def _holders(cached: Cached, workloads: set[str]) -> list[GpuHolder]:
    uuid, instances = cached.card.info.gpu, cached.card.instances
    in_instances = [
        GpuHolder(gpu=uuid, workload=name, mig_instance=number, sharing="mig", **cached.instance_columns(number))
        for number, instance in sorted(instances.items())
        for name in sorted(instance.workloads)
    ]
    others = workloads - {each.workload for each in in_instances}
    sharing = "mig" if instances else None
    return in_instances + [GpuHolder(gpu=uuid, workload=name, sharing=sharing) for name in sorted(others)]
