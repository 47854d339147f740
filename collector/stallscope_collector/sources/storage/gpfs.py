"""Traffic of each GPFS (IBM Storage Scale) file system. GPFS reports no latency by default."""

from stallscope_collector.machine import Machine, commands
from stallscope_collector.sources import (
    AbsentError,
    Readings,
    SharedState,
    Source,
    SourceError,
    SourceOptions,
    Unparsable,
)
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.storage import mounts
from stallscope_collector.sources.values import divided, integer, total
from stallscope_collector.tables.file_systems import Mount

MMPMON = "/usr/lpp/mmfs/bin/mmpmon"
CALLS = ("_rdc_", "_wc_", "_oc_", "_cc_", "_dir_", "_iu_")
FIX = "run the agent as root: with systemd, set User=root"


class GpfsOptions(SourceOptions, frozen=True):
    mmpmon: tuple[str, ...] = (MMPMON,)
    """How to run `mmpmon`, which needs root."""


class Gpfs(Source):
    name = "gpfs"
    Options = GpfsOptions
    period_s = 5
    patience_s = 15

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (mounted := mounts.of_node(machine, ["gpfs"])):
            raise AbsentError("no GPFS file system is mounted")
        lines = self._ask(machine)
        self._counters.begin_round(machine.monotonic_ms())
        for words in lines:
            fields = dict(zip(words[1::2], words[2::2], strict=False))
            if fields.get("_rc_") != "0" or not (name := fields.get("_fs_")):
                yield Unparsable(1)
                continue
            numbers = {key: integer(fields.get(key)) for key in (*CALLS, "_br_", "_bw_")}
            yield Unparsable(list(numbers.values()).count(None))
            levels = {
                "operations": total(numbers, *CALLS),
                "read_kib": divided(numbers["_br_"], 1024),
                "written_kib": divided(numbers["_bw_"], 1024),
            }
            yield Mount(
                file_system=name,
                fs_type="gpfs",
                mount_point=mounted[name].point if name in mounted else None,
                server=fields.get("_cl_"),
                **self._counters.increases((fields.get("_cl_"), name), levels),
            )

    def _ask(self, machine: Machine) -> list[list[str]]:
        try:
            done = commands.run(machine, [*self.findings.options[self.name].mmpmon, "-p", "-s"], stdin="fs_io_s\n")
        except (FileNotFoundError, PermissionError) as error:
            raise SourceError(f"GPFS is mounted, but mmpmon cannot be run ({error.strerror}): {FIX}") from error
        if " _rc_ 0 " not in done.stdout:
            said = (done.stderr or done.stdout).strip()[:200]
            raise SourceError(f"GPFS is mounted, but mmpmon gave no counters ({said}): check mmgetstate; {FIX}")
        return [words for line in done.stdout.split("\n") if (words := line.split())]


SOURCE = Gpfs
