"""What reading Prometheus costs both ends: a poll of a large site, its first answer, and an import.

The server is a real Prometheus. POLLED_NODES (1024), IMPORT_GPUS (256) and IMPORT_HOURS (6) give the sizes. The
series are those of simulated stock exporters, scraped every 30 s, with one node's repeated for all.
"""

import os
import re
import resource
import time
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

from stallscope_collector.clock import HOUR
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.inputs.prometheus.follower import LONGEST_STEP_S
from stallscope_correlator.inputs.prometheus.reader import reader_for
from tests.support import alerts, exporters
from tests.support.commands import STALLSCOPE, eventually, free_port, output, running, sql
from tests.support.prometheus import prometheus
from tests.support.simulated_exporters.scraper import Site

BEGAN, JOB_S, SIMULATED_S = 1_767_225_600, 2 * HOUR, 600
FIRST_ANSWER_S = 300
NODES, GPUS, HOURS = (
    int(os.environ.get(name, default))
    for name, default in (("POLLED_NODES", 1024), ("IMPORT_GPUS", 256), ("IMPORT_HOURS", 6))
)


class Fleet:
    """Nodes that repeat nine simulated minutes of one node. Counters fall at each repeat, as after a reset."""

    def __init__(self, nodes, duration_s, began=BEGAN):
        self._nodes, self._duration_s = nodes, duration_s
        plan = alerts.cluster([alerts.SMALL_JOB | {"nodes": 2, "shape": "language"}], [], SIMULATED_S, began)
        self._families = exporters.families(exporters.for_scraping(plan), Site(30))

    def samples(self):
        for family in self._families:
            for labels, times, values in zip(family.labels.to_dicts(), family.time, family.value, strict=True):
                if labels["instance"].startswith("gpu01:"):
                    yield from self._repeated(family.name, labels, int(times[0]), values[2:].tolist())

    def _repeated(self, name, labels, first, values):
        series = ",".join(f'{label}="{text}"' for label, text in labels.items() if text)
        for number in range(self._nodes):
            own = series.replace("gpu01", f"n{number:04}").replace("GPU-00000000", f"GPU-{number:08}")
            for scrape in range(self._duration_s // 30):
                if (value := values[scrape % len(values)]) == value:
                    yield f"{name}{{{own}}}", value, first + 30 * scrape


def _server_metric(url, pattern):
    with urllib.request.urlopen(f"{url}/metrics") as page:
        return sum(map(float, re.findall(rf"(?m)^{pattern} (.+)$", page.read().decode())))


def _load(url):
    """The server's CPU seconds, requests and bytes so far."""
    api = r'\{[^}]*handler="/api[^}]*\}'
    names = "process_cpu_seconds_total", f"prometheus_http_requests_total{api}"
    return [_server_metric(url, each) for each in (*names, f"prometheus_http_response_size_bytes_sum{api}")]


def _poll(folder):
    with prometheus(folder, Fleet(NODES, 300)) as url:
        reader = reader_for(PrometheusSettings(url=url), LONGEST_STEP_S)
        reader.read(BEGAN + 210, BEGAN + 240)
        before, began = _load(url), time.process_time()
        page = reader.read(BEGAN + 240, BEGAN + 270)
        own_s, (server_s, requests, size) = (
            time.process_time() - began,
            (b - a for a, b in zip(before, _load(url), strict=True)),
        )
    series = sum(1 for _ in Fleet(1, 30).samples())
    text = (
        f"a poll of {NODES:,} nodes with {series} series each is {requests:.0f} queries and "
        f"{size / 2**20:.1f} MiB, and takes "
        f"{server_s:.1f} s of the server's CPU and {own_s:.1f} s of the correlator's"
    )
    return text, page.frames["gpu"]["gpu"].n_unique() == 8 * NODES


def _data_with_jobs(folder, rows):
    data, listing = folder / "data", folder / "jobs.csv"
    listing.write_text("job,nodes,gpus,start,end\n" + "".join(rows))
    output(STALLSCOPE, "import-jobs", listing, "--data", data)
    return data


def _first_answer(folder):
    """From `stallscope up` until the ledger has work of every job. The series reach into the near future."""
    began = int(time.time()) // 60 * 60 - SIMULATED_S
    jobs = (f"{n},n{n:04},8,{began},{began + JOB_S}\n" for n in range(NODES))
    data = _data_with_jobs(folder, jobs)
    working = "SELECT count(DISTINCT job) AS jobs FROM ledger WHERE state = 'working'"
    with prometheus(folder, Fleet(NODES, 2 * SIMULATED_S, began)) as url:
        started = time.monotonic()
        with running(STALLSCOPE, "up", "--prometheus", url, "--data", data, "--listen", f"127.0.0.1:{free_port()}"):
            eventually(lambda: sql(working, data) == [{"jobs": NODES}], patience_s=2 * FIRST_ANSWER_S)
            taken_s = time.monotonic() - started
    text = f"all its jobs are in the ledger {taken_s:.0f} s after the start (target: {FIRST_ANSWER_S} s)"
    return text, taken_s < FIRST_ANSWER_S


def _cpu_s(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output(STALLSCOPE, *arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _import(folder):
    until = BEGAN + HOURS * HOUR
    jobs = (f"{n}-{t},n{n:04},8,{t},{t + JOB_S}\n" for n in range(GPUS // 8) for t in range(BEGAN, until, JOB_S))
    data = _data_with_jobs(folder, jobs)
    with prometheus(folder, Fleet(GPUS // 8, HOURS * HOUR)) as url:
        whole_s = _cpu_s("import-prometheus", url, "--from", BEGAN, "--to", until, "--data", data)
    analysing_s = _cpu_s("import-prometheus", "--data", data)
    [booked] = sql("SELECT sum(gpu_ms) / 3.6e6 AS hours FROM ledger_hours WHERE state <> 'unmeasured'", data)
    stored_mib = sum(path.stat().st_size for path in data.rglob("*.parquet")) / 2**20
    text = (
        f"{HOURS} hours of {GPUS} GPUs take {whole_s:.0f} s of CPU to import, of which {analysing_s:.0f} s to analyse, "
        f"and {stored_mib:,.1f} MiB of disk"
    )
    return text, booked["hours"] > 0.99 * GPUS * HOURS


def run():
    results = []
    for part in (_poll, _first_answer, _import):
        with TemporaryDirectory() as folder:
            results.append(part(Path(folder)))
    print("Simulated: " + "; ".join(text for text, _ in results))
    return all(is_right for _, is_right in results)
