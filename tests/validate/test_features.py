"""Features that a GPU, a driver or a host may lack, and the second process that IPC takes."""

import signal

import pytest

from defaults import MIB
from running import fault, processes_on

EXPERIMENTS = "sm.async_copy,sm.cluster"
ON_SMS = f"sm.shared_max,sm.texture,sm.bulk_copy,{EXPERIMENTS}"
IN_DRIVER = "memory.pool,memory.mapping,memory.ipc"
GATE = ("--strict", "--only=memory.ipc,kernel.jit")


def contexts_made(run):
    [owners] = run.machine.folder.rglob("context-*")
    return owners.read_text().split()


@pytest.mark.sanitized
def test_a_healthy_gpu_has_them_all(verify):
    run = verify("--experimental", f"--only={ON_SMS},{IN_DRIVER}")
    assert (run.code, run.unpassed()) == (0, {})
    assert {run.check(name)["sms"]["reached"] for name in ON_SMS.split(",")} == {4}
    assert "63 KiB" in run.check("sm.shared_max")["detail"]


def test_each_generation_has_its_own(verify):
    run = verify("--experimental", f"--only={ON_SMS}", scenario="mixed")
    hoppers = ["sm.bulk_copy", "sm.cluster"]
    assert [run.unpassed(gpu) for gpu in range(4)] == [
        dict.fromkeys(lacking, "not-applicable")
        for lacking in (["sm.async_copy", *hoppers], hoppers, [], [])
    ]


def test_a_cell_beyond_the_first_48_kib_takes_all_of_shared_memory_to_find(verify):
    stuck = fault("shared", "stuck-high", sm=7, address=(63 << 10) - 1, bit=7)
    run = verify("--only=sm.shared,sm.shared_max", faults=[stuck])
    assert run.unpassed() == {"sm.shared_max": "fail"}
    assert run.check("sm.shared_max")["sms"]["faulty"] == [7]


def test_an_experiment_runs_only_when_asked_and_never_counts(verify, gpuproof, tmp_path):
    faults = [fault("unit_async_copy", "sticky", code=715), fault("cluster", "flip-bit")]
    run = verify("--only=sm", faults=faults)
    assert (run.code, run.check("sm.cluster")["skip_reason"]) == (0, "excluded")
    flags = ("--experimental", "--strict", f"--only=sm.fp32,{EXPERIMENTS}")
    run = verify(*flags, faults=faults)
    assert (run.code, run.findings) == (0, [])
    assert run.unpassed() == dict.fromkeys(EXPERIMENTS.split(","), "fail")
    (tmp_path / "run.json").write_text(run.stdout)
    junit = gpuproof("report", "--format=junit", tmp_path / "run.json").stdout
    assert "sm.cluster" in junit and "<failure" not in junit


@pytest.mark.parametrize(
    ("name", "call", "code"),
    [
        ("sm.texture", "cuTexObjectCreate", 801),
        ("sm.cluster", "cuLaunchKernelEx", 912),
        ("memory.pool", "cuMemAllocAsync", 2),
        ("memory.mapping", "cuMemAddressReserve", 2),
        ("memory.mapping", "cuMemSetAccess", 999),
        ("memory.ipc", "cuIpcGetMemHandle", 304),
        ("memory.ipc", "cuIpcOpenMemHandle_v2", 1),
    ],
)
def test_a_refusal_is_a_skip_whatever_its_code(verify, name, call, code):
    flags = ("--experimental", "--strict", f"--only={name},kernel.jit")
    run = verify(*flags, faults=[fault(call, "error", code=code)])
    assert (run.code, run.findings, run.unpassed()) == (0, [], {name: "not-applicable"})
    assert f"{call} returned {code}" in run.check(name)["detail"]


@pytest.mark.parametrize(
    ("name", "injected"),
    [
        ("memory.pool", fault("cuMemAllocAsync", "sticky", code=999)),
        ("memory.mapping", fault("cuMemMap", "error", code=214)),
        ("memory.ipc", fault("cuIpcOpenMemHandle_v2", "sticky", code=700)),
    ],
)
def test_an_error_of_the_gpu_is_no_refusal(verify, name, injected):
    run = verify(f"--only={name},kernel.jit", faults=[injected])
    assert (run.code, run.unpassed()) == (1, {name: "fail"})
    assert run.check(name)["cuda_status"] == injected["code"]


def test_a_virtual_gpu_that_offers_less(verify):
    run = verify(f"--only={IN_DRIVER}", gpus=[{"virtual_gpu": True}])
    assert run.code == 0
    assert run.unpassed() == dict.fromkeys(["memory.pool", "memory.mapping"], "not-applicable")


def test_the_second_process_is_the_one_that_checks_the_jit(verify):
    run = verify(*GATE, faults=[fault("jit", "error", code=218)])
    assert run.unpassed() == {"kernel.jit": "fail"}
    first, second = contexts_made(run)
    assert first != second


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"gpus": [{"compute_mode": 3}]}, "not-applicable"),
        ({"gpus": [{"memory_bytes": 2048 * MIB}]}, "not-applicable"),
        ({"gpus": [{"used_bytes": 5000 * MIB}]}, "busy"),
        ({"files": {"proc/sys/kernel/osrelease": "5.15-microsoft-WSL2"}}, "not-applicable"),
    ],
    ids=["exclusive", "small", "nearly full", "WSL"],
)
def test_no_second_context_is_made_where_it_could_do_harm(verify, changes, reason):
    run = verify("--only=memory.alloc,memory.ipc", **changes)
    assert (run.code, run.unpassed()) == (0, {"memory.ipc": reason})
    assert len(contexts_made(run)) == 1


@pytest.mark.parametrize(
    ("injected", "outcome"),
    [
        (fault("cuDevicePrimaryCtxRetain", "error", code=999, after=-1, times=1), "busy"),
        (fault("cuIpcOpenMemHandle_v2", "kill"), "host-limit"),
        (fault("cuIpcGetMemHandle", "signal", code=signal.SIGBUS), "fail"),
    ],
    ids=["no context", "killed", "full shm"],
)
def test_the_hosts_trouble_with_it_leaves_the_gate_alone(verify, injected, outcome):
    run = verify(*GATE, faults=[injected])
    assert (run.code, run.findings, run.unpassed()) == (0, [], {"memory.ipc": outcome})
    assert run.check("memory.ipc")["advisory"]


def test_the_second_process_is_under_the_deadline(verify):
    run = verify(*GATE, "--timeout=2", faults=[fault("cuIpcOpenMemHandle_v2", "hang")])
    assert (run.code, run.unpassed()) == (1, {"memory.ipc": "fail"})
    assert "no answer within 2 s while opening an IPC handle" in run.check("memory.ipc")["detail"]
    assert processes_on(run.machine) == []


@pytest.mark.parametrize(
    ("name", "injected"),
    [
        ("sm.async_copy", fault("cp.async", "flip-bit", sm=7)),
        ("sm.async_copy", fault("cp.async", "do-nothing", sm=7)),
        ("sm.cluster", fault("cluster", "flip-bit", sm=7)),
        ("sm.cluster", fault("cluster", "alias", sm=7)),
    ],
)
def test_an_experiment_finds_its_fault(verify, name, injected):
    check = verify("--experimental", f"--only={name}", faults=[injected]).check(name)
    assert (check["status"], check["advisory"]) == ("fail", True)
    assert 0 < len(check["sms"]["faulty"]) <= 2  # a wrong word may end up in the other block
