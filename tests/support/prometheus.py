"""A real Prometheus, filled with what exporters would have told it."""

import json
import urllib.request
from collections import defaultdict
from contextlib import contextmanager, suppress

from tests.support.commands import eventually, free_port, need, output, running

SCRAPE_S, SCRAPED_AT_S = 30, 7
TRAINING = {
    "DEV_GPU_UTIL": 98,
    "DEV_FB_USED": 60_000,
    "PROF_PIPE_TENSOR_ACTIVE": 0.6,
    "PROF_DRAM_ACTIVE": 0.35,
    "DEV_POWER_USAGE": 650,
    "DEV_SM_CLOCK": 1900,
    "DEV_GPU_TEMP": 65,
    "DEV_UNCORRECTABLE_REMAPPED_ROWS": 0,
}
IDLE = TRAINING | {"DEV_GPU_UTIL": 0, "PROF_PIPE_TENSOR_ACTIVE": 0, "PROF_DRAM_ACTIVE": 0, "DEV_POWER_USAGE": 80}


class History:
    """Times are minutes from `began`."""

    def __init__(self, began):
        self.began = began
        self._series = defaultdict(dict)

    def gauge(self, metric, labels, minutes, value, varies=False):
        """None leaves a gap. The decimals of a value that `varies` differ at each scrape, as a live sensor's do."""
        series = self._series[metric, ",".join(f'{name}="{text}"' for name, text in labels.items())]
        for second in self._scrapes(minutes):
            series[second] = value and value + varies * (second % 97) / 1000

    def counter(self, metric, labels, minutes, per_s, start=0):
        series = self._series[metric, ",".join(f'{name}="{text}"' for name, text in labels.items())]
        for number, second in enumerate(self._scrapes(minutes)):
            series[second] = start + per_s * SCRAPE_S * (number + 1)
        return series[second]

    def gpu(self, node, index, minutes, fields, **labels):
        card = {"gpu": index, "UUID": f"GPU-{node}-{index}", "modelName": "NVIDIA H100 80GB HBM3"}
        card |= {"Hostname": node, "instance": f"{node}.example.org:9400"}
        for field, value in fields.items():
            self.gauge(f"DCGM_FI_{field}", card | labels, minutes, value, varies=field == "DEV_POWER_USAGE")

    def samples(self):
        for (metric, labels), series in sorted(self._series.items()):
            yield from ((f"{metric}{{{labels}}}", v, t) for t, v in sorted(series.items()) if v is not None)

    def _scrapes(self, minutes):
        return range(self.began + minutes[0] * 60 + SCRAPED_AT_S, self.began + minutes[1] * 60, SCRAPE_S)


@contextmanager
def prometheus(folder, history, *flags):
    """Gives its URL."""
    need("prometheus", "promtool")
    page, data, address = folder / "history.txt", folder / "tsdb", f"127.0.0.1:{free_port()}"
    with page.open("w") as file:
        file.writelines(f"{series} {value} {second}\n" for series, value, second in history.samples())
        file.write("# EOF\n")
    output("promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", page, data)
    places = "--config.file=/dev/null", f"--storage.tsdb.path={data}", f"--web.listen-address={address}"
    with running("prometheus", *places, "--storage.tsdb.retention.time=50y", "--log.level=error", *flags):
        eventually(lambda: is_ready(f"http://{address}/-/ready"))
        yield f"http://{address}"


@contextmanager
def victoria_metrics(folder, history):
    need("victoria-metrics")
    url = f"http://127.0.0.1:{free_port()}"
    flags = f"-storageDataPath={folder}", f"-httpListenAddr={url.removeprefix('http://')}", "-retentionPeriod=50y"
    with running("victoria-metrics", *flags, "-loggerLevel=ERROR"):
        eventually(lambda: is_ready(f"{url}/health"))
        lines = "".join(f"{series} {value} {second * 1000}\n" for series, value, second in history.samples())
        urllib.request.urlopen(f"{url}/api/v1/import/prometheus", lines.encode()).close()
        eventually(lambda: is_ready(f"{url}/internal/force_flush") and _rows_in(url) == lines.count("\n"))
        yield url


def _rows_in(url):
    with urllib.request.urlopen(f"{url}/api/v1/export?match[]={{instance!=''}}") as reply:
        return sum(len(json.loads(line)["values"]) for line in reply)


def is_ready(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
