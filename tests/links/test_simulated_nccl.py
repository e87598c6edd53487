"""The simulated NCCL between processes, against what NCCL 2.28.9 did on an H200.

There, as here, each process had its own NCCL_HOSTID, and communicators did not block.
"""

import json
import subprocess
import sys

import pytest

from running import ROOT

IN_PROGRESS, NOT_READY = 7, 600
RING = {"NCCL_ALGO": "Ring"}


class Rank:
    def __init__(self, environment):
        command = [sys.executable, "-S", ROOT / "tests/support/nccl_rank.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes)
        self.output = ""

    def __call__(self, expression):
        self.process.stdin.write(expression + "\n")
        while not (line := self.process.stdout.readline()).startswith("= "):
            assert line, "the rank has ended"
            self.output += line
        return json.loads(line[2:])


@pytest.fixture
def join(machine, tmp_path):
    """Starts a rank for each entry: its network.json, with "environment" and "scenario" beside."""
    ranks = []

    def start(*nodes, size=None):
        for number, node in enumerate(nodes):
            made = machine(**node.get("scenario", {}))
            network = node | {"fabric": str(tmp_path)}
            (made.folder / "network.json").write_text(json.dumps(network))
            own = {"NCCL_HOSTID": f"node{number}"} | node.get("environment", {})
            ranks.append(Rank(made.environment() | own))
        made = ranks[0]("make_id()")
        for number, rank in enumerate(ranks):
            assert rank(f"join('{made}', {number}, {size or len(nodes)})") == IN_PROGRESS
        return ranks

    yield start
    for rank in ranks:
        rank.process.kill()
        rank.process.communicate()


def sum_on(ranks):
    assert [rank("settle()") for rank in ranks] == [0] * len(ranks)
    for number, rank in enumerate(ranks):
        assert rank(f"all_reduce({10**number})") == IN_PROGRESS
    return [rank("finish()") for rank in ranks]


def test_four_ranks_sum_rightly_again_and_again(join):
    ranks = join({}, {}, {}, {})
    for _ in range(3):
        assert [words for words, _ in sum_on(ranks)] == [[1111]] * 4


def test_one_gpu_twice(join):
    same = {"environment": {"NCCL_HOSTID": "same"}}
    rank = join(same, same)[0]
    assert rank("settle()") == 5 and "Duplicate GPU detected" in rank("last_error()")


def test_a_rank_never_arrives(join):
    rank = join({}, size=2)[0]
    assert rank("status(), status(), last_error()") == [IN_PROGRESS, IN_PROGRESS, ""]
    assert rank("nccl.ncclCommAbort(comm)") == 0


@pytest.mark.parametrize(("is_killed", "status"), [(True, 6), (False, 0)])
def test_a_rank_is_killed_or_stalls(join, is_killed, status):
    rank, other = join({}, {})
    rank("settle(), all_reduce(1)")
    if is_killed:
        other.process.kill()
        other.process.wait()
    assert rank("query(), status(), query()") == [NOT_READY, status, NOT_READY]
    assert ("Connection closed by remote peer" in rank("last_error()")) == is_killed
    assert rank("nccl.ncclCommAbort(comm), query()") == [0, 0]


def test_the_log_is_among_the_programs_output(join):
    info = {"NCCL_DEBUG": "INFO", "NCCL_SOCKET_IFNAME": "lo"}
    ranks = join({"environment": info}, {"environment": {"NCCL_DEBUG": "WARN"}})
    sum_on(ranks)
    assert "Using network Socket" in ranks[0].output
    assert "NET/Socket : Using [0]lo:127.0.0.1<0>" in ranks[0].output
    assert "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0" in ranks[0].output
    assert ranks[1].output.startswith("NCCL version") and "INFO" not in ranks[1].output


def test_mixed_versions(join):
    rank = join({}, {"scenario": {"libraries": {"nccl": {"version": "2.27.3"}}}})[0]
    assert rank("settle()") == 5 and "Mismatched NCCL version" in rank("last_error()")


def test_sockets_and_rdma_do_not_meet(join):
    rank = join({"nics": [{}]}, {"nics": [{}], "environment": {"NCCL_IB_DISABLE": "1"}})[0]
    assert rank("settle(), all_reduce(1), status()") == [0, IN_PROGRESS, 3]


TWO_GPUS = {"gpus": [{"count": 2}]}
ONE_PORT_DOWN = [{"gpus": [0], "active": False}, {"gpus": [1], "name": "mlx5_1"}]


@pytest.mark.parametrize(
    ("changes", "speed", "words"),
    [
        ({}, 47, [11]),
        ({"environment": {}}, 57.3, [11]),
        ({"nics": [{"gbps": 100}]}, 11.75, [11]),
        ({"gpudirect": False}, 28.2, [11]),
        ({"nics": ONE_PORT_DOWN, "scenario": TWO_GPUS}, 23.5, [11]),
        ({"nics": [{"corrupts": True}]}, 47, [11, 15]),
    ],
)
def test_the_nics_decide_speed_and_data(join, changes, speed, words):
    healthy = {"nics": [{}], "environment": changes.get("environment", RING)}
    results = sum_on(join(healthy | changes, healthy))
    assert results[1] == [words, pytest.approx(speed, rel=0.01)]
