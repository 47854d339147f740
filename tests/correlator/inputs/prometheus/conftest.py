"""Forty minutes of a small cluster, on which each node has one story. Its last quarter is in the next day."""

import json
from collections import defaultdict

import pytest
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.store.query import open_views
from tests.support.prometheus import IDLE, TRAINING, History

BEGAN = 1_767_310_200  # 2026-01-01 23:30 UTC
WHOLE, FAULT = (0, 40), (10, 25)
HALF = TRAINING | {"PROF_PIPE_TENSOR_ACTIVE": 0.3, "PROF_DRAM_ACTIVE": 0.175, "DEV_POWER_USAGE": 400}
STARVED = HALF | {"DEV_GPU_UTIL": 50}
FREE = IDLE | {"DEV_FB_USED": 0}
HUNG = IDLE | {"DEV_GPU_UTIL": 100, "DEV_POWER_USAGE": 130}
STORIES = {
    "sound": TRAINING,
    "idle": IDLE,
    "hung": HUNG,
    "broken": HUNG,
    "fallen": HUNG,
    "hot": HALF,
    "reads": STARVED,
    "puzzle": STARVED,
    "wire1": HALF,
    "wire2": HALF,
    "gap": dict.fromkeys(TRAINING),
    "stuck": IDLE | {"DEV_POWER_USAGE": 650},
    "wild": TRAINING | {"DEV_GPU_UTIL": 2619, "DEV_GPU_TEMP": 2**31 - 16},
}
# Job, nodes, GPUs, first and last minute.
JOBS = [
    *((name, name, 2, *WHOLE) for name in STORIES if not name.startswith("wire")),
    ("wire", "wire[1-2]", 4, *WHOLE),
    ("half", "half", 1, *WHOLE),
    ("late", "late", 2, 2.5, 40),
    ("mig", "mig", 1, *WHOLE),
    *((job, "crowd", 1, *WHOLE) for job in ("left", "right")),
    *((job, "tagged", 1, *WHOLE) for job in ("71", "72")),
]


def _gpus(history):
    for index in (0, 1):
        for node in (*STORIES, "crowd", "late"):
            history.gpu(node, index, WHOLE, TRAINING)
        for node, fields in STORIES.items():
            history.gpu(node, index, FAULT, fields)
        history.gpu("late", index, (0, 7), IDLE)
        history.gpu("crowd", index, FAULT, IDLE)
        history.gpu("half", index, WHOLE, TRAINING if index else FREE)
        history.gpu("tagged", index, WHOLE, IDLE if index else TRAINING, hpc_job=71 + index)
        history.gpu("mig", 0, WHOLE, TRAINING | {"DEV_GPU_UTIL": 0}, GPU_I_ID=index + 1, GPU_I_PROFILE="3g.40gb")
        history.gpu("sound", index, WHOLE, TRAINING, replica="b")
    history.gpu("hot", 1, FAULT, TRAINING | {"DEV_SM_CLOCK": 950, "DEV_GPU_TEMP": 88, "DEV_POWER_USAGE": 400})
    history.gpu("broken", 1, (0, 10), {"DEV_ECC_DBE_VOL_TOTAL": 0})
    history.gpu("broken", 1, (10, 40), {"DEV_ECC_DBE_VOL_TOTAL": 1})
    history.gpu("fallen", 1, (10, 40), {"DEV_XID_ERRORS": 79})
    history.gpu("hung", 1, WHOLE, {"DEV_XID_ERRORS": 79})
    history.gpu("half", 1, FAULT, IDLE)
    in_a_pod = {"Hostname": "nvidia-dcgm-exporter-x2k", "pod": "nvidia-dcgm-exporter-x2k", "instance": "10.0.0.7:9400"}
    history.gpu("kube", 0, WHOLE, IDLE, **in_a_pod, exported_namespace="lab", exported_pod="notebook-0")
    history.gpu("kube", 1, WHOLE, FREE, **in_a_pod)


def _hosts(history):
    history.gauge("node_uname_info", {"instance": "10.0.0.7:9100", "nodename": "kube"}, WHOLE, 1)
    for address in (*(f"{node}.example.org" for node in ("idle", "half", "tagged", "reads", "puzzle")), "10.0.0.7"):
        for kind in ("cpu", "io", "memory"):
            history.counter(
                f"node_pressure_{kind}_waiting_seconds_total", {"instance": f"{address}:9100"}, WHOLE, 0.001
            )
    for node in ("reads", "puzzle", "login"):
        pressure = "node_pressure_io_waiting_seconds_total", {"instance": f"{node}.example.org:9100"}
        history.counter(*pressure, (0, 5), 0.01, start=50_000)
        level = history.counter(*pressure, (5, 10), 0.01)  # The node has booted.
        level = history.counter(*pressure, FAULT, 0.01 if node == "puzzle" else 0.5, level)
        history.counter(*pressure, (25, 40), 0.01, level)
    for node in ("wire1", "wire2"):
        history.gauge("node_memory_MemTotal_bytes", {"instance": f"{node}.example.org:9100"}, WHOLE, 2**40)
        port = {"instance": f"{node}.example.org:9100", "device": "mlx5_0", "port": 1}
        history.counter("node_infiniband_port_data_transmitted_bytes_total", port, WHOLE, 2**30)
        history.gauge("node_infiniband_port_transmit_wait_total", port, WHOLE, 2**32 - 1)
        history.gauge("node_infiniband_rate_bytes_per_second", port, WHOLE, 50e9)
    history.gauge("node_infiniband_rate_bytes_per_second", port, FAULT, 25e9)


class Site:
    def __init__(self, folder):
        self.data, self._jobs = folder / "data", folder / "jobs.csv"
        rows = (f'{job},"{nodes}",{gpus},{BEGAN + a * 60:.0f},{BEGAN + b * 60}\n' for job, nodes, gpus, a, b in JOBS)
        self._jobs.write_text("job,nodes,gpus,start,end\n" + "".join(rows))

    def run(self, *arguments, status=0):
        done = CliRunner().invoke(main, [*map(str, arguments), "--data", str(self.data)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    def import_jobs(self):
        return self.run("import-jobs", self._jobs)

    def import_from(self, url, *flags, minutes=WHOLE, status=0):
        since, until = (BEGAN + minute * 60 for minute in minutes)
        return self.run("import-prometheus", url, "--from", since, "--to", until, *flags, status=status)

    def report(self, name, *flags):
        return json.loads(self.run("report", name, "--format", "json", *flags))

    def results(self, *queries):
        with open_views(self.data) as views:
            return [views.sql(query).fetchall() for query in queries]

    def rows(self, query):
        return self.results(query)[0]

    def gpu_minutes(self):
        """By job and state."""
        booked = defaultdict(dict)
        for job, state, minutes in self.rows("SELECT job, state, sum(gpu_ms) / 60000 FROM ledger GROUP BY ALL"):
            booked[job][state] = minutes
        return booked

    def manifest(self):
        return (self.data / "manifest.json").read_bytes()


@pytest.fixture(scope="session")
def history():
    _gpus(made := History(BEGAN))
    _hosts(made)
    return made


@pytest.fixture(scope="session")
def new_site(tmp_path_factory):
    return lambda: Site(tmp_path_factory.mktemp("site"))
