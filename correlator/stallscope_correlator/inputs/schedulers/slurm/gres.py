"""Parses Slurm's GRES and TRES strings, and converts GPUs, MIG slices and shards to physical GPUs."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from math import ceil
from typing import NamedTuple

_TRES = re.compile(r"(?:^|,)\s*gres/(gpu|shard)(?::([^=,]+))?=([^,]*)")
_GRES = re.compile(
    r"(?:^|,)(?:gres[:/])?(gpu|shard)(?::(?!\d+(?:$|[,(]))([^:=,()]+|\(null\)))?(?::no_consume)?"
    r"(?:[:=](\d+))?(?:\(([^()]*)\))?(?=$|,)"
)
_MIG_PROFILE = re.compile(r"(?<![0-9])([1-7])g\.\d+gb")
_PROFILES_IN_QUARTERS = {"1g.6gb", "2g.12gb", "4g.24gb"}  # The A30's. Other cards are cut in sevenths.
_EIGHTHS_OF_MEMORY = {"3": 4, "7": 8}


class Gres(NamedTuple):
    """So many GPUs, MIG slices or shards of one type."""

    name: str
    model: str | None
    amount: float
    indexes: tuple[int, ...] | None = None

    @property
    def is_mig(self) -> bool:
        return bool(_MIG_PROFILE.search(self.model or ""))


@lru_cache(4096)
def from_tres(text: str) -> tuple[Gres, ...]:
    """Read `cpu=8,gres/gpu=4,gres/gpu:a100=4`, which is four GPUs and not eight."""
    found = _TRES.findall(text.lower())
    if text.endswith("+") or not all(count.strip().isdecimal() for _, _, count in found):
        raise ValueError(f"cannot count the GPUs in {text[:80]!r}; `sacct --parsable2` does not cut fields short")
    typed = [Gres(name, model, int(count)) for name, model, count in found if model]
    untyped = [
        Gres(name, None, int(count) - sum(each.amount for each in typed if each.name == name))
        for name, model, count in found
        if not model
    ]
    return tuple(each for each in typed + untyped if each.amount > 0)


@lru_cache(4096)
def from_gres(text: str) -> tuple[Gres, ...]:
    """Read a node's `gpu:h100:8(S:0-1)`, a job's `gpu:h100:2(IDX:0,3),shard:3(3/4,0/4)`, or a request."""
    listed = (
        Gres(name, None if model in ("", "(null)") else model, _amount(count, note), _indexes(note))
        for name, model, count, note in _GRES.findall(text.lower())
    )
    return tuple(each for each in listed if each.amount)


def physical(listed: Iterable[Gres], shards_per_gpu: float | None = None) -> float | None:
    """None if there are shards of unknown size."""
    total = 0.0
    for each in listed:
        if each.name == "gpu":
            total += each.amount * _share(each.model)
        elif shards_per_gpu:
            total += each.amount * _share(each.model) / shards_per_gpu
        else:
            return None
    return total


def cards(installed: Iterable[Gres]) -> int:
    """Slurm does not say which slices share a card, so this is the fewest cards that can hold them."""
    whole = compute = memory = 0.0
    for each in (each for each in installed if each.name == "gpu"):
        if profile := _MIG_PROFILE.search(each.model or ""):
            compute += each.amount * _share(each.model)
            memory += each.amount * _EIGHTHS_OF_MEMORY.get(profile[1], int(profile[1])) / 8
        else:
            whole += each.amount
    return ceil(round(whole + max(compute, memory), 6))


def shards_per_gpu(installed: Collection[Gres]) -> float | None:
    gpus, shards = (sum(each.amount for each in installed if each.name == name) for name in ("gpu", "shard"))
    return shards / gpus if gpus and shards else None


def model(listed: Iterable[Gres]) -> str | None:
    return ",".join(sorted({each.model for each in listed if each.model})) or None


@lru_cache(256)
def _share(model: str | None) -> float:
    profile = _MIG_PROFILE.search(model or "")
    return int(profile[1]) / (4 if profile[0] in _PROFILES_IN_QUARTERS else 7) if profile else 1


def _amount(count: str, note: str) -> int:
    return int(count or (note.removeprefix("cnt:") if re.fullmatch(r"cnt:\d+", note) else 1))


def _indexes(note: str) -> tuple[int, ...] | None:
    if re.fullmatch(r"\d+/\d+(,\d+/\d+)*", note):
        return tuple(index for index, used in enumerate(note.split(",")) if not used.startswith("0/"))
    if not note.startswith("idx:"):
        return None
    ranges = re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", note)
    return tuple(index for first, last in ranges for index in range(int(first), int(last or first) + 1)) or None
