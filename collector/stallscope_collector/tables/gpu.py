"""The tables of GPUs: their readings, counters, identity, processes and fabric."""

from typing import Any

from stallscope_collector.schema import Row, increase, interval, label, measure, total


def _scraped_interval() -> Any:
    return increase("In a row from Prometheus: the time that it stands for. Null in an agent's row.")


class Gpu(Row, table="gpu", every_s=1):
    """One GPU, every second."""

    gpu: str | None = label("UUID.")
    gpu_index: int | None = measure(
        "The driver's index, as `nvidia-smi` shows it. Join by UUID instead.", most=1023, kind="identity"
    )
    lost: int | None = measure("1 when the driver says that the GPU is lost or needs a reset.", most=1)
    mig_enabled: int | None = measure("1 when the card is split into MIG instances.", most=1)
    utilisation_pct: int | None = measure("Time in which any kernel ran, even one that only waits.", most=100)
    memory_utilisation_pct: int | None = measure("Time in which memory was read or written.", most=100)
    graphics_active_permille: int | None = measure("Like utilisation, but over the whole second.", most=1000)
    sm_active_permille: int | None = measure("Streaming multiprocessors that were busy.", most=1000)
    sm_occupancy_permille: int | None = measure("Warps that were resident, of the most possible.", most=1000)
    tensor_active_permille: int | None = measure("Cycles in which tensor cores worked.", most=1000)
    dram_active_permille: int | None = measure("Memory bandwidth in use.", most=1000)
    pcie_tx_mib_per_s: int | None = measure("PCIe traffic from the GPU.", most=10**7)
    pcie_rx_mib_per_s: int | None = measure("PCIe traffic to the GPU.", most=10**7)
    nvlink_tx_mib_per_s: int | None = measure("NVLink traffic from the GPU.", most=10**8)
    nvlink_rx_mib_per_s: int | None = measure("NVLink traffic to the GPU.", most=10**8)
    memory_used_mib: int | None = measure("Memory in use, with the driver's reserve.", most=2**24)
    power_w: int | None = measure("Board power.", most=10_000)
    power_limit_w: int | None = measure("The power limit in force.", least=1, most=10_000)
    default_power_limit_w: int | None = measure("The power limit as shipped.", least=1, most=10_000)
    max_power_limit_w: int | None = measure(
        "The highest power limit that the model allows. Where an exporter gives no limit, it is the model's rating.",
        least=1,
        most=10_000,
    )
    temperature_c: int | None = measure("Core temperature.", least=1, most=150)
    memory_temperature_c: int | None = measure("Memory temperature.", least=1, most=150)
    sm_clock_mhz: int | None = measure("SM clock at the instant of reading.", least=1, most=10_000)
    max_sm_clock_mhz: int | None = measure("Highest SM clock of this model.", least=1, most=10_000)
    set_sm_clock_mhz: int | None = measure(
        "The application clock (`nvidia-smi -ac`), where it was changed from its default. "
        "NVML does not tell a locked clock (`-lgc`).",
        least=1,
        most=10_000,
    )
    memory_clock_mhz: int | None = measure("Memory clock.", least=1, most=50_000)
    clock_reasons: int | None = measure(
        "NVML's bit mask of why the clock is held down: 0x1 idle, 0x2 clock setting, 0x4 power cap, "
        "0x8 hardware slowdown, 0x10 sync boost, 0x20 and 0x40 heat, 0x80 power brake. "
        "A clock that was set low shows as 0x2 or, since recent drivers need not set that bit, as no bit at all.",
        most=2**32 - 1,
        kind="mask",
    )
    pcie_width: int | None = measure("PCIe lanes in use.", most=32)
    pcie_generation: int | None = measure("PCIe generation in use. It falls when the GPU is idle.", most=15)
    ecc_corrected: int | None = increase("New corrected memory errors.")
    ecc_uncorrected: int | None = increase("New uncorrected memory errors.")
    ecc_corrected_total: int | None = total("Corrected memory errors since the driver loaded.")
    ecc_uncorrected_total: int | None = total("Uncorrected memory errors since the driver loaded.")
    remapped_correctable_rows: int | None = measure("Memory rows replaced after corrected errors.", most=10**6)
    remapped_uncorrectable_rows: int | None = measure("Memory rows replaced after uncorrected errors.", most=10**6)
    remap_pending: int | None = measure("1 when a remapping waits for a reset.", most=1)
    remap_failed: int | None = measure("1 when a remapping has failed.", most=1)
    activity_age_ms: int | None = measure(
        "Where activity or power is from an exporter or a tool: the time since its values were seen to change. "
        "They are at least this old. Null when the driver was read directly."
    )
    interval_ms: int | None = _scraped_interval()


class GpuCounters(Row, table="gpu_counters"):
    """One GPU, every 10 seconds: what is too costly to ask for each second."""

    gpu: str | None = label("UUID.")
    interval_ms: int | None = interval()
    power_cap_ms: int | None = increase("Time under the software power cap, which is normal at full load.")
    power_brake_ms: int | None = increase("Time under the hardware power brake.")
    software_thermal_ms: int | None = increase("Time that the driver slowed the clock for heat.")
    hardware_thermal_ms: int | None = increase("Time that the hardware slowed the clock for heat.")
    pcie_replays: int | None = increase("New PCIe replays.")
    pcie_replays_total: int | None = total("PCIe replays since the driver loaded.")
    nvlinks: int | None = measure("NVLinks that the GPU has.", most=64)
    nvlinks_up: int | None = measure("NVLinks that are active, or asleep to save power.", most=64)
    nvlinks_lost: int | None = measure("NVLinks that the agent has seen up, and that are down now.", most=64)
    nvlink_errors: int | None = increase(
        "New NVLink CRC errors, replays and recoveries. On Blackwell: bad packets, integrity errors and recoveries."
    )
    nvlink_errors_total: int | None = total("The same since the driver loaded.")


class GpuInfo(Row, table="gpu_info"):
    """One GPU, every minute: what it is."""

    gpu: str | None = label("UUID.")
    model: str | None = label("Product name.")
    serial: str | None = label("Board serial number.")
    pci_address: str | None = label("PCI bus id.")
    driver: str | None = label("Driver version.")
    nvlink_domain: str | None = label(
        "The fabric's cluster UUID and clique, as `UUID.CLIQUE`. GPUs with the same value reach each other by NVLink, "
        "as in an NVL72 rack. Null where NVLink ends at the node."
    )
    minor: int | None = measure(
        "N in `/dev/nvidiaN`. From Prometheus: the exporter's index.", most=1023, kind="identity"
    )
    memory_total_mib: int | None = measure("Installed memory.", most=2**24)
    max_pcie_width: int | None = measure("Most PCIe lanes possible in this slot.", most=32)
    max_pcie_generation: int | None = measure("Highest PCIe generation possible in this slot.", most=15)
    slowdown_temperature_c: int | None = measure("Where the hardware begins to slow the clock.", least=1, most=150)


class GpuHolder(Row, table="gpu_holder", every_s=1):
    """Each process on each GPU, every second. A GPU that is known to be free has one row without a process.

    The `own_` columns are null unless the GPU is shared. Under MIG they describe the process's whole instance.
    """

    gpu: str | None = label("UUID.")
    pid: int | None = measure("Process id.", most=2**22, kind="identity")
    cgroup: str | None = label("The process's own cgroup.")
    workload: str | None = label("The cgroup of its whole job, pod or container; else `pid:N`, its process tree.")
    mig_instance: int | None = measure("The MIG GPU instance that it runs in.", most=255, kind="identity")
    memory_used_mib: int | None = measure("GPU memory that it holds.", most=2**24)
    sharing: str | None = label("`mig`, or where NVML lists several workloads, `mps` or `time_slicing`. Else null.")
    card_share_permille: int | None = measure("Its MIG instance's share of the card's compute slices.", most=1000)
    own_utilisation_pct: int | None = measure(
        "Time in which its kernels ran. Null for an MPS client whose work the driver books to the MPS server.", most=100
    )
    own_memory_utilisation_pct: int | None = measure("Time in which it read or wrote memory. Not under MIG.", most=100)
    own_sm_active_permille: int | None = measure("Its instance's streaming multiprocessors that were busy.", most=1000)
    own_tensor_active_permille: int | None = measure("Cycles in which its instance's tensor cores worked.", most=1000)
    own_dram_active_permille: int | None = measure("Its instance's memory bandwidth in use.", most=1000)
    own_activity_age_ms: int | None = measure("As `activity_age_ms` in `gpu`, for the `own_` columns.")
    interval_ms: int | None = _scraped_interval()


class GpuFabric(Row, table="gpu_fabric", every_s=30):
    """A node with NVIDIA GPUs, every 30 seconds: what they need to reach each other, the network and storage."""

    nvswitches: int | None = measure("NVSwitches that the node's driver has. They need Fabric Manager.", most=64)
    fabric_manager_running: int | None = measure("1 when it runs. Null without NVSwitches.", most=1)
    gpus_registered: int | None = measure("GPUs that have joined the NVLink fabric (Hopper and later).", most=1024)
    gpus_unregistered: int | None = measure("GPUs that wait to join it, or have failed to.", most=1024)
    peermem_loaded: int | None = measure("1 with the module for GPUDirect RDMA. DMA-BUF works without it.", most=1)
    nvidia_fs_loaded: int | None = measure("1 with the module for GPUDirect Storage.", most=1)


ROWS = Gpu, GpuCounters, GpuInfo, GpuHolder, GpuFabric
