"""The body of scripts/slurm-test, which gives it namespaces of its own."""

import itertools
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import simulator
from defaults import Json

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
GresTypes=gpu
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
HealthCheckProgram={folder}/health-check
HealthCheckInterval=5
HealthCheckNodeState=IDLE
NodeName=a NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 Gres=gpu:1
NodeName=b NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 Gres=gpu:1
NodeName=c NodeHostname={host} NodeAddr=127.0.0.1 Port=17003
NodeName=d NodeHostname={host} NodeAddr=127.0.0.1 Port=17004
PartitionName=all Nodes=a,b,c,d Default=YES
"""
NODES = "abcd"
# Each with the variable that holds a process's rank.
MPI_LAUNCHERS = {
    "Open MPI": ("mpirun.openmpi --allow-run-as-root --oversubscribe", "OMPI_COMM_WORLD_RANK"),
    "MPICH": ("mpirun.mpich -launcher fork -iface lo", "PMI_RANK"),
}


def output_of(command: str) -> str:
    return subprocess.run(shlex.split(command), capture_output=True, text=True, check=False).stdout


def expect(what: str, holds: Callable[[], object], seconds: float = 0) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise AssertionError(f"{what}\n{output_of('scontrol show nodes')}")
        time.sleep(0.5)
    print("ok:", what, flush=True)


class Cluster:
    def __init__(self, root: Path, build: Path, folder: Path) -> None:
        self.root, self.build, self.folder = root, build, folder
        self.numbers = itertools.count()
        # Each node's `gpuproof` is the real one, on that node's simulated machine.
        self.write("gpuproof", f'#!/bin/sh\nexec {folder}/node-$SLURMD_NODENAME "$@"\n')
        self.write(
            "health-check.conf",
            f"gpuproof={folder}/gpuproof records={folder}/health\n"
            f"export SLURM_CONF={folder}/slurm.conf\n",
        )
        self.write("slurm.conf", CONFIGURATION.format(host=socket.gethostname(), folder=folder))
        self.write("gres.conf", "Name=gpu File=/dev/null\n")
        shutil.copy(root / "deploy/slurm/health-check", folder)
        os.environ |= {"SLURM_CONF": f"{folder}/slurm.conf", "GPUPROOF": f"{folder}/gpuproof"}

    def write(self, name: str, text: str) -> None:
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.chmod(0o755)
        draft.rename(self.folder / name)

    def set_node(self, node: str, scenario: str, **changes: object) -> None:
        build, folder = self.build, self.folder / f"machine-{next(self.numbers)}"
        own = simulator.load_scenario(scenario) | {"host": node, "nics": [{}]} | changes
        machine = simulator.Machine(own, build, folder, self.folder / "fabric")
        settings = [
            f"{name}={machine.environment()[name]}"
            for name in ("GPUPROOF_SIM_SCENARIO", "LD_LIBRARY_PATH")
        ]
        self.write(
            f"node-{node}",
            f'#!/bin/sh\n[ "$1" = fleet ] || set -- "$@" --host-root {folder}/host\n'
            f'exec env {shlex.join(settings)} {build}/gpuproof "$@"\n',
        )

    def start(self) -> None:
        folder = self.folder
        # Slurm resolves addresses only where some interface has one that is not loopback.
        for command in (
            "ip link set lo up",
            "ip link add v0 type veth peer name v1",
            "ip address add 192.0.2.1/24 dev v0",
            "ip link set v0 up",
            f"mungekey --create --keyfile={folder}/munge.key",
            f"munged --force --key-file={folder}/munge.key --socket={folder}/munge.socket "
            f"--pid-file={folder}/munge.pid --log-file={folder}/munge.log "
            f"--seed-file={folder}/seed",
            f"mkdir {folder}/state {folder}/fabric",
            "slurmctld",
            *(f"slurmd -N {node}" for node in NODES),
        ):
            subprocess.run(shlex.split(command), check=True)

    def run(self, command: str) -> tuple[int, str]:
        done = subprocess.run(
            shlex.split(command),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
            timeout=120,
            check=False,
        )
        return done.returncode, done.stdout

    def submit(self, options: str, script: str, arguments: str) -> tuple[int, Path, str]:
        """The job's exit code, its directory of records, and its log."""
        path, records = self.root / "deploy/slurm" / script, self.folder / "records"
        code, job = self.run(f"sbatch --wait --parsable {options} {path} {records} {arguments}")
        log = next(self.folder.glob(f"gpuproof*-{job.strip()}.log")).read_text()
        print(*(line for line in log.splitlines() if line.startswith("SIMULATED ")))
        return code, records / job.strip(), log

    def run_job(self) -> tuple[int, Path]:
        return self.submit("--nodes=2 --gpus-per-node=1", "fleet.sbatch", "verify")[:2]

    def health_records(self, node: str) -> list[Json]:
        records = [json.loads(path.read_text()) for path in self.folder.glob("health/*.json")]
        return [record for record in records if record["label"] == node]


def state_of(node: str) -> str:
    return output_of(f"sinfo --noheader --nodes={node} --format='%T %E'").strip()


def blamed_in(output: str) -> list[tuple[list[str], list[str]]]:
    """The hosts and NICs of each error in the one JSON document that all the ranks printed."""
    errors = [it for it in json.loads(output)["findings"] if it["severity"] == "error"]
    return [(it["hosts"], it["nics"]) for it in errors]


def check_network(cluster: Cluster) -> None:
    code, records, log = cluster.submit("--nodes=4", "network.sbatch", "")
    expect("network.sbatch passes", lambda: code == 0 and log.count("SIMULATED PASS") == 1)
    expect(
        "it leaves a record of each node, a page, and nothing else",
        lambda: sorted(it.suffix for it in records.iterdir()) == [".html"] + 4 * [".json"],
    )

    cluster.set_node("c", "healthy", nics=[{"slowed_by": 3}])
    shared = f"network --json --out {cluster.folder}/shared"
    launchers = {"srun": f"srun --nodes=4 --ntasks-per-node=1 {cluster.folder}/gpuproof"}
    launchers["srun with PMI"] = launchers["srun"].replace("srun", "srun --mpi=pmi2", 1)
    for name, (mpirun, rank) in MPI_LAUNCHERS.items():
        node = f"{cluster.folder}/node-$(echo ${rank} | tr 0-3 {NODES})"
        launchers[name] = f"{mpirun} -n 4 sh -c 'exec {node} \"$@\"' sh"
    for name, launcher in launchers.items():
        check_slow_nic(name, *cluster.run(f"{launcher} {shared}"))
    cluster.set_node("c", "healthy")

    # Slurm starts the task, which ends at once.
    cluster.write("node-d", "#!/bin/sh\nexit 0\n")
    code, records, log = cluster.submit("--nodes=4", "network.sbatch", "--timeout 10 --json")
    saved = [json.loads(path.read_text()) for path in records.glob("*.json")]
    absent = {
        node["host"]
        for record in saved
        for node in record["network"]["cluster"]["nodes"]
        if node["attendance"] == "absent"
    }
    expect("a node that never joins is named", lambda: (code, len(saved), absent) == (1, 3, {"d"}))


def check_slow_nic(launcher: str, code: int, output: str) -> None:
    expect(
        f"under {launcher}, one rank names the slow NIC",
        lambda: code == 1 and blamed_in(output) == [(["c"], ["mlx5_0"])],
    )


def check(cluster: Cluster) -> None:
    for node in NODES:
        cluster.set_node(node, "healthy")
    cluster.start()
    expect("the nodes are idle", lambda: {state_of(it) for it in NODES} == {"idle none"}, 60)
    check_network(cluster)
    code, records = cluster.run_job()
    expect(
        "the job passes on healthy nodes",
        lambda: code == 0 and len(list(records.glob("*.json"))) == 2,
    )
    expect(
        "it leaves a page", lambda: "2 of 2 machines passed" in (records / "fleet.html").read_text()
    )

    cluster.write("node-b", "#!/bin/sh\nexit 4\n")
    code, records = cluster.run_job()
    expect(
        "the job fails for a node with no record",
        lambda: code == 1 and "Never reported: b" in (records / "fleet.html").read_text(),
    )

    cluster.set_node("a", "busy")
    cluster.set_node("b", "healthy", faults=[{"at": "fp32", "effect": "flip-bit", "sm": 7}])
    expect(
        "wrong answers drain a node",
        lambda: "drain" in state_of("b") and "GPU 0 failed" in state_of("b"),
        60,
    )
    print(state_of("b"))
    expect(
        "a busy node is checked twice",
        lambda: (
            sum(it["devices"][0]["sharing"] == "shared" for it in cluster.health_records("a")) > 1
        ),
        60,
    )
    expect("and stays in service", lambda: state_of("a") == "idle none")

    cluster.set_node("a", "healthy", faults=[{"at": "cuInit", "effect": "unkillable"}])
    began = time.monotonic()
    expect("a driver that hangs drains a node", lambda: "drain" in state_of("a"), 55)
    print(f"after {time.monotonic() - began:.0f} s:", state_of("a"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="gpuproof-slurm-", ignore_cleanup_errors=True) as name:
        try:
            check(Cluster(Path(sys.argv[1]), Path(sys.argv[2]), Path(name)))
        except (AssertionError, subprocess.SubprocessError):
            for log in Path(name).glob("**/*.log"):
                print(f"== {log.name}", *log.read_text().splitlines()[-15:], sep="\n")
            raise
