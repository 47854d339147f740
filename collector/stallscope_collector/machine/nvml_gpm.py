"""Reads NVML's GPU performance monitoring (GPM), which gives averages between two samples."""

import time
from contextlib import suppress
from typing import Any

import pynvml

SHORTEST_S = 0.1  # The driver refreshes its counters no faster.
LONGEST_S = 5  # A longer average says little about the current second.


class GpmSampler:
    """For a whole GPU, or for one of its MIG instances."""

    def __init__(self, handle: object, mig_instance: int | None = None) -> None:
        self._handle = handle
        self._mig_instance = mig_instance
        self._samples: list[object] = []
        self._sampled_at: float | None = None

    def averages(self, metric_ids: list[int]) -> list[Any]:
        """Each metric since the previous call. Raise NVMLError, with NO_DATA if that was too recent or too long ago."""
        while len(self._samples) < 2:
            self._samples.append(pynvml.nvmlGpmSampleAlloc())
        earlier, later = self._samples
        then, now = self._sampled_at, time.monotonic()
        if then is not None and now - then <= SHORTEST_S:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_DATA)
        if self._mig_instance is None:
            pynvml.nvmlGpmSampleGet(self._handle, later)
        else:
            pynvml.nvmlGpmMigSampleGet(self._handle, self._mig_instance, later)
        self._samples.reverse()
        self._sampled_at = time.monotonic()
        if then is None or now - then > LONGEST_S:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_DATA)

        request = pynvml.c_nvmlGpmMetricsGet_t(pynvml.NVML_GPM_METRICS_GET_VERSION, len(metric_ids), earlier, later)
        metrics = request.metrics[: len(metric_ids)]
        for metric, metric_id in zip(metrics, metric_ids, strict=True):
            metric.metricId = metric_id
        pynvml.nvmlGpmMetricsGet(request)
        return [{"error": metric.nvmlReturn} if metric.nvmlReturn else metric.value for metric in metrics]

    def free(self) -> None:
        for sample in self._samples:
            with suppress(pynvml.NVMLError):
                pynvml.nvmlGpmSampleFree(sample)
