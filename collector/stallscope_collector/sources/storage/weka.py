"""This client's traffic to WEKA, from WEKA's exporter, which gives rates and means for each past minute."""

import re
from collections import defaultdict
from collections.abc import Collection

from prometheus_client.samples import Sample

from stallscope_collector.machine import Machine, http_pages, read_optional
from stallscope_collector.sources import (
    AbsentError,
    Readings,
    SharedState,
    Source,
    SourceError,
    Unparsable,
    Unreadable,
    exposition,
)
from stallscope_collector.sources.page_options import PageOptions
from stallscope_collector.sources.storage import mounts
from stallscope_collector.tables.file_systems import Mount

LOCAL_EXPORTER = "http://localhost:8150/metrics"  # Without `url`, it is tried while WEKA is mounted.
MINUTE_S = 60
NOT_LISTED_FIX = "set `backends_only: False` in its exporter, or set host_name in [agent.sources.weka]"
OLDEST_S = 240
HIGHEST_VALUE = 1e15
TIMESTAMP = re.compile(r"^weka_stats\{.*\} \S+ (\d{13})\s*$", re.MULTILINE | re.ASCII)
IDLE: dict[str, int | None] = dict.fromkeys(("operations", "read_kib", "written_kib", "wait_ms"), 0)
LATENCIES = {"READS": "READ_LATENCY", "WRITES": "WRITE_LATENCY"}


class WekaOptions(PageOptions, frozen=True):
    host_name: str | None = None
    """What WEKA calls this node, if not by its host name."""


class Weka(Source):
    name = "weka"
    Options = WekaOptions
    period_s = MINUTE_S
    patience_s = 45

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._cluster: str | None = None
        """Known once the exporter has listed this host. From then on, a minute without it had no traffic."""
        self._last_minute: int | None = None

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
        yield from self._latest_minute(text, host, mount.point if mount else None, tick)

    def _latest_minute(self, text: str, host: str, mount_point: str | None, tick: int) -> Readings:
        """The page has several minutes of each series, and leaves out every value that is 0."""
        page = exposition.parse(text, lambda line: line.startswith("weka_stats{") and host in line)
        yield Unparsable(page.damaged_lines)
        own = [each for each in page.samples if each.labels.get("host_name", "").partition(".")[0] == host]
        self._cluster = own[-1].labels.get("cluster", "") if own else self._cluster
        minute = max((int(ms) // 1000 // MINUTE_S for ms in TIMESTAMP.findall(text)), default=None)
        if self._cluster is None:
            yield Unreadable(f"WEKA's statistics of {host} (unless it is idle, {NOT_LISTED_FIX})")
        elif 'category="ops"' not in text or (minute and tick - minute * MINUTE_S > OLDEST_S):
            yield Unreadable("WEKA's statistics: its exporter has no `ops` of the last minutes")
        elif minute is None or minute != self._last_minute:
            self._last_minute = minute
            # Other categories, such as `ops_driver`, repeat the same requests under the same names.
            ops = [each for each in own if each.labels.get("category") == "ops"]
            latest = [each for each in ops if not each.timestamp or float(each.timestamp) // MINUTE_S == minute]
            valid = [each for each in latest if 0 <= each.value < HIGHEST_VALUE]
            yield Unparsable(len(latest) - len(valid))
            yield Mount(
                file_system=mounts.WEKA,
                fs_type=mounts.WEKA,
                mount_point=mount_point,
                server=self._cluster or None,
                interval_ms=MINUTE_S * 1000,
                **(_over_a_minute(valid) if latest or page.damaged_lines else IDLE),
            )


def _over_a_minute(samples: Collection[Sample]) -> dict[str, int | None]:
    by_process = defaultdict[str, dict[str, float]](dict)
    for sample in samples:
        by_process[sample.labels.get("node_id", "")][sample.labels.get("stat", "")] = sample.value
    processes = by_process.values()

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
