"""Several simulated machines on one fabric, started as a launcher would start them."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import defaults
from defaults import Json
from simulator import Machine, merged


def has_flag(arguments: list[str], flag: str) -> bool:
    return any(word.split("=")[0] == flag for word in arguments)


class Cluster:
    """Its machines are node0, node1 and so on."""

    def __init__(self, scenario: Json, build: Path, folder: Path) -> None:
        self.settings = merged(defaults.CLUSTER, scenario["cluster"])
        self.changes = {int(rank): it for rank, it in self.settings["changes"].items()}
        self.out = folder / "out"
        self._steps = itertools.count()
        fabric = folder / "fabric"
        fabric.mkdir(parents=True)
        self.machines = [
            Machine(
                scenario | {"host": f"node{rank}"} | self.changes.get(rank, {}),
                build,
                folder / f"node{rank}",
                fabric,
            )
            for rank in range(self.settings["nodes"])
        ]

    def start(self, arguments: list[str], **options: Any) -> dict[int, subprocess.Popen[str]]:
        """As one step of a Slurm job, with a task on each node that is not absent."""
        for flag, value in {"--out": f"{self.out}/", **self.settings["flags"]}.items():
            if not has_flag(arguments, flag) and (flag == "--out" or arguments[0] == "network"):
                arguments = [*arguments, f"{flag}={value}"]
        size = str(len(self.machines))
        step = {
            "SLURM_JOB_ID": str(os.getpid()),
            "SLURM_STEP_ID": str(next(self._steps)),
            "SLURM_STEP_NODELIST": f"node[0-{len(self.machines) - 1}]",
            "SLURM_NTASKS": size,
            "SLURM_STEP_NUM_TASKS": size,
            "SLURM_LOCALID": "0",
        }
        tasks = {
            rank: (machine.command(arguments), machine.environment() | step)
            for rank, machine in enumerate(self.machines)
            if rank not in self.settings["absent"]
        }
        return {
            rank: subprocess.Popen(
                command, env=environment | {"SLURM_PROCID": str(rank)}, text=True, **options
            )
            for rank, (command, environment) in tasks.items()
        }


def wait_for(tasks: list[subprocess.Popen[str]]) -> int:
    """The highest exit code, as srun gives."""

    def pass_on(caught: int, _: object) -> None:
        for task in tasks:
            task.send_signal(caught)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    return max(code if code >= 0 else 128 - code for code in [task.wait() for task in tasks])


def new_directory() -> Path:
    """One that outlives the cluster, where gpuproof keeps simulated records."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    (state / "gpuproof/simulated").mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="cluster-", dir=state / "gpuproof/simulated"))


def run_on_cluster(cluster: Cluster, arguments: list[str]) -> int:
    """`network` runs on all the nodes, and so does a brief `verify` for a `fleet` with no records.

    Any other command runs on the node that the scenario is about.
    """
    command = arguments[0] if arguments and not has_flag(arguments, "--help") else ""
    if command == "network":
        if not has_flag(arguments, "--out"):
            cluster.out = new_directory()
        return wait_for(list(cluster.start(arguments).values()))
    machine = cluster.machines[min(cluster.changes, default=0)]
    names_records = any(Path(word).is_dir() or word.endswith(".json") for word in arguments[1:])
    if command == "fleet" and not names_records:
        brief = ["verify", "--only=kernel.native"]
        wait_for(list(cluster.start(brief, stdout=subprocess.DEVNULL).values()))
        hosts = cluster.out.with_name("hosts")
        hosts.write_text("".join(f"{it.scenario['host']}\n" for it in cluster.machines))
        arguments = ["fleet", str(cluster.out), f"--expect-hosts={hosts}", *arguments[1:]]
    elif command not in ("fleet", "compare", "history", "report"):
        print(
            f"simulate: on {machine.scenario['host']} alone; `network` and `fleet` take all nodes",
            file=sys.stderr,
        )
    task = subprocess.Popen(machine.command(arguments), env=machine.environment(), text=True)
    return wait_for([task])
