"""A hang, a crash or an error costs one check on one GPU."""

import pytest

from defaults import MIB
from running import NO_PEERS, fault

TWO = [{"count": 2}]
QUICK = ("--skip", "speed,runtime.async")


@pytest.mark.parametrize(
    ("injected", "name", "words"),
    [
        (fault("unit_fp64", "hang"), "sm.fp64", "no answer within 5 s"),
        (
            fault("cudnnCreate", "abort"),
            "cudnn.conv",
            "SIGABRT while starting cuDNN 9.19; last output: simulated abort",
        ),
        (fault("cublasSgemm_v2", "exit", code=0), "cublas.gemm", "exited with status 0"),
        (fault("unit_shared", "sticky", code=700), "sm.shared", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        (fault("cuMemAlloc_v2", "error", code=2, times=1), "memory.alloc", "8.0 GiB free"),
        (fault("jit", "error", code=218), "kernel.jit", "CUDA_ERROR_INVALID_PTX"),
        (
            fault("cublasCreate_v2", "error", code=1, times=1),
            "cublas.gemm",
            "cublasCreate_v2 returned 1",
        ),
    ],
    ids=["hang", "abort", "exit", "sticky", "out of memory", "jit refused", "library error"],
)
def test_it_costs_that_check_only(verify, injected, name, words):
    timeout = ["--timeout=5"] if injected["effect"] == "hang" else []
    run = verify(*QUICK, *timeout, gpus=TWO, faults=[injected | {"gpu": 1}])
    assert (run.code, run.unpassed(0), run.unpassed(1)) == (1, {}, {name: "fail"})
    assert words in run.check(name, gpu=1)["detail"]
    causes = {"hang": "timeout", "abort": "crash", "exit": "crash"}
    assert run.check(name, gpu=1)["cause"] == causes.get(injected["effect"], "call-failed")


@pytest.mark.sanitized
def test_the_library_that_aborted_is_still_recorded(verify):
    run = verify("--only", "cudnn", scenario="cudnn-aborts")
    assert run.record["stack"]["libraries"]["cudnn"]["version"] == "9.19.0"
    assert any("libcudnn" in path for path in run.record["stack"]["mapped_libraries"])


def test_a_worker_that_cannot_be_killed(verify):
    run = verify("--only", "sm", "--timeout=5", faults=[fault("unit_fp32", "unkillable")])
    traced = (run.machine.state / "unkillable").exists()
    run.machine.state.rename(run.machine.folder / "released")
    assert (run.code, run.unpassed()) == (1, {"sm.fp32": "fail"})
    if not traced:
        pytest.skip("this system does not let one process trace another")
    assert "could not be killed" in run.check("sm.fp32")["detail"]


def test_a_library_that_prints_cannot_spoil_the_messages_or_the_json(verify):
    run = verify("--only", "cublas", faults=[fault("cublasCreate_v2", "print")])
    assert (run.code, run.unpassed(), run.stderr) == (0, {}, "")


def test_a_gpu_lost_mid_run(verify):
    run = verify(*QUICK, gpus=TWO, faults=[fault("unit_special", "lose-gpu", gpu=0)])
    outcomes = run.unpassed(0)
    assert (run.code, outcomes.pop("sm.special"), run.unpassed(1)) == (1, "fail", NO_PEERS)
    assert set(outcomes.values()) == {"blocked"}
    assert run.check("sm.fp64")["status"] == "pass"


def test_a_gpu_that_hangs_in_everything_is_given_up(verify):
    run = verify("--only", "sm", "--timeout=3", faults=[fault("cuLaunchKernel", "hang")])
    assert list(run.unpassed().values()) == ["fail"] * 3 + ["blocked"] * 9


def test_a_hang_during_a_timed_transfer_does_not_hold_up_the_others(verify):
    run = verify(
        "--only", "speed.link", "--timeout=5", gpus=TWO, faults=[fault("h2d", "hang", gpu=0)]
    )
    assert (run.unpassed(0), run.unpassed(1)) == ({"speed.link": "fail"}, {})


@pytest.mark.parametrize(
    ("gpu", "injected", "name", "reason"),
    [
        ({"used_bytes": 8190 * MIB}, [], "memory.alloc", "busy"),
        ({}, [fault("cuDevicePrimaryCtxRetain", "error", code=46)], "cuda.context", "busy"),
        ({}, [fault("cuDevicePrimaryCtxRetain", "error", code=2)], "cuda.context", "busy"),
        (
            {"used_bytes": 7900 * MIB},
            [fault("cudnnCreate", "error", code=4000)],
            "cudnn.conv",
            "busy",
        ),
        ({"readings": {"utilization": 99}}, [fault("identify", "hang")], "kernel.native", "busy"),
        ({}, [fault("cuMemHostAlloc", "error", code=2)], "copy.pinned", "host-limit"),
        ({}, [fault("identify", "kill")], "kernel.native", "host-limit"),
        ({}, [fault("cuModuleLoadData", "error", code=209)], "kernel.native", "no-image"),
        ({"capability": "3.0"}, [], "kernel.native", "no-image"),
    ],
    ids=[
        "full",
        "exclusive",
        "no room for a context",
        "no room for cuDNN",
        "slow neighbour",
        "locked memory",
        "killed",
        "image refused",
        "too old for the build",
    ],
)
def test_what_is_no_fault_of_the_gpu_leaves_it_unproven(verify, gpu, injected, name, reason):
    faults = [each | {"gpu": 1} for each in injected]
    run = verify("--only", f"{name},copy.device", "--timeout=5", gpus=[{}, gpu], faults=faults)
    assert (run.code, run.unpassed(0), run.unpassed(1)[name]) == (3, {}, reason)
    assert [device["verdict"] for device in run.devices] == ["pass", "unproven"]


@pytest.mark.parametrize(
    ("gpu", "injected", "cause"),
    [
        ({}, [fault("cuMemHostAlloc", "error", code=2)], "locked-memory"),
        ({}, [fault("cuMemHostAlloc", "kill")], "killed"),
        ({"used_bytes": 8000 * MIB}, [fault("cuMemAlloc_v2", "error", code=2)], "gpu-memory"),
    ],
)
def test_a_limit_is_named_by_the_cause(verify, gpu, injected, cause):
    check = verify("--only", "copy.pinned", gpus=[gpu], faults=injected).check("copy.pinned")
    assert (check["status"], check["cause"]) == ("skip", cause)


def test_a_call_that_the_driver_finds_malformed_is_our_own_error(verify):
    run = verify("--only", "kernel.native", faults=[fault("cuLaunchKernel", "error", code=1)])
    assert (run.code, run.unpassed()) == (4, {"kernel.native": "error"})


def test_nvml_that_hangs(verify):
    run = verify("--only", "kernel", "--timeout=3", faults=[fault("nvmlInit_v2", "hang")])
    assert (run.code, run.findings) == (3, ["nvml-failed"])
