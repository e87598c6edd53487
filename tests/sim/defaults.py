"""What a scenario means where it is silent."""

from typing import Any

from toy_hardware import HARDWARE

Json = dict[str, Any]

MIB = 1 << 20

DRIVER: Json = {"version": "580.65.06", "cuda": "13.0", "nvml": True}
# What differs on a damaged install: the libraries' version, and libcuda's own folder and version.
DRIVER |= {"library_version": None, "libcuda_folder": "driver", "libcuda_version": None}

LIBRARIES: Json = {
    "cudart": {"version": "13.0.0", "cuda": "13.0"},
    "cublas": {"version": "13.1.0", "cuda": "13.0"},
    "cudnn": {"version": "9.19.0", "cuda": "13.0"},
    "nccl": {"version": "2.28.9", "cuda": "13.0"},
}

# Unless a scenario says otherwise, they are those of its cuBLAS's or else its cudart's toolkit.
OTHER_LIBRARIES = ("cufft", "curand", "cusparse", "cusolver", "nvrtc")
LIBRARIES |= dict.fromkeys(OTHER_LIBRARIES, "of the toolkit")
# The versions of the first four, from each CUDA release on.
OTHERS_OF_CUDA = {
    "10.0": "10.0.0 10.0.0 10.0.0 10.0.0",
    "10.1": "10.1.1 10.1.1 10.3.0 10.2.0",
    "11.0": "10.2.1 10.2.1 11.1.1 10.6.0",
    "11.8": "10.9.0 10.3.0 11.7.5 11.4.1",
    "12.0": "11.0.0 10.3.1 12.0.0 11.4.2",
    "12.8": "11.3.3 10.3.9 12.5.7 11.7.2",
    "13.0": "12.0.0 10.4.0 12.6.3 12.0.4",
}

GPU: Json = {
    **HARDWARE,
    "name": "Simulated GPU",
    "capability": "9.0",
    "compute_mode": 0,
    "permitted": True,
    "seen_by_cuda": True,
    "integrated": False,
    "watchdog": False,
    "pages_memory": False,  # as WDDM may, CUDA calls free what others hold
    "managed_memory": True,
    "mps": False,
    "virtual_gpu": False,
    "peer_access": True,
    "sm_ids": None,
    "preempts": False,
    "memory_bytes": 8192 * MIB,
    "used_bytes": 0,
    "largest_allocation": 1 << 50,
    "clock_share": 1.0,
    "heat": {"rise": 35, "seconds": 2, "throttles_at": 87, "throttled_clock": 0.6},
    # The real clock, of which NVML shows nothing. The times are an H100's.
    "clock": {
        "idle": 1.0,  # its share in a new context,
        "rise_seconds": 1.0,  # from which it rises to all in so much work
        "under_tensor_work": 1.0,  # its share from the first launch on; 0.8 on an H100
        "burst_seconds": 0.06,  # of tensor work, after which the power controller acts
        "recovery_seconds": 0.08,
        "capped": 0.83,  # the mean share of a burst's clock from then on,
        "swing": 0.08,  # give or take this,
        "swing_seconds": 0.7,  # with this period
    },
    "neighbours": 0,  # busy processes, which take time slices whatever NVML reports
    "mig": None,  # or a list of instances, each with its changes to the GPU
    "processes": None,  # or a list of changes to PROCESS; by default one holds `used_bytes`
    # In NVML's own units. None is "not supported".
    "readings": {
        "utilization": 0,
        "temperature": 35,
        "power": 70_000,
        "power_limit": 700_000,
        "default_power_limit": 700_000,
        "sm_clock": 1,
        "memory_clock": 125,
        "throttle_reasons": 0,
        "pcie_generation": 1,
        "pcie_width": 1,
        "pcie_max_generation": 1,
        "pcie_max_width": 1,
        "pcie_idle_generation": None,  # where the link rests until it has carried a copy
        "pcie_replays": 0,
        "pcie_bad_tlps": 0,
        "pcie_recoveries": 0,
        "pcie_switch": 0,  # GPUs with the same number share one
        "operating_limit": 87,
        "slowdown_limit": 92,
        "memory_limit": 95,
        "target_temperature": None,  # of a card with a fan
        "memory_temperature": 40,
        "ecc_corrected": 0,
        "ecc_uncorrected": 0,
        "ecc_earlier": 3,  # of each kind, before the driver was loaded, and long since repaired
        "recovery_action": 0,
        "channel_repair_pending": 0,
        "tpc_repair_pending": 0,
        "unrepairable_memory": 0,
        "persistence_mode": 1,
        "serial": 1650000000100,  # plus the GPU's number
        "chassis_serial": None,
        "fabric_state": 0,
        "fabric_status": 0,
        "fabric_health_mask": 0,
        "fabric_summary": 0,
        "sram_threshold_exceeded": 0,
        "remapped_corrected": 0,
        "remapped_uncorrected": 0,
        "remap_pending": 0,
        "remap_failed": 0,
        "retired_pages": None,
        "retirement_pending": None,
        "xid_events": 1,
        "nvlinks": None,  # the active ones, which all serve each peer
        "nvswitch": 0,  # NVML says that they end at one
        "nvlink_crc_errors": 0,  # these six are on link 0
        "nvlink_receive_errors": 0,
        "nvlink_symbol_errors": 0,
        "nvlink_integrity_errors": 0,
        "nvlink_replays": 0,
        "nvlink_recoveries": 0,
        "fan": 30,
        "driver_model": None,
        "licensed": 1,
        "passthrough": 0,
        "memory_reserved": 0,  # by the driver
        "context_memory": 0,
    },
}

# In NVML, -1 is "not available".
PROCESS: Json = {
    "pid": 4242,
    "kind": "compute",
    "gpu_memory": -1,
    "sm": -1,
    "command": "python train.py",
    "uid": 1000,
    "pages": 25600,
    "started": 100,  # in seconds after boot, which was an hour ago
}

FAULT: Json = {"gpu": -1, "sm": -1, "code": 0, "factor": 1.0, "after": 0, "times": -1}
FAULT |= {"hotter_than": -1, "every": 1, "address": 0, "other_address": 0, "bit": 0, "reading": ""}
FAULT |= {"format": "", "exponents": []}

NIC: Json = {
    "name": None,  # by default mlx5_N, for the Nth
    "gpu": "own",  # whose PCIe switch it is on: by default the Nth, or None for no GPU's
    "kind": "infiniband",  # or "roce" or "efa"
    "state": "active",  # or "init" or "down"
    "gbps": 400,
    "pcie": [5, 16],  # the generation and width of its link, which can do 5 and 16
    "firmware": "28.39.1002",
    "permitted": True,
    # Faults of which sysfs shows nothing.
    "slowed_by": 1,
    "corrupts": False,
}

CLUSTER: Json = {
    "nodes": 8,  # each as the rest of the scenario has it,
    "changes": {},  # but for these settings, by rank
    "absent": [],  # the ranks that the launcher never starts
    "flags": {},  # for `network`, unless the user gives them
}

SCENARIO: Json = {
    "description": "",
    "driver": DRIVER,  # None for a machine without one
    "libraries": LIBRARIES,  # None in place of each that is absent
    "gpus": [{}],  # each with its changes to GPU, and "count" for several alike
    "faults": [],
    "environment": {},  # in a value, {machine} stands for the machine's folder
    "pci_tree": True,
    "host": None,  # its name, if not this machine's; the GPUs' UUIDs follow from it
    "nics": [],  # each with its changes to NIC
    "gpudirect": "dma-buf",  # or "peermem" or None, if it has NICs
    "cluster": None,  # or changes to CLUSTER
    "files": {},  # the host's, by path
    "python": {},  # the files of the active venv's site-packages, by path
}

# The newest PTX that a driver compiles, by the CUDA release that it came with.
PTX_OF_CUDA = {
    "10.0": 63, "10.1": 64, "10.2": 65, "11.0": 70, "11.3": 73, "11.4": 74, "11.8": 78,
    "12.0": 80, "12.1": 81, "12.2": 82, "12.4": 84, "12.8": 87, "12.9": 88,
    "13.0": 90, "13.1": 91, "13.2": 92, "13.3": 93, "13.4": 94,
}  # fmt: skip
