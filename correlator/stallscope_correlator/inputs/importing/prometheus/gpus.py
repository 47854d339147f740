"""dcgm-exporter's series as minutes of `gpu`, `gpu_counters` and `gpu_info`, and as who held each GPU."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_collector.clock import MINUTE
from stallscope_collector.sources.gpu import dcgm_fields
from stallscope_collector.sources.gpu.dcgm_page import UTILISATION_RATIO
from stallscope_collector.sources.kernel import xid
from stallscope_collector.sources.values import integer
from stallscope_collector.tables.gpu import Gpu
from stallscope_correlator.inputs.importing.prometheus import node_names
from stallscope_correlator.inputs.importing.prometheus.series import Grid, Labels, Series, SeriesPage, Values

PATTERN = "(dcgm|DCGM)_.*"
OF_AN_INSTANCE = ("_permille", "_mib", "_mib_per_s", "utilisation_pct")
"""Under MIG these describe one instance, or nothing. The rest repeat the board's."""
LEAST_BLANK = 2**30
XID_COLUMNS = pl.Schema({"node": pl.String(), "gpu": pl.String(), "time": pl.Int64(), "xid": pl.Int64()})
INFO_LABELS = {"model": "modelName", "pci_address": "pci_bus_id", "driver": "DCGM_FI_DRIVER_VERSION"}


class Gpus:
    def __init__(self, page: SeriesPage, metrics: list[str]) -> None:
        self._page = page
        self._metrics = {dcgm_fields.short_name(metric): metric for metric in metrics}
        self._labels: dict[tuple[str, str], Labels] = {}
        self._seen: dict[tuple[str, str], NDArray[np.bool_]] = {}
        self._xids: list[tuple[str, str, int, int]] = []
        self._held: dict[tuple[str, str, str], NDArray[np.bool_]] = {}
        self.levels, self.counters = Grid("gpu", page, "gpu", "gpu_index"), Grid("gpu_counters", page, "gpu")

    def introductions(self) -> Iterator[Labels]:
        for _, metric, _ in self._present(dcgm_fields.GPU["power_w"]):
            yield from (series.labels for series in self._page.levels(metric))

    def read(self, names: node_names.NodeNames) -> None:
        for column, spellings in dcgm_fields.GPU.items():
            how = "avg" if Gpu.columns[column].kind == "level" else "max"
            for name, metric, factor in self._present(spellings):
                found = list(self._page.levels(metric, how))
                factor = 1 if name == UTILISATION_RATIO and _is_percent(found) else factor
                for card, series in _by_card(found, names):
                    self._put_level(card, column, series, factor)
        for column, spellings in dcgm_fields.COUNTERS.items():
            for _, metric, factor in self._present(spellings):
                for card, (_, values) in _by_card(list(self._page.increases(metric)), names):
                    # A step to one of the marks for "no value" is no increase.
                    most = 1.1 * MINUTE * 1000 if column.endswith("_ms") else LEAST_BLANK / 10
                    self.counters.put(card, column, np.where(values * factor <= most, values * factor, np.nan))
        self._xids = list(self._new_xids(names))

    def info(self, minutes: pl.DataFrame) -> pl.DataFrame:
        """What each GPU is, in the first of its minutes."""
        told = [(*card, *map(labels.get, INFO_LABELS.values())) for card, labels in self._labels.items()]
        cards = pl.DataFrame(told, dict.fromkeys(("node", "gpu", *INFO_LABELS), pl.String), orient="row")
        return minutes.group_by("node", "gpu").agg(pl.col("time").min()).join(cards, ["node", "gpu"])

    def spells(self, minutes: pl.DataFrame) -> pl.DataFrame:
        """These minutes as rows of `ImportedGpu`."""
        held = [(*key, self._page.minutes[present].tolist()) for key, present in self._held.items()]
        schema = dict.fromkeys(("node", "gpu", "job"), pl.String()) | {"time": pl.List(pl.Int64)}
        holders = pl.DataFrame(held, schema, orient="row").explode("time")
        rows = minutes.select("node", "gpu", "time").unique().join(holders, ["node", "gpu", "time"], how="left")
        faults = pl.DataFrame(self._xids, XID_COLUMNS, orient="row")
        rows = rows.join(faults, ["node", "gpu", "time"], how="left")
        spell = (pl.col("time") - pl.int_range(pl.len()) * MINUTE).alias("spell")
        spells = rows.sort("node", "gpu", "job", "xid", "time").group_by("node", "gpu", "job", "xid", spell)
        return spells.agg(start_time=pl.col("time").min(), end_time=pl.col("time").max() + MINUTE)

    def _new_xids(self, names: node_names.NodeNames) -> Iterator[tuple[str, str, int, int]]:
        """The gauge keeps its last code for good, so only a change counts. Before a first Xid it may have no series."""
        codes: dict[tuple[str, str], Values] = {}
        from_before = replace(self._page, since=self._page.since - MINUTE)
        for _, metric, _ in self._present(dcgm_fields.OTHERS["xid"]):
            for card, (_, values) in _by_card(list(from_before.levels(metric, "last")), names):
                codes[card] = np.fmax(values, codes.get(card, np.nan))
        for card in codes.keys() & self._seen.keys():
            known = np.where(np.isnan(codes[card]) & np.append(False, self._seen[card]), 0, codes[card])
            for at in np.flatnonzero(np.abs(np.diff(known)) > 0):
                if _is_fatal(code := int(known[at + 1])):
                    yield *card, int(self._page.minutes[at]), code

    def _present(self, spellings: dict[str, float]) -> Iterator[tuple[str, str, float]]:
        """Nodes may run exporters of different ages."""
        return ((name, self._metrics[name], factor) for name, factor in spellings.items() if name in self._metrics)

    def _put_level(self, card: tuple[str, str], column: str, series: Series, factor: float) -> None:
        labels, values = series
        device, present = (*card, integer(labels.get("gpu"))), ~np.isnan(values)
        self._labels[card], self._seen[card] = labels, self._seen.get(card, False) | present
        if job := node_names.holder(labels):
            self._held[*card, job] = self._held.get((*card, job), False) | present
        if labels.get("GPU_I_ID"):
            self.levels.put(device, "mig_enabled", np.where(present, 1, np.nan))
            if column.endswith(OF_AN_INSTANCE):
                return
        blanks = [value for value in np.unique(values[values > LEAST_BLANK]) if dcgm_fields.is_blank(value, factor)]
        self.levels.put(device, column, np.where(np.isin(values, blanks), np.nan, values * factor))


def _by_card(found: list[Series], names: node_names.NodeNames) -> Iterator[tuple[tuple[str, str], Series]]:
    for series in found:
        uuid = series.labels.get("UUID") or series.labels.get("uuid", "")
        if uuid.startswith("GPU-") and (node := names.of(series.labels)):
            yield (node, uuid), series


def _is_fatal(code: int) -> bool:
    return xid.describe(code)[:2] == ("critical", "hardware")


def _is_percent(found: list[Series]) -> bool:
    """Some releases give percent under the ratio's name."""
    return any(((values > 1) & (values <= 100)).any() for _, values in found)
