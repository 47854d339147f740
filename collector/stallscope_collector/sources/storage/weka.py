"""This client's traffic to WEKA, from WEKA's exporter. That has rates and means over a past minute, not counters."""

from collections import defaultdict
from collections.abc import Collection

from stallscope_collector.machine import Machine, http_pages, read_optional
from stallscope_collector.sources import AbsentError, Readings, Source, SourceError, Unparsable, exposition
from stallscope_collector.sources.page_options import PageOptions
from stallscope_collector.sources.storage import mounts
from stallscope_collector.tables.file_systems import Mount

LOCAL_EXPORTER = "http://localhost:8150/metrics"  # Without `url`, it is tried while WEKA is mounted.
MINUTE_S = 60
HIGHEST_VALUE = 1e15
LATENCIES = {"READS": "READ_LATENCY", "WRITES": "WRITE_LATENCY"}


class WekaOptions(PageOptions, frozen=True):
    host_name: str | None = None
    """What WEKA calls this node, if not by its host name."""


class Weka(Source):
    name = "weka"
    Options = WekaOptions
    period_s = MINUTE_S
    patience_s = 45

    def sample(self, machine: Machine, tick: int) -> Readings:
        options = self.findings.options[self.name]
        mount = mounts.of_node(machine, [mounts.WEKA]).get(mounts.WEKA)
        if not mount and not options.url:
            raise AbsentError("no WEKA file system is mounted")
        host = (options.host_name or read_optional(machine, "/proc/sys/kernel/hostname")).strip().partition(".")[0]
        try:
            text = http_pages.fetch(machine, options.url or LOCAL_EXPORTER, timeout_s=30)
        except OSError as error:
            raise SourceError(f"WEKA's exporter does not answer ({error}): set url in [agent.sources.weka]") from error
        page = exposition.parse(text, lambda line: line.startswith("weka_stats{") and host in line)
        yield Unparsable(page.damaged_lines)
        processes, cluster = defaultdict[str, dict[str, float]](dict), None
        for _, labels, value, *_ in page.samples:
            # Other categories, such as `ops_driver`, repeat the same requests under the same names.
            if labels.get("category") == "ops" and labels.get("host_name", "").partition(".")[0] == host:
                if 0 <= value < HIGHEST_VALUE:
                    processes[labels.get("node_id", "")][labels.get("stat", "")] = value
                    cluster = labels.get("cluster")
                else:
                    yield Unparsable(1)
        if not processes:
            raise SourceError(f"WEKA's exporter has no `ops` for {host}: enable them for clients, or set host_name")
        yield Mount(
            file_system=mounts.WEKA,
            fs_type=mounts.WEKA,
            mount_point=mount.point if mount else None,
            server=cluster,
            interval_ms=MINUTE_S * 1000,
            **_over_a_minute(processes.values()),
        )


def _over_a_minute(processes: Collection[dict[str, float]]) -> dict[str, int | None]:
    def summed(*stats: str, divisor: int = 1) -> int | None:
        rates = [each[stat] for each in processes for stat in stats if stat in each]
        return round(sum(rates) * MINUTE_S / divisor) if rates else None

    for each in processes:
        waits = [(each[rate], each.get(latency)) for rate, latency in LATENCIES.items() if rate in each]
        if waits and all(latency is not None for rate, latency in waits if rate):
            each["waited_us"] = sum(rate * (latency or 0) for rate, latency in waits)
    return {
        "operations": summed(*LATENCIES),
        "read_kib": summed("READ_BYTES", divisor=1024),
        "written_kib": summed("WRITE_BYTES", divisor=1024),
        "wait_ms": summed("waited_us", divisor=1000),
    }


SOURCE = Weka
