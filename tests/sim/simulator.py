"""Sets up a simulated machine from a scenario, and runs the real executable on it.

The simulator is the one in the build folder, and so is the executable unless the variable
GPUPROOF_SIM_EXECUTABLE names another.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import defaults
import nics
from defaults import Json

SCENARIOS = Path(__file__).parent / "scenarios"


def merged(base: Json, changes: Json) -> Json:
    result = dict(base)
    for key, value in changes.items():
        if base and key not in base:
            raise ValueError(f"a scenario has no setting '{key}' beside {', '.join(base)}")
        is_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if is_nested else value
    return result


def load_scenario(name: str) -> Json:
    """By its name in scenarios/, or from a file of the user's."""
    path = SCENARIOS / f"{name}.json"
    scenario: Json = json.loads((path if path.exists() else Path(name)).read_bytes())
    return scenario


def cuda_number(release: str) -> int:
    major, minor = map(int, release.split("."))
    return 1000 * major + 10 * minor


def expand_gpus(entries: list[Json], host: str | None = None) -> list[Json]:
    gpus: list[Json] = []

    def add(settings: Json, bus: int, parent: int) -> None:
        identity = uuid.uuid5(uuid.NAMESPACE_OID, f"{host or 'simulated'} {len(gpus)}")
        gpus.append(
            settings
            | {
                "number": len(gpus),
                "uuid": f"{'GPU' if parent < 0 else 'MIG'}-{identity}",
                "capability": int(settings["capability"].replace(".", "")),
                "bus": bus,
                "parent": parent,
                "mig_mode": parent < 0 and settings["mig"] is not None,
                # Real ids can be sparse.
                "sm_ids": settings["sm_ids"] or [3 * sm + 1 for sm in range(settings["sm_count"])],
                "readings": {k: v for k, v in settings["readings"].items() if v is not None},
            }
        )

    for entry in entries:
        settings = merged(defaults.GPU | {"count": 1}, entry)
        for _ in range(settings["count"]):
            number = len(gpus)
            add(settings, bus=0x18 + number, parent=-1)
            for instance in settings["mig"] or []:
                add(merged(settings, instance), bus=0x18 + number, parent=number)
    return gpus


def expand_nic(entry: Json, number: int) -> Json:
    nic = merged(defaults.NIC, entry)
    gpu = number if nic["gpu"] == "own" else nic["gpu"]
    return nic | {"name": nic["name"] or f"mlx5_{number}", "gpu": gpu}


def expand_library(library: Json) -> Json:
    major, minor, patch = map(int, library["version"].split("."))
    return {"major": major, "minor": minor, "patch": patch, "cuda": cuda_number(library["cuda"])}


def with_other_libraries(libraries: Json) -> Json:
    toolkit = libraries["cublas"] or libraries["cudart"]
    found: Json = dict.fromkeys(defaults.OTHER_LIBRARIES)
    for release, versions in defaults.OTHERS_OF_CUDA.items():
        if toolkit and cuda_number(release) <= cuda_number(toolkit["cuda"]):
            each = zip(found, [*versions.split(), f"{toolkit['cuda']}.0"], strict=True)
            found = {name: {"version": it, "cuda": toolkit["cuda"]} for name, it in each}
    return {name: found[name] if isinstance(it, str) else it for name, it in libraries.items()}


def built_name(library: str) -> str:
    return "others" if library in defaults.OTHER_LIBRARIES else library


def write_files(folder: Path, files: Json) -> None:
    """A text that starts with "-> " makes a link, and None makes nothing."""
    for name, text in files.items():
        if text is None:
            continue
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("-> "):
            path.symlink_to(text[3:])
        else:
            path.write_text(text + "\n")


def processes_of(gpu: Json) -> list[Json]:
    holder = [{"gpu_memory": gpu["used_bytes"]}] if gpu["used_bytes"] else []
    return [merged(defaults.PROCESS, process) for process in gpu["processes"] or holder]


def process_files(process: Json) -> Json:
    times = f"{'0 ' * 18}{process['started'] * os.sysconf('SC_CLK_TCK')}"
    return {
        f"proc/{process['pid']}/stat": f"{process['pid']} (a) b) S {times} 0 {process['pages']}",
        f"proc/{process['pid']}/status": f"Uid:\t{process['uid']}\t{process['uid']}",
        f"proc/{process['pid']}/cmdline": process["command"].replace(" ", "\0"),
    }


class Machine:
    """A folder with the scenario's libraries, host files and state.

    It runs Linux. Of a scenario for Windows it takes the GPUs, the driver and the libraries.
    """

    EXECUTABLE = "gpuproof"
    LAUNCHER: tuple[str, ...] = ()
    HOST_DRIVE = ""

    def __init__(
        self, scenario: Json, build: Path, folder: Path, fabric: Path | None = None
    ) -> None:
        """`fabric` is the folder through which the NCCL of a cluster's machines moves its data."""
        self.scenario = merged(defaults.SCENARIO | {"windows": None}, scenario)
        self.scenario["libraries"] = with_other_libraries(self.scenario["libraries"])
        self.gpus = expand_gpus(self.scenario["gpus"], self.scenario["host"])
        self.nics = [expand_nic(it, number) for number, it in enumerate(self.scenario["nics"])]
        self.executable = Path(os.environ.get("GPUPROOF_SIM_EXECUTABLE", build / self.EXECUTABLE))
        self.folder = folder
        self.state = folder / "state"
        self.state.mkdir(parents=True)
        self._write_scenario()
        if fabric or self.nics:
            self._write_network(fabric or self.state)
        self._lay_out(build / "sim")

    def close(self) -> None:
        """Ends whatever the machine keeps running."""

    def _lay_out(self, built: Path) -> None:
        self._link_libraries(built)
        self._write_host_files()
        self._write_venv()

    def _driver_folder(self) -> str:
        return "old-driver" if cuda_number(self.scenario["driver"]["cuda"]) < 11000 else "driver"

    def _list_processes(self, gpu: Json, processes: list[Json]) -> None:
        lines = ["{pid} {kind} {gpu_memory} {sm}".format(**process) for process in processes]
        write_files(self.folder, {f"processes-{gpu['uuid']}": "\n".join(lines)})

    def _link_libraries(self, built: Path) -> None:
        links = {}
        if driver := self.scenario["driver"]:
            kind = self._driver_folder()
            links[f"{driver['libcuda_folder']}/libcuda.so.1"] = built / kind / "libcuda.so.1"
            if driver["nvml"]:
                links["driver/libnvidia-ml.so.1"] = built / "libnvidia-ml.so.1"
        for name, library in self.scenario["libraries"].items():
            if library:
                major = library["version"].split(".")[0]
                links[f"toolkit/lib{name}.so.{major}"] = (
                    built / f"lib{built_name(name)}.so.simulated"
                )
        for part in ("driver", "toolkit"):
            (self.folder / part).mkdir()
        for link, target in links.items():
            path = self.folder / link
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(self._under_its_version(path, target))

    def _under_its_version(self, link: Path, built: Path) -> Path:
        """The driver's libraries say their version only in the name of the file linked to."""
        driver = self.scenario["driver"]
        if link.parent.name == "toolkit":
            return built
        own = driver["libcuda_version"] if link.name.startswith("libcuda") else None
        version = own or driver["library_version"]
        return Path(shutil.copy(built, link.with_suffix(f".{version}"))) if version else built

    def _write_venv(self) -> None:
        """It is the active one, so that this machine's own frameworks stay out of the picture."""
        version = "{}.{}".format(*sys.version_info)
        interpreter = Path(sys.executable).resolve()
        self.site_packages = self.folder / f"venv/lib/python{version}/site-packages"
        self.site_packages.mkdir(parents=True)
        settings = f"home = {interpreter.parent}\nversion = {version}"
        write_files(
            self.folder / "venv", {"pyvenv.cfg": settings, "bin/python": f"-> {interpreter}"}
        )
        write_files(self.site_packages, self.scenario["python"])

    def _write_host_files(self) -> None:
        driver = self.scenario["driver"]
        files = {"etc/os-release": 'PRETTY_NAME="Simulated Linux"', "dev/null": ""}
        if driver:
            files["sys/module/nvidia/version"] = driver["version"]
            files |= {f"dev/nvidia{node}": "" for node in ("ctl", "-uvm")}
        slots = {"0000:00:00.0": {"class": "0x060000", "vendor": "0x8086", "device": "0x09a2"}}
        folders = {}
        for index, gpu in enumerate(gpu for gpu in self.gpus if gpu["parent"] < 0):
            address = f"0000:{gpu['bus']:02x}:00.0"
            slot = {"class": "0x030200", "vendor": "0x10de", "device": "0x2330"}
            slots[address] = slot | ({"driver": "-> nvidia"} if driver else {})
            if self.nics:
                folders[address] = f"{nics.switch_port(gpu['number'], 0)}/{address}"
                files |= nics.link(f"sys/bus/pci/devices/{address}", folders[address])
            if driver and gpu["permitted"]:
                files[f"dev/nvidia{index}"] = ""
        for address, slot in slots.items() if self.scenario["pci_tree"] else ():
            folder = folders.get(address, f"sys/bus/pci/devices/{address}")
            files |= {f"{folder}/{name}": text for name, text in slot.items()}
        files["proc/sys/kernel/hostname"] = self.scenario["host"]
        if self.nics:
            host = self.scenario["host"] or ""
            files |= nics.host_files(self.nics, self.scenario["gpudirect"], host)

        files |= {"proc/uptime": "3600.00 0", "etc/passwd": "alex:x:1000:1000::/home/alex:/bin/sh"}
        for gpu in self.gpus:
            processes = processes_of(gpu)
            self._list_processes(gpu, processes)
            for process in processes:
                files |= process_files(process)
        write_files(self.folder / "host", files | self.scenario["files"])

    def _write_scenario(self) -> None:
        driver = self.scenario["driver"] or defaults.DRIVER
        libraries = self.scenario["libraries"]
        expanded = {
            "state_directory": f"{self.HOST_DRIVE}{self.state}",
            "driver_version": driver["version"],
            "driver_cuda": cuda_number(driver["cuda"]),
            "driver_ptx": defaults.PTX_OF_CUDA.get(driver["cuda"], 999),
            "libraries": {name: expand_library(it) for name, it in libraries.items() if it},
            "gpus": self.gpus,
            "faults": [defaults.FAULT | fault for fault in self.scenario["faults"]],
        }
        (self.folder / "scenario.json").write_text(json.dumps(expanded))

    def _write_network(self, fabric: Path) -> None:
        network = {
            "host": self.scenario["host"] or "simulated",
            "fabric": str(fabric),
            "gpudirect": self.scenario["gpudirect"] is not None,
            "plugin": "efa" if any(nic["kind"] == "efa" for nic in self.nics) else "",
            "nics": [nics.as_nccl_finds(nic) for nic in self.nics],
        }
        (self.folder / "network.json").write_text(json.dumps(network))

    def environment(self) -> dict[str, str]:
        foreign = ("CUDA_", "NVIDIA_", "NCCL_", "SLURM_", "CONDA_", "MAMBA_", "PYTHONPATH")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        libcuda = (self.scenario["driver"] or defaults.DRIVER)["libcuda_folder"]
        folders = dict.fromkeys([libcuda, "driver", "toolkit"])
        own = {
            "GPUPROOF_SIM_SCENARIO": str(self.folder / "scenario.json"),
            "LD_LIBRARY_PATH": ":".join(f"{self.folder}/{folder}" for folder in folders),
            "PATH": ":".join(it for it in os.get_exec_path() if "cuda" not in it),
            "VIRTUAL_ENV": str(self.folder / "venv"),
        }
        changes = self.scenario["environment"].items()
        return inherited | own | {k: v.replace("{machine}", str(self.folder)) for k, v in changes}

    def _isolating_flags(self) -> Json:
        flags = {"--host-root": self.folder / "host"}
        if not all(self.scenario["libraries"].values()):
            flags["--env"] = self.folder / "toolkit"
        return flags

    def command(self, arguments: list[str]) -> list[str]:
        """The command line, with flags that keep this machine's own files out of the picture."""
        has_name = bool(arguments) and not arguments[0].startswith("-")
        head = [*self.LAUNCHER, str(self.executable), *arguments[:has_name]]
        if not has_name and arguments[:1] in (["--help"], ["-h"], ["--version"]):
            return head + arguments
        asking = [*head, "--help"] if has_name else [*head, "verify", "--help"]
        options = subprocess.run(
            asking, env=self.environment(), capture_output=True, text=True, check=False
        ).stdout
        added = self._isolating_flags()
        # Sweeping the whole of a simulated card would take the host's memory and minutes.
        if not any(argument.startswith("--memory") for argument in arguments):
            added["--memory"] = "8M"
        if "--from" in arguments:
            added = {}
        flags = [f"{flag}={path}" for flag, path in added.items() if f"{flag} " in options]
        return head + flags + arguments[has_name:]


def needs_of(scenario: Json) -> str:
    """For scripts/simulate: "windows", "old" if only a release serves its driver, or "linux"."""
    if scenario.get("windows") is not None:
        return "windows"
    driver = merged(defaults.SCENARIO | {"windows": None}, scenario)["driver"]
    return "old" if driver and cuda_number(driver["cuda"]) < 12000 else "linux"


def make_machine(scenario: Json, build: Path, folder: Path) -> Machine:
    from windows import WindowsMachine  # which imports this module

    return (WindowsMachine if needs_of(scenario) == "windows" else Machine)(scenario, build, folder)


def main(build: Path, arguments: list[str]) -> int:
    if not arguments or arguments[0].startswith("-"):
        print("Usage: scripts/simulate SCENARIO [ARGS]\n\nScenarios, or give a file of your own:")
        for name in sorted(path.stem for path in SCENARIOS.glob("*.json")):
            print(f"  {name:<24}{load_scenario(name)['description']}")
        return 0
    with tempfile.TemporaryDirectory(prefix="gpuproof-simulated-") as folder:
        try:
            scenario = load_scenario(arguments[0])
            if scenario.get("cluster") is not None:
                from cluster import Cluster, run_on_cluster  # which imports this module

                return run_on_cluster(Cluster(scenario, build, Path(folder)), arguments[1:])
            machine = make_machine(scenario, build, Path(folder))
        except (OSError, ValueError) as error:
            print(f"simulate: cannot use the scenario: {error}", file=sys.stderr)
            print("Run scripts/simulate alone for the list.", file=sys.stderr)
            return 2
        with contextlib.closing(machine):
            child = subprocess.Popen(machine.command(arguments[1:]), env=machine.environment())
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda caught, _: child.send_signal(caught))
            return child.wait()


if __name__ == "__main__":
    if sys.argv[1] == "--needs":
        # `main` is the one to complain of a bad scenario.
        with contextlib.suppress(OSError, ValueError):
            print(needs_of(load_scenario(sys.argv[2])))
        sys.exit(0)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
