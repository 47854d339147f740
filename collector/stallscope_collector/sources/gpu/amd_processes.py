"""Lists the processes on AMD GPUs, from the kernel's compute driver (KFD)."""

from collections import Counter, defaultdict

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import GpuProcess
from stallscope_collector.sources.values import MIB, integer, named_numbers

NODES = "/sys/class/kfd/kfd/topology/nodes"
PROCESSES = "/sys/class/kfd/kfd/proc"


def slots_by_id(machine: Machine) -> dict[int, str]:
    """The card behind each of KFD's GPU ids. Partitions have ids of their own, and differ in the function's bits."""
    slots = {}
    for node in entries_optional(machine, NODES):
        facts = named_numbers(read_optional(machine, f"{NODES}/{node}/properties"))
        if (gpu_id := integer(read_optional(machine, f"{NODES}/{node}/gpu_id"))) and "location_id" in facts:
            bus, device = divmod(facts["location_id"] >> 3, 32)
            slots[gpu_id] = f"{facts.get('domain', 0):04x}:{bus:02x}:{device:02x}"
    return slots


def by_slot(machine: Machine, slots: dict[int, str]) -> dict[str, list[GpuProcess]]:
    """Keyed by the address without its function. Raises OSError."""
    found = defaultdict(list)
    for pid in filter(None, map(integer, machine.entries(PROCESSES))):
        folder, held = f"{PROCESSES}/{pid}", Counter[str]()
        for gpu_id, slot in slots.items():  # A process has a file for every GPU that it can see, used or not.
            held[slot] += integer(read_optional(machine, f"{folder}/vram_{gpu_id}")) or 0
        for slot, size in (+held).items():
            found[slot].append(GpuProcess(pid, memory_used_mib=size // MIB))
        if not +held:  # An MI300A works in the host's memory.
            queues = entries_optional(machine, f"{folder}/queues")
            ids = {integer(read_optional(machine, f"{folder}/queues/{queue}/gpuid")) for queue in queues}
            for slot in {slot for gpu_id, slot in slots.items() if gpu_id in ids}:
                found[slot].append(GpuProcess(pid))
    return {slot: found[slot] for slot in slots.values()}
