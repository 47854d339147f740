"""What `import-prometheus` costs. A stand-in serves stock exporters' series, and its own CPU time is not counted.

IMPORT_GPUS (256) and IMPORT_DAYS (30) give the size. Each node runs jobs of four hours, of which the last is idle.
"""

import json
import os
import re
import resource
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.inputs.importing.prometheus import hosts
from tests.support.commands import STALLSCOPE, output, sql

BEGAN, JOB_S = 1_767_225_600, 4 * HOUR
GPUS, DAYS = int(os.environ.get("IMPORT_GPUS", "256")), int(os.environ.get("IMPORT_DAYS", "30"))
NODES = [f"gpu{number:04}" for number in range(GPUS // 8)]
# What each field reads under load, and when idle.
FIELDS = {
    "DEV_GPU_UTIL": (95, 0),
    "DEV_MEM_COPY_UTIL": (40, 0),
    "PROF_GR_ENGINE_ACTIVE": (0.95, 0),
    "PROF_PIPE_TENSOR_ACTIVE": (0.5, 0),
    "PROF_DRAM_ACTIVE": (0.3, 0),
    "DEV_FB_USED": (60_000, 0),
    "PROF_PCIE_TX_BYTES": (2e8, 1e5),
    "PROF_PCIE_RX_BYTES": (9e8, 1e5),
    "DEV_POWER_USAGE": (640, 80),
    "DEV_SM_CLOCK": (1900, 345),
    "DEV_MEM_CLOCK": (2600, 2600),
    "DEV_GPU_TEMP": (65, 30),
    "DEV_MEMORY_TEMP": (70, 35),
    "DEV_PCIE_REPLAY_COUNTER": (0, 0),
    "DEV_ROW_REMAP_FAILURE": (0, 0),
    "DEV_CORRECTABLE_REMAPPED_ROWS": (0, 0),
    "DEV_UNCORRECTABLE_REMAPPED_ROWS": (0, 0),
}
LEVELS = {f"DCGM_FI_{name}": levels for name, levels in FIELDS.items()} | dict.fromkeys(
    hosts.PATTERN.split("|"), (1, 1)
)
VARIANTS = 11


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        data = _matrix(asked) if "query" in asked else json.dumps(list(LEVELS))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'{{"data":{data}}}'.encode())

    def log_message(self, *_):
        pass


def _matrix(asked):
    metric, ends = re.search(r"(\w+)\{", asked["query"])[1], np.arange(int(asked["start"]), int(asked["end"]) + 1, 60)
    level, random = np.where((ends - 60) % JOB_S < 3 * HOUR, *LEVELS[metric]), np.random.default_rng(ends[0])
    noisy = ((level * random.normal(1, 0.01, len(ends))).round(6) for _ in range(VARIANTS))
    points = [",".join(f'[{end},"{value}"]' for end, value in zip(ends, each, strict=True)) for each in noisy]
    devices = range(1 if metric.startswith("node") and "infiniband" not in metric else 8)
    labels = (
        {"instance": f"{node}:9400", "UUID": f"GPU-{node}-{n}", "gpu": str(n), "device": f"mlx5_{n}", "port": "1"}
        for node in NODES
        for n in devices
    )
    series = (f'{{"metric":{json.dumps(each)},"values":[{points[n % VARIANTS]}]}}' for n, each in enumerate(labels))
    return f'{{"result":[{",".join(series)}]}}'


def _cpu_s(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output(STALLSCOPE, *arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run():
    until = BEGAN + DAYS * DAY
    jobs = (f"{node}-{t},{node},8,{t},{t + JOB_S}\n" for node in NODES for t in range(BEGAN, until, JOB_S))
    with TemporaryDirectory() as scratch, HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        data, url = Path(scratch, "data"), f"http://127.0.0.1:{server.server_port}"
        (listing := Path(scratch, "jobs.csv")).write_text("job,nodes,gpus,start,end\n" + "".join(jobs))
        reading_s = _cpu_s("import-prometheus", url, "--from", BEGAN, "--to", until, "--data", data)
        judging_s = _cpu_s("import-jobs", listing, "--data", data)
        server.shutdown()
        booked = sql("SELECT state, sum(gpu_ms) / 3.6e6 AS hours FROM ledger_hours GROUP BY state ORDER BY state", data)
        stored_mib = sum(path.stat().st_size for path in data.rglob("*.parquet")) / 2**20
    print("GPU-hours: " + ", ".join(f"{row['state']} {row['hours']:,.0f}" for row in booked))
    print(
        f"Simulated: {DAYS} days of {GPUS} GPUs take {reading_s:.0f} s of CPU to read and {judging_s:.0f} s to book to "
        f"jobs, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:,.0f} MiB of memory and "
        f"{stored_mib:,.0f} MiB of disk"
    )
    return {row["state"]: row["hours"] for row in booked} == {"idle": 6 * GPUS * DAYS, "working": 18 * GPUS * DAYS}
