"""A simulated machine's NICs: their files in sysfs, and what the simulated NCCL knows of them."""

import os
from pathlib import PurePosixPath

from defaults import Json

PORT_STATES = {
    "active": ("4: ACTIVE", "5: LinkUp"),
    "init": ("2: INIT", "5: LinkUp"),
    "down": ("1: DOWN", "2: Polling"),
}
LINK_LAYERS = {"infiniband": "InfiniBand", "roce": "Ethernet", "efa": "Unknown"}
GIGATRANSFERS = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0}
COUNTERS = [
    "link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors", "port_xmit_discards",
    "local_link_integrity_errors", "excessive_buffer_overrun_errors",
]  # fmt: skip
GPUDIRECT_BANNERS = {
    "dma-buf": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64",
    "peermem": "NVRM version: NVIDIA UNIX x86_64 Kernel Module",
    None: "NVRM version: NVIDIA UNIX x86_64 Kernel Module",
}


def switch_port(gpu: int, port: int) -> str:
    """Each GPU has a PCIe switch of its own, and is on its port 0."""
    root, upstream, downstream = (f"0000:{base + gpu:02x}" for base in (0xA0, 0xB0, 0xC0))
    return f"sys/devices/pci{root}/{root}:01.0/{upstream}:00.0/{downstream}:{port:02x}.0"


def link(path: str, target: str) -> Json:
    return {path: "-> " + os.path.relpath(target, PurePosixPath(path).parent)}


def pcie_files(folder: str, which: str, generation: int, width: int) -> Json:
    return {
        f"{folder}/{which}_link_speed": f"{GIGATRANSFERS[generation]} GT/s PCIe",
        f"{folder}/{which}_link_width": str(width),
    }


def port_files(nic: Json) -> Json:
    state, physical = PORT_STATES[nic["state"]]
    speed = {100: "EDR", 200: "HDR", 400: "NDR", 800: "XDR"}.get(nic["gbps"], "SDR")
    rate = "10 Gb/sec (4X SDR)" if nic["state"] == "down" else f"{nic['gbps']} Gb/sec (4X {speed})"
    files = {"state": state, "phys_state": physical, "rate": rate}
    files["link_layer"] = LINK_LAYERS[nic["kind"]]
    if nic["kind"] == "efa":
        return files | {"hw_counters/rx_drops": "0"}
    files |= {f"counters/{counter}": "0" for counter in COUNTERS}
    return files | {"hw_counters/local_ack_timeout_err": "0"}


def nic_files(nic: Json, number: int, host: str) -> Json:
    if nic["gpu"] is None:
        bridge = f"sys/devices/pci0000:00/0000:00:{2 + number:02x}.0"
    else:
        bridge = switch_port(nic["gpu"], 1 + number)
    address = f"0000:{0x40 + number:02x}:00.0"
    pci = f"{bridge}/{address}"
    device = f"{pci}/infiniband/{nic['name']}"
    is_efa = nic["kind"] == "efa"
    files: Json = {
        f"{pci}/class": "0x020700",
        f"{pci}/vendor": "0x1d0f" if is_efa else "0x15b3",
        f"{pci}/device": "0xefa1" if is_efa else "0x1021",
        f"{pci}/driver": "-> efa" if is_efa else "-> mlx5_core",
        f"{pci}/net/net{number}/dev_port": "0",
        f"{pci}/infiniband_verbs/uverbs{number}/ibdev": nic["name"],
        f"dev/infiniband/uverbs{number}": "" if nic["permitted"] else None,
        f"{device}/board_id": None if is_efa else "MT_0000000838",
        f"{device}/fw_ver": nic["firmware"],
        f"{device}/node_guid": f"a088:c203:{sum(host.encode()):04x}:{number:04x}",
    }
    files |= {f"{device}/ports/1/{name}": text for name, text in port_files(nic).items()}
    files |= pcie_files(pci, "current", *nic["pcie"])
    files |= pcie_files(pci, "max", 5, 16) | pcie_files(bridge, "max", 5, 16)
    files |= link(f"sys/bus/pci/devices/{address}", pci) | link(f"{device}/device", pci)
    return files | link(f"sys/class/infiniband/{nic['name']}", device)


def host_files(nics: list[Json], gpudirect: str | None, host: str) -> Json:
    files: Json = {
        "proc/driver/nvidia/version": GPUDIRECT_BANNERS[gpudirect],
        "proc/sys/kernel/osrelease": "6.8.0-45-generic",
        "sys/module/nvidia_peermem/version": "580.65.06" if gpudirect == "peermem" else None,
        "proc/self/limits": "Max locked memory         unlimited            unlimited     bytes",
        "proc/self/mounts": "tmpfs /dev/shm tmpfs rw,nosuid,nodev,size=1056964608k,inode64 0 0",
    }
    for number, nic in enumerate(nics):
        files |= nic_files(nic, number, host)
    return files


def as_nccl_finds(nic: Json) -> Json:
    generation, width = nic["pcie"]
    pcie_gbps = GIGATRANSFERS[generation] * width * (0.8 if generation < 3 else 128 / 130)
    return {
        "name": nic["name"],
        "link_layer": LINK_LAYERS[nic["kind"]],
        "active": nic["state"] == "active" and nic["permitted"],
        "gbps": min(nic["gbps"], pcie_gbps) / nic["slowed_by"],
        "gpus": [] if nic["gpu"] is None else [nic["gpu"]],
        "corrupts": nic["corrupts"],
    }
