"""How ranks are found and meet, and what happens when one dies, is late or is stopped."""

import json
import os
import signal
import subprocess

import pytest

from running import fault, processes_on, wait_until

SMALL = {"gpus": [{}], "nics": [{}]}
STALLS = {"faults": [fault("ncclAllReduce", "hang")]}


@pytest.fixture
def start():
    """Starts a rank by hand, so with no job id."""
    tasks = []

    def start_rank(made, rank, *flags, out=None):
        machine = made.machines[rank]
        seat = [f"--rank={rank}", f"--size={len(made.machines)}", f"--out={out or made.out}"]
        command = machine.command(["network", "--json", *seat, *flags])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        tasks.append(subprocess.Popen(command, env=machine.environment(), **pipes))
        return tasks[-1]

    yield start_rank
    for task in tasks:
        task.kill()
        task.communicate()


def wait_for_file(made, pattern):
    wait_until(lambda: list(made.out.glob(f".gpuproof-network-*/{pattern}")))


def wait_for_transfers(made):
    wait_for_file(made, "*/notes/1-0-0-*")


def finish(tasks):
    """The exit codes, the position of the one task that spoke, and what it said."""
    said = [task.communicate(timeout=60)[0] for task in tasks]
    [speaker] = [at for at, text in enumerate(said) if text]
    return [task.returncode for task in tasks], speaker, json.loads(said[speaker])


def states(result):
    return [(node["attendance"], node["verdict"]) for node in result["nodes"]]


def test_the_next_rank_takes_over_when_the_first_dies(cluster, start):
    made = cluster(nodes=3, changes={0: STALLS}, **SMALL)
    first, *others = [start(made, rank, "--timeout=5") for rank in range(3)]
    wait_for_transfers(made)
    first.kill()
    codes, speaker, result = finish(others)
    assert (codes, speaker) == ([1, 1], 0)
    assert states(result) == [("lost", "fail"), ("present", "pass"), ("present", "pass")]
    assert [(it["id"], it["hosts"]) for it in result["findings"]] == [("node-lost", ["node0"])]


def test_the_files_of_a_killed_run_stand_for_no_node(cluster, start):
    killed = cluster(nodes=3, changes={0: STALLS}, **SMALL)
    tasks = [start(killed, rank) for rank in range(3)]
    wait_for_transfers(killed)
    for task in tasks:
        task.kill()
        task.wait()
    waiting = start(killed, 0)
    wait_for_file(killed, "lobby/0")
    waiting.kill()
    waiting.wait()
    for path in killed.out.rglob("*"):
        os.utime(path, (2**32, 2**32))  # as from a clock that runs far ahead

    made = cluster(nodes=3, **SMALL)
    codes, _, result = finish([start(made, it, "--timeout=3", out=killed.out) for it in (1, 2)])
    assert codes == [1, 1]
    assert states(result) == [("absent", "fail"), ("present", "pass"), ("present", "pass")]
    assert result["findings"][0]["summary"] == "no word ever came from rank 0"


def test_a_signal_ends_every_rank_cleanly_and_a_late_one_keeps_out(cluster, start):
    made = cluster(nodes=3, changes={1: STALLS}, **SMALL)
    # Only the rank that decides is impatient, so the stall lasts until the signal.
    tasks = [start(made, 1)]
    wait_for_file(made, "lobby/1")
    tasks.insert(0, start(made, 0, "--timeout=4"))
    wait_for_transfers(made)
    late = start(made, 2)
    assert "the others had begun without this node" in late.stderr.readline()
    for task in tasks:
        task.send_signal(signal.SIGINT)
    codes, speaker, result = finish(tasks)
    assert (codes, speaker) == ([130, 130], 0)
    assert "run-stopped" in [it["id"] for it in result["findings"]]
    assert [node["verdict"] for node in result["nodes"]] == ["unproven", "unproven", "fail"]
    assert (late.wait(timeout=60), late.stdout.read()) == (3, "")
    assert [path.suffix for path in made.out.iterdir()] == [".json"] * 3
    assert [processes_on(machine) for machine in made.machines] == [[], [], []]


def test_deadlines_that_differ_give_one_verdict(cluster, start):
    made = cluster(nodes=3, changes={1: STALLS}, **SMALL)
    codes, _, result = finish([start(made, rank, f"--deadline={4 + rank}") for rank in range(3)])
    assert (codes, result["verdict"]) == ([3, 3, 3], "unproven")
    assert [path.suffix for path in made.out.iterdir()] == [".json"] * 3


def test_a_link_that_drops_during_the_run_fails_its_node(cluster, start):
    made = cluster(nodes=2, **SMALL)
    tasks = [start(made, 1)]
    wait_for_file(made, "lobby/1")
    ports = made.machines[1].folder / "host/sys/class/infiniband/mlx5_0/ports"
    (ports / "1/counters/link_downed").write_text("1\n")
    _, _, result = finish([*tasks, start(made, 0)])
    assert [node["verdict"] for node in result["nodes"]] == ["pass", "fail"]
    [finding] = result["findings"]
    assert (finding["id"], finding["hosts"]) == ("nic-errors", ["node1"])
    assert "mlx5_0" in finding["summary"]


def test_a_rank_that_is_given_twice_is_refused(cluster, start):
    made = cluster(nodes=2, **SMALL)
    tasks = [start(made, 0), start(made, 0)]
    wait_until(lambda: any(task.poll() is not None for task in tasks))
    refused = next(task for task in tasks if task.returncode is not None)
    assert refused.returncode == 2
    assert "has rank 0 too" in refused.stderr.read()


SLURM = {"SLURM_PROCID": "0", "SLURM_NTASKS": "2"}
TOO_HIGH = "the rank is 5, but with a size of 3"


@pytest.mark.parametrize(
    ("variables", "flags", "message"),
    [
        ({"SLURM_PROCID": "5", "SLURM_NTASKS": "9", "SLURM_STEP_NUM_TASKS": "3"}, "", TOO_HIGH),
        (SLURM | {"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "3"}, "", TOO_HIGH),
        (SLURM | {"PMI_RANK": "5", "PMI_SIZE": "3"}, "", TOO_HIGH),
        (SLURM | {"RANK": "5", "WORLD_SIZE": "3", "TORCHELASTIC_RUN_ID": "none"}, "", TOO_HIGH),
        ({"RANK": "5", "WORLD_SIZE": "3"}, "", TOO_HIGH),
        ({"JOB_COMPLETION_INDEX": "5"}, "--size=3", TOO_HIGH),
        (SLURM, "--rank=5 --size=3", TOO_HIGH),
        ({"JOB_COMPLETION_INDEX": "0"}, "", "Give --size"),
        (SLURM | {"SLURM_NTASKS": "many"}, "", "SLURM_NTASKS is 'many'"),
        (SLURM | {"ENVIRONMENT": "BATCH"}, "", "Use `srun gpuproof network`"),
        ({}, "--rank=0", "--rank needs --size"),
        ({}, "--size=2", "--size needs --rank"),
        ({}, "--rank=0 --size=0", "--size takes a whole number"),
        (SLURM, "", "give --out or --rendezvous a directory"),
        (SLURM, "--out=file", "not the file 'file'"),
        (SLURM, "--out=result.json", "not the file 'result.json'"),
        (SLURM, "--rendezvous=file/below", "cannot be written to: Not a directory"),
    ],
)
def test_bad_usage_is_refused_at_once(gpuproof, tmp_path, variables, flags, message):
    (tmp_path / "file").touch()
    run = gpuproof("network", *flags.split(), env=variables, cwd=tmp_path)
    assert (run.code, run.stdout) == (2, "")
    assert message in run.stderr
