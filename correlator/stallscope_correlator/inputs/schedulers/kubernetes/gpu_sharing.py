"""Converts device plugins' resources, such as MIG slices and shared GPUs, to physical GPUs."""

import math
import re
from collections.abc import Iterable

import msgspec

from stallscope_correlator.inputs.schedulers.kubernetes.objects import NodeObject, number

VIRTUAL = ("nvidia.com/vgpu", "volcano.sh/vgpu-number")
"""A node offers several of these for each card, and its labels do not say how many."""
COUNTED = re.compile(
    r"amd\.com/gpu|nvidia\.com/(v?gpu|gpu\.shared|mig-.+)|volcano\.sh/v?gpu-number"
    r"|deviceclass\.resource\.kubernetes\.io/gpu\.nvidia\.com"
)
"""Not HAMi's `nvidia.com/gpumem` and `nvidia.com/gpucores`, which are not counts."""
WHOLE = "nvidia.com/gpu"
HAMI_GIVEN = ("hami.io/vgpu-devices-allocated", "volcano.sh/vgpu-ids-new")
HAMI_CARDS = ("hami.io/node-nvidia-register", "volcano.sh/node-vgpu-register")
SHARE_ANNOTATIONS = ("gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", *HAMI_GIVEN)
MODEL_LABELS = ("nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "amd.com/gpu.product-name")
MIG_PROFILE = re.compile(r"(?:(\d)c\.)?(\d)g\.\d+gb")
FOUR_SLICES = re.compile(r"A30\b|RTX.PRO.6000", re.IGNORECASE)
_HAMI_DEVICE = re.compile(r"(GPU-[\w-]+)[^,:;]*,[^,:;]*,(\d{1,9}),(\d{1,9})")
"""`UUID,vendor,MiB,cores`."""


class _HamiCard(msgspec.Struct):
    id: str
    devmem: float = 0


def mig_share(profile: str, model: str | None) -> float:
    """By compute slices, of which most cards have seven. One if the text holds no profile."""
    found = MIG_PROFILE.search(profile)
    return min(1, int(found[1] or found[2]) / (4 if FOUR_SLICES.search(model or "") else 7)) if found else 1


class Cards:
    """The GPUs of one node, as its labels describe them. With no labels, each device is a whole GPU."""

    def __init__(self, node: NodeObject) -> None:
        self._labels = node.metadata.labels
        self._capacity = {name: number(n) for name, n in node.status.capacity.items() if COUNTED.fullmatch(name)}
        self._hami_mib = _hami_cards(_first(node.metadata.annotations, HAMI_CARDS))
        self._product = _first(self._labels, MODEL_LABELS)
        self.model = re.sub(r"-MIG-.*|-SHARED$", "", self._product) or None

    def count(self) -> int | None:
        """None if it has GPUs, but does not say how many."""
        if self._hami_mib:
            return len(self._hami_mib)
        if any(map(self._capacity.get, VIRTUAL)):
            return int(number(self._labels.get("nvidia.com/gpu.count"))) or None
        devices = [(self._slice(name), count / self._replicas(name)) for name, count in self._capacity.items() if count]
        whole = sum(count for size, count in devices if size == 1)
        sliced = [(size, count) for size, count in devices if size < 1]
        labelled = 0 if self._slice(WHOLE) < 1 else int(number(self._labels.get("nvidia.com/gpu.count")))
        # Slices that are all alike may leave a remainder of each card unused.
        cut = sliced[0][1] // int(1 / sliced[0][0]) if len(sliced) == 1 else 0
        return max(labelled, math.ceil(round(whole + max(cut, sum(size * count for size, count in sliced)), 6)))

    def offers(self, resources: Iterable[str]) -> bool:
        return any(self._capacity.values()) and all(map(self._capacity.get, resources))

    def held(self, devices: dict[str, float], annotations: dict[str, str]) -> tuple[float, list[str]]:
        """The physical GPUs that a pod's requests come to, and their UUIDs where HAMi gives them."""
        if given := self._hami_shares(_first(annotations, HAMI_GIVEN)):
            return sum(given.values()), sorted(given)
        if devices:
            return sum(count * self._slice(name) / self._replicas(name) for name, count in devices.items()), []
        fraction = number(annotations.get("gpu-fraction"))
        if not fraction and (mib := number(annotations.get("gpu-memory"))):
            fraction = mib / (number(self._labels.get("nvidia.com/gpu.memory")) or mib)
        return min(1, fraction) * (number(annotations.get("gpu-fraction-num-devices")) or 1), []

    def _slice(self, resource: str) -> float:
        if resource.removesuffix(".shared") == WHOLE:
            return mig_share(self._labels.get("cloud.google.com/gke-gpu-partition-size", self._product), self.model)
        return mig_share(resource, self.model or self._labels.get(f"{resource}.product"))

    def _replicas(self, resource: str) -> float:
        if self._capacity.get(f"{resource}.shared"):
            return 1
        label = self._labels.get(f"{resource.removesuffix('.shared')}.replicas")
        return max(1, number(label), number(self._labels.get("cloud.google.com/gke-max-shared-clients-per-gpu")))

    def _hami_shares(self, given: str) -> dict[str, float]:
        """By memory, which HAMi never gives out twice. If the card's size is unknown, by percent of its cores."""
        shares: dict[str, float] = {}
        for uuid, mib, cores in _HAMI_DEVICE.findall(given[:10_000]):
            card_mib = self._hami_mib.get(uuid) or number(self._labels.get("nvidia.com/gpu.memory"))
            share = (int(mib) / card_mib if card_mib else 0) or int(cores) / 100 or 1
            shares[uuid] = min(1, shares.get(uuid, 0) + share)
        return shares


def _first(values: dict[str, str], keys: Iterable[str]) -> str:
    return next(filter(None, map(values.get, keys)), "")


def _hami_cards(register: str) -> dict[str, float]:
    """Each card's memory. Older versions write `UUID,splits,MiB,...:` in place of JSON."""
    try:
        return {card.id: card.devmem for card in msgspec.json.decode(register, type=list[_HamiCard])}
    except msgspec.DecodeError:
        return {uuid: float(mib) for uuid, mib in re.findall(r"(GPU-[\w-]+),\d+,(\d+),", register)}
