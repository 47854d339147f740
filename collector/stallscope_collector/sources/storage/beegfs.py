"""The state of each BeeGFS target. The BeeGFS client has no request counters."""

import re

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Readings,
    SharedState,
    Source,
    SourceError,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.storage import mounts
from stallscope_collector.sources.storage.hang_detection import any_hung
from stallscope_collector.tables.file_systems import Mount, MountTarget

CLIENTS = "/proc/fs/beegfs"
SETTING = re.compile(r"^(cfgFile|sysMgmtdHost) = (\S+)", re.MULTILINE)
TARGET = re.compile(r"\[Target ID: (\d+)\] @ .*: (Online|Probably-offline|Offline) / (Good|Needs-resync|Bad)\s*")


class BeeGfs(Source):
    name = "beegfs"
    period_s = 5

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._full_scan_due = Interval(30)

    def sample(self, machine: Machine, tick: int) -> Readings:
        mounted, clients = mounts.of_node(machine, ["beegfs"]), entries_optional(machine, CLIENTS)
        if not clients and mounted:
            raise SourceError(f"BeeGFS is mounted, but {CLIENTS} cannot be read: give the agent the host's /proc")
        if not clients:
            raise AbsentError("no BeeGFS file system is mounted")
        full_scan = self._full_scan_due.due(tick)
        for client in clients:
            settings = dict(SETTING.findall(read_optional(machine, f"{CLIENTS}/{client}/config")))
            its_own = (each for each in mounted.values() if each.config_file == settings.get("cfgFile"))
            mount = next(iter(mounted.values()) if len(mounted) == len(clients) == 1 else its_own, None)
            name, server = mount.name if mount else client, settings.get("sysMgmtdHost")
            unreachable = []
            for kind in ("meta", "storage"):
                reachable = set()
                if not (text := read_optional(machine, f"{CLIENTS}/{client}/{kind}_target_state")):
                    yield Unreadable(f"BeeGFS's {kind} targets (let the agent read {CLIENTS})")
                targets = [TARGET.fullmatch(line) for line in text.split("\n") if line.strip()]
                yield Unparsable(targets.count(None))
                for number, reachability, consistency in (each.groups() for each in targets if each):
                    reachable.add(reachability == "Online")
                    healthy = reachability == "Online" and consistency == "Good"
                    if full_scan or not healthy:
                        yield MountTarget(file_system=name, target=f"{kind}{number}", healthy=int(healthy))
                # One offline target may have a mirror, so `hung` is known only if all or none are online.
                unreachable.append(int(True not in reachable) if len(reachable) == 1 else None)
            point, hung = mount.point if mount else None, any_hung(unreachable)
            yield Mount(file_system=name, fs_type="beegfs", mount_point=point, server=server, hung=hung)


SOURCE = BeeGfs
