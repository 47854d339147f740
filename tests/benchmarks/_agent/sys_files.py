"""The /sys of the same server. Each path is a file's text, or a link's target."""

from pathlib import Path

from tests.benchmarks._agent.proc_files import CPUS, DRIVES, GPUS, INTERFACES

TRAFFIC = (
    *("port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets", "port_xmit_wait"),
    *("unicast_rcv_packets", "unicast_xmit_packets", "multicast_rcv_packets", "multicast_xmit_packets"),
)
ERRORS = (
    *("symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors", "link_downed"),
    *("port_xmit_discards", "excessive_buffer_overrun_errors", "port_rcv_constraint_errors", "VL15_dropped"),
    *("port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_constraint_errors"),
)
DRIVER_COUNTERS = (
    *("out_of_buffer", "out_of_sequence", "packet_seq_err", "local_ack_timeout_err", "roce_adp_retrans"),
    *("np_cnp_sent", "rp_cnp_handled", "np_ecn_marked_roce_packets", "duplicate_request", "rx_read_requests"),
)
LINK = {"current_link_width": 16, "max_link_width": 16, "current_link_speed": "32.0 GT/s PCIe", "numa_node": 0}
BRIDGES = 250


def fixed():
    files = _inside("class/dmi/id", {"sys_vendor": "Example", "product_name": "Eight GPUs", "bios_version": "1.0"})
    for cpu in range(CPUS):
        files |= _inside(f"devices/system/cpu/cpu{cpu}", _cpu(cpu))
    for n in range(BRIDGES):
        files |= _pci_device(f"0001:{n:02x}:00.0", "60400", "1000:C030")
    for n in range(GPUS):
        files |= _pci_device(f"0000:{0x18 + n:02x}:00.0", "30200", "10DE:2330")
    for n, interface in enumerate(INTERFACES):
        files |= _adapter(n, interface)
    for n in range(DRIVES):
        files |= _drive(n)
    return files


def moving(second):
    return {
        f"class/infiniband/mlx5_{n}/ports/1/counters/{name}": (10**6 + second) * 10**7
        for n in range(len(INTERFACES))
        for name in TRAFFIC
    }


def _inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def _place(address):
    return Path("devices/pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:00.0", address)


def _cpu(cpu):
    return {
        "topology/core_id": cpu % (CPUS // 4),
        "topology/physical_package_id": cpu // (CPUS // 4) % 2,
        "thermal_throttle/core_throttle_count": 0,
        "thermal_throttle/package_throttle_count": 0,
        **_inside("cpufreq", {"scaling_driver": "intel_pstate", "scaling_governor": "performance"}),
        **_inside("cpufreq", {"scaling_available_governors": "performance", "related_cpus": cpu}),
        **_inside("cpufreq", {"scaling_setspeed": "<unsupported>", "cpuinfo_transition_latency": 0}),
        **{f"cpufreq/{name}_freq": 2_000_000 for name in ("cpuinfo_max", "cpuinfo_min")},
        **{f"cpufreq/{name}_freq": 2_000_000 for name in ("scaling_cur", "scaling_max", "scaling_min")},
    }


def _pci_device(address, pci_class, pci_id):
    facts = LINK | {"uevent": f"PCI_CLASS={pci_class}\nPCI_ID={pci_id}"}
    return _inside(_place(address), facts) | {f"bus/pci/devices/{address}": _place(address)}


def _adapter(n, interface):
    address, ethernet = f"0000:{0x40 + n:02x}:00.0", interface.startswith("eth")
    rdma, net = _place(address) / f"infiniband/mlx5_{n}", _place(address) / f"net/{interface}"
    port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
    port |= {"link_layer": "Ethernet" if ethernet else "InfiniBand"}
    port |= _inside("counters", dict.fromkeys(ERRORS, 0)) | _inside("hw_counters", dict.fromkeys(DRIVER_COUNTERS, 0))
    link = {"operstate": "up", "speed": 400_000, "type": 1 if ethernet else 32, "dev_port": 0, "mtu": 4092}
    return {
        **_pci_device(address, "20700", "15B3:1021"),
        **_inside(rdma, {"fw_ver": "28.39.1002", "board_id": "MT_1", "hca_type": "MT4129", "device": _place(address)}),
        **_inside(rdma / "ports/1", port),
        **_inside(net, link | {"device": _place(address)}),
        f"class/infiniband/mlx5_{n}": rdma,
        f"class/net/{interface}": net,
    }


def _drive(n):
    address = f"0000:{0x60 + n:02x}:00.0"
    drive = _place(address) / f"nvme/nvme{n}"
    facts = {"transport": "pcie", "uevent": f"DEVNAME=nvme{n}", "state": "live", "model": "Example", "serial": n}
    return {
        **_pci_device(address, "10802", "144D:A826"),
        **_inside(drive, facts | {"firmware_rev": "1.0"}),
        **_inside(f"class/hwmon/hwmon{n}", {"name": "nvme", "temp1_input": 38_850, "device": drive}),
        f"class/nvme/nvme{n}": drive,
    }
