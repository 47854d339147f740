"""Replaces the names in rows, so that they can leave the site and still be analysed."""

import re

import polars as pl

KEPT_COLUMNS = {
    *("source", "status", "version", "kind", "severity", "layer", "meaning", "action", "state", "side", "sharing"),
    *("device", "interface", "link_layer", "rdma_device", "via", "pci_address", "pci_id", "pcie_switch", "fs_type"),
    *("model", "gpu_model", "driver", "driver_version", "firmware", "vendor", "product", "bios"),
    *("wait_channel", "operation", "call", "supplied_by", "battery"),
}
"""They hold kinds, models and the kernel's names for devices. Any column that is not listed is replaced."""
REPLACED_ALL_THE_SAME = {("wiring", "source"), ("parts", "source")}
DROPPED_COLUMNS = {"message", "detail", "reason", "description", "bookmark", "stack", "function", "file"}
"""Free text, which analysis does not need."""
KEPT_WORDS = {"gpu", "mig", "job", "pid", "pod", "step", "batch", "extern", "slurm", "slice", "scope", "simulated"}
"""Analysis reads these in the names of cgroups and GPUs."""
_WORD = re.compile(r"[^\W_]+")


class Pseudonyms:
    """A word gets the same stand-in wherever it occurs, so names that contain each other still do."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def of(self, name: str) -> str:
        return _WORD.sub(lambda found: self._word(found[0]), name)

    def in_rows(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        replaced = []
        for name, dtype in rows.schema.items():
            if name in KEPT_COLUMNS and (table, name) not in REPLACED_ALL_THE_SAME:
                continue
            if dtype == pl.String and name in DROPPED_COLUMNS:
                replaced.append(pl.lit(None, dtype).alias(name))
            elif dtype == pl.String:
                replaced.append(pl.col(name).replace(self._table(rows[name])))
            elif dtype == pl.List(pl.String):
                replaced.append(pl.col(name).list.eval(pl.element().replace(self._table(rows[name].explode()))))
        return rows.with_columns(replaced)

    def _table(self, names: pl.Series) -> dict[str, str]:
        return {name: self.of(name) for name in names.drop_nulls().unique(maintain_order=True)}

    def _word(self, word: str) -> str:
        if word.lower() in KEPT_WORDS:
            return word
        if re.fullmatch("pod[0-9a-f]{8}", word):  # The kubelet writes a pod's UID straight after this word.
            return f"pod{self._word(word[3:])}"
        number = self._numbers.setdefault(word.lower(), len(self._numbers) + 1)
        return str(number) if word.isdigit() else f"x{number}"
