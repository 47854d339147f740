"""`import-jobs` on simulated sacct rows: how its time and memory grow from a quarter of a million to a million."""

import os
import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.commands import STALLSCOPE, sql

SIZES = 250_000, 1_000_000
MOST_TIME_GROWTH = 1.3
"""For each row."""
MOST_MEMORY_GROWTH = 1.5
"""In all."""
HEADER = "JobID|JobIDRaw|User|Account|State|Submit|Start|End|ElapsedRaw|ExitCode|Partition|NodeList|AllocTRES|JobName"
GPU_SECONDS = "SELECT round(sum(gpus * epoch(end_time - start_time))) AS total FROM grants"


def write_export(path, rows):
    """Every row is a job, as with `sacct -X`. Returns their GPU-seconds."""
    chance, total = random.Random(1), 0
    with path.open("w") as export:
        print(HEADER, file=export)
        for job in range(1, rows + 1):
            submit = 1_735_689_600 + job * 30
            start, elapsed = submit + chance.randrange(3600), chance.randrange(1, 40_000)
            nodes, first = chance.choice([1] * 8 + [2, 8]), chance.randrange(990)
            gpus = nodes * 8 if nodes > 1 else chance.choice([1, 2, 4, 8])
            times = "|".join(time.strftime("%FT%T", time.gmtime(each)) for each in (submit, start, start + elapsed))
            held = f"gpu[{first:03}-{first + nodes - 1:03}]|cpu={gpus * 12},gres/gpu={gpus},node={nodes}"
            print(f"{job}|{job}|u{job % 200}|t{job % 20}|COMPLETED|{times}|{elapsed}|0:0|gpu|{held}|run", file=export)
            total += gpus * elapsed
    return total


def measure(rows):
    """CPU seconds, peak MiB, and whether the stored GPU time is the export's."""
    with TemporaryDirectory() as folder:
        export, data = Path(folder, "sacct.txt"), Path(folder, "data")
        expected = write_export(export, rows)
        command = [STALLSCOPE, "import-jobs", export, "--data", data, "--timezone", "UTC"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        exact = status == 0 and sql(GPU_SECONDS, data) == [{"total": expected}]
    seconds, mib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{rows:>10,} rows {seconds:6.1f} s of CPU {mib:6.0f} MiB, GPU time {'exact' if exact else 'WRONG'}")
    return seconds, mib, exact


def run():
    (small_s, small_mib, small_exact), (large_s, large_mib, large_exact) = map(measure, SIZES)
    scale, slower, larger = SIZES[1] / SIZES[0], large_s / small_s, large_mib / small_mib
    print(f"{scale:g} times the rows take {slower:.2f} times the time and {larger:.2f} times the memory")
    return slower <= scale * MOST_TIME_GROWTH and larger <= MOST_MEMORY_GROWTH and small_exact and large_exact
