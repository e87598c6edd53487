"""A simulated machine whose scenario has the key "windows": it runs gpuproof.exe under Wine."""

import shutil
import subprocess
from pathlib import Path

import wine
from defaults import Json
from simulator import Machine, built_name, cuda_number, merged, processes_of, write_files

WINDOWS: Json = {
    "name": "Windows 10 Pro",
    "release": "22H2",
    "build": 19045,
    "nvml_folder": "windows/system32",
    "adapter": {},  # changes to ADAPTER, for each of the scenario's GPUs
    "other_adapters": [],  # each with its changes to ADAPTER
    "registry": {},  # further keys under HKEY_LOCAL_MACHINE
    "files": {},  # by path under C:; "<- cudnn.dll" copies that file of the built simulator
    "environment": {},  # None removes a variable; in a value, {toolkit} stands for its folder
}

ADAPTER: Json = {"vendor": "10DE", "device": "1C82", "service": "nvlddmkm", "disabled": False}

BUILT = "<- "
DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
CONTROL_SET = "System\\CurrentControlSet"
HOME = "C:\\Users\\alex"


def dll_name(library: str, version: str) -> str:
    major, minor, _ = version.split(".")
    if library == "cudart" and int(major) <= 11:
        return f"cudart64_{major}{0 if major == '11' else minor}.dll"
    if library == "nvrtc":
        return f"nvrtc64_{major}{minor if int(major) <= 10 else 2 if major == '11' else 0}_0.dll"
    return f"{library}64_{major}.dll"


class WindowsMachine(Machine):
    """It must be closed."""

    EXECUTABLE = "gpuproof.exe"
    LAUNCHER = ("wine",)
    HOST_DRIVE = "Z:"

    def __init__(self, scenario: Json, build: Path, folder: Path) -> None:
        self.windows = merged(WINDOWS, scenario.get("windows") or {})
        self.drive = folder / "c"
        self.pids: dict[int, int] = {}  # Windows' own, by the scenario's
        self._processes: list[subprocess.Popen[bytes]] = []
        super().__init__(scenario, build, folder)

    def _lay_out(self, built: Path) -> None:
        libraries = {k: v for k, v in self.scenario["libraries"].items() if v and k != "nccl"}
        release = next((library["cuda"] for library in libraries.values()), "0.0")
        self.toolkit = f"Program Files/NVIDIA GPU Computing Toolkit/CUDA/v{release}"
        self._bin = "bin/x64" if cuda_number(release) >= 13000 else "bin"
        copies = {"Python/python.exe": "process.exe"}
        for name, library in libraries.items():
            copies[f"{self.toolkit}/{self._bin}/{dll_name(name, library['version'])}"] = (
                f"{built_name(name)}.dll"
            )
            copies[f"{self.toolkit}/bin/nvcc.exe"] = "process.exe"
        if driver := self.scenario["driver"]:
            copies["windows/system32/nvcuda.dll"] = f"{self._driver_folder()}/nvcuda.dll"
            if driver["nvml"]:
                copies[f"{self.windows['nvml_folder']}/nvml.dll"] = "nvml.dll"
        files = {path: BUILT + name for path, name in copies.items()} | self.windows["files"]
        for path, text in files.items():
            if text and text.startswith(BUILT):
                (self.drive / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(built / text.removeprefix(BUILT), self.drive / path)
            else:
                write_files(self.drive, {path: text})
        (self.drive / "Users/alex").mkdir(parents=True, exist_ok=True)
        self._prefix = wine.Prefix(self.drive, self._registry())
        self._start_processes()

    def _adapters(self) -> list[Json]:
        own = {} if self.scenario["driver"] else {"service": None}
        changes = [own | self.windows["adapter"] for gpu in self.gpus if gpu["parent"] < 0]
        return [merged(ADAPTER, it) for it in changes + self.windows["other_adapters"]]

    def _registry(self) -> wine.Registry:
        keys: wine.Registry = {
            "Software\\Microsoft\\Windows NT\\CurrentVersion": {
                "ProductName": self.windows["name"],
                "DisplayVersion": self.windows["release"],
                "CurrentVersion": "10.0",
                "CurrentBuildNumber": str(self.windows["build"]),
            },
            "Software\\Microsoft\\Windows\\CurrentVersion": {
                "ProgramFilesDir": "C:\\Program Files"
            },
            f"{CONTROL_SET}\\Control\\ProductOptions": {"ProductType": "WinNT"},
            f"{CONTROL_SET}\\Control\\ComputerName\\ActiveComputerName": {"ComputerName": "PC"},
            f"{CONTROL_SET}\\Services\\Tcpip\\Parameters": {"Hostname": "simulated-pc"},
        }
        digits = (self.scenario["driver"] or {"version": "0"})["version"].replace(".", "")[:5]
        for number, adapter in enumerate(self._adapters()):
            name = f"PCI\\VEN_{adapter['vendor']}&DEV_{adapter['device']}"
            device = keys[f"{CONTROL_SET}\\Enum\\{name}\\{number}"] = {}
            device |= {"ClassGUID": DISPLAY_CLASS, "HardwareID": [name, f"{name}&CC_0302"]}
            device |= {"ConfigFlags": int(adapter["disabled"])}
            if adapter["service"]:
                driver = f"{DISPLAY_CLASS}\\{number:04}"
                device |= {"Service": adapter["service"], "Driver": driver}
                version = f"27.21.1{digits[0]}.{int(digits) % 10000}"
                keys[f"{CONTROL_SET}\\Control\\Class\\{driver}"] = {"DriverVersion": version}
        extra: wine.Registry = self.windows["registry"]
        return keys | extra

    def _start_processes(self) -> None:
        """Real ones, since Windows has no /proc to imitate."""
        commands = {it["pid"]: it["command"] for gpu in self.gpus for it in processes_of(gpu)}
        # One at a time, or each would wait for the first to run the wineboot that is switched off.
        for pid, command in commands.items():
            words = ["wine", "C:\\Python\\python.exe", *command.split()[1:]]
            pipe = subprocess.PIPE
            process = subprocess.Popen(words, env=self.environment(), stdin=pipe, stdout=pipe)
            self._processes.append(process)
            assert process.stdout
            self.pids[pid] = int(process.stdout.readline())
        for gpu in self.gpus:
            self._list_processes(
                gpu, [it | {"pid": self.pids[it["pid"]]} for it in processes_of(gpu)]
            )

    def environment(self) -> dict[str, str]:
        toolkit = "C:\\" + self.toolkit.replace("/", "\\")
        own = {
            "GPUPROOF_SIM_SCENARIO": f"Z:{self.folder}/scenario.json",
            "SystemRoot": "C:\\windows",
            "USERNAME": "alex",
            "USER": "alex",  # which Wine takes for the account's name
            "USERPROFILE": HOME,
            "APPDATA": f"{HOME}\\AppData\\Roaming",
            "LOCALAPPDATA": f"{HOME}\\AppData\\Local",
            "PATH": "C:\\windows\\system32",
        }
        if (self.drive / self.toolkit).exists():
            folders = dict.fromkeys([self._bin.replace("/", "\\"), "bin"])
            own["PATH"] += "".join(f";{toolkit}\\{folder}" for folder in folders)
            own["CUDA_PATH"] = toolkit
        chosen = own | self.scenario["environment"] | self.windows["environment"]
        return {
            "WINEPATH" if name == "PATH" else name: value.replace("{toolkit}", toolkit)
            for name, value in chosen.items()
            if value is not None
        } | self._prefix.environment()

    def _isolating_flags(self) -> Json:
        return {}

    def close(self) -> None:
        for process in self._processes:
            process.communicate()
        self._prefix.close()
