"""Limits a worker process with the kernel's means: priority, Landlock and a memory limit."""

import mmap
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

import stallscope_collector
import stallscope_correlator
from stallscope_correlator.serving.sql_port import landlock

NICENESS = 10
_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/etc/localtime", "/dev/urandom"),
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/sys/vm", "/sys/devices/system", "/sys/fs/cgroup"),
)


def enter(tables: Path, scratch: Path) -> None:
    """Call it before any thread starts: priority and Landlock pass only to later ones."""
    os.nice(NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # Some containers forbid it.
        Path("/proc/self/oom_score_adj").write_text("1000")
    if landlock.version():
        libraries = [f"{sys.base_prefix}/lib", *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))]
        code = [*sys.path, *libraries, *stallscope_collector.__path__, *stallscope_correlator.__path__]
        landlock.confine([tables, *map(Path, (*code, *_SYSTEM))], writable=scratch)


def limit_growth(megabytes: int) -> None:
    """DuckDB's own limit misses what one value takes, such as a list of a hundred million numbers."""
    limit = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE + megabytes * 2**20
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if hard == resource.RLIM_INFINITY or limit < hard:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
