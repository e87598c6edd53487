"""Tensor instructions that no GPU has run: checked, and never held against a GPU."""

import json

import junitparser
import pytest

from running import fault
from tensor_instructions import INSTRUCTIONS, TENSOR_BENCHMARKS, TENSOR_CHECKS

every_instruction = pytest.mark.parametrize("check", INSTRUCTIONS)
B200 = {"capability": "10.0"}
BAD_SM = fault("tensor", "flip-bit", sm=4)
# Multiply-adds in a clock of an SM.
FP16_RATES = {"7.5": 512, "8.0": 1024, "8.9": 512, "9.0": 2048, "10.0": 4096, "12.0": 512}


def gpu_for(check, **changes):
    """Two SMs, at the rate of their architecture."""
    capability = INSTRUCTIONS[check][0]
    gpu = {"name": "Simulated RTX", "capability": capability, "sm_count": 2, "sm_ids": [1, 4]}
    # A sample must end before the power controller acts.
    gpu["sm_clock_khz"] = 4000 if check == "sm.tcgen05" else 1000
    return gpu | {"speed": {"tensor": FP16_RATES[capability]}} | changes


def bench_all_formats(bench, check, **changes):
    only = ",".join(["atomic.same", *INSTRUCTIONS[check][1]])
    gpu = gpu_for(check, sm_count=1, sm_ids=[4])
    return bench("--quick", "--experimental", "--only", only, gpus=[gpu], **changes)


def test_they_are_listed_as_experimental_and_run_only_when_asked(gpuproof, verify, bench):
    listed = json.loads(gpuproof("list", "--json").stdout)
    marked = {it["id"] for it in listed["checks"] + listed["benchmarks"] if it["experimental"]}
    assert marked >= {*TENSOR_CHECKS, *TENSOR_BENCHMARKS}
    faults = [fault(kernel, "abort") for kernel in ("mma_fp64", "mma_sparse_fp16", "wgmma_bf16")]
    for run, name in [
        (verify("--only", "sm.*", faults=faults), "sm.mma_fp64"),
        (bench("--quick", "--only", "*mma.bf16", faults=faults), "wgmma.bf16"),
    ]:
        assert (run.code, run.unpassed(), run.check(name)["skip_reason"]) == (0, {}, "excluded")


@pytest.mark.sanitized
def test_each_architecture_proves_what_it_has(verify):
    has = {
        "7.5": "mma_m8n8k4",
        "8.0": "mma_fp64 mma_sparse",
        "8.6": "mma_sparse",
        "9.0": "mma_fp64 mma_sparse wgmma",
        "10.0": "mma_fp64 mma_sparse tcgen05",
        "10.3": "mma_sparse tcgen05",
        "12.0": "mma_sparse mma_scaled",
        "12.1": "mma_sparse mma_scaled",
    }
    gpus = [{"capability": capability, "sm_count": 2} for capability in has]
    run = verify("--experimental", "--only", ",".join(TENSOR_CHECKS), gpus=gpus)
    for gpu, names in enumerate(has.values()):
        proved = {f"sm.{name}" for name in names.split()}
        assert run.unpassed(gpu) == dict.fromkeys(set(TENSOR_CHECKS) - proved, "not-applicable")
        assert {run.check(name, gpu)["sms"]["reached"] for name in proved} == {2}
    b200, b300 = (run.check("sm.tcgen05", gpu)["detail"] for gpu in (4, 5))
    assert (b200.count("tcgen05"), b300.count("tcgen05"), "INT8" in b300) == (6, 5, False)


def test_a_gpu_with_the_instruction_and_no_image_is_a_limit_of_the_build(verify):
    lacking = [("10.7", "sm.tcgen05"), ("11.0", "sm.tcgen05"), ("12.5", "sm.mma_scaled")]
    gpus = [{"capability": capability} for capability, _ in lacking]
    run = verify("--experimental", "--only", "memory.alloc,sm.tcgen05,sm.mma_scaled", gpus=gpus)
    assert run.code == 0
    for gpu, (capability, name) in enumerate(lacking):
        assert run.unpassed(gpu)[name] == "build-limit"
        assert f"sm_{capability.replace('.', '')}" in run.check(name, gpu)["detail"]


@every_instruction
def test_a_faulty_sm_is_named_and_the_gpu_still_passes(verify, check):
    flags = ["--experimental", "--strict", "--only", f"memory.alloc,{check}"]
    run = verify(*flags, gpus=[gpu_for(check)], faults=[BAD_SM])
    assert (run.code, run.findings, run.unpassed()) == (0, [], {check: "fail"})
    assert (run.check(check)["advisory"], run.check(check)["sms"]["faulty"]) == (True, [4])


def test_the_last_format_is_checked_too(verify):
    last = {
        "sm.mma_scaled": "mma_nvfp4",
        "sm.wgmma": "wgmma_int8",
        "sm.tcgen05": "tcgen05_mma_nvfp4",
    }
    run = verify(
        *("--experimental", "--only", ",".join(last)),
        gpus=[gpu_for(check) for check in last],
        faults=[fault(kernel, "skip-work") for kernel in last.values()],
    )
    for gpu, check in enumerate(last):
        assert run.unpassed(gpu)[check] == "fail"
        assert "did not run" in run.check(check, gpu)["detail"]


@every_instruction
def test_each_rate_reads_as_the_simulated_one_and_as_its_peak(bench, check):
    capability, rates = INSTRUCTIONS[check]
    run = bench_all_formats(bench, check)
    assert (run.code, run.unpassed()) == (0, {})
    fp16 = 2 * FP16_RATES[capability] * gpu_for(check)["sm_clock_khz"] / 1e9
    for name, rate in rates.items():
        metric = run.metrics()[name]
        assert (metric["value"], metric["peak"]) == pytest.approx([rate * fp16] * 2, rel=2e-4)


@every_instruction
def test_a_wrong_answer_leaves_no_result(bench, check):
    run = bench_all_formats(bench, check, faults=[BAD_SM])
    assert (run.code, run.unpassed()) == (0, dict.fromkeys(INSTRUCTIONS[check][1], "fail"))
    assert set(run.metrics()) == {"atomic.same"}


def test_a_loop_that_leaves_out_one_iteration(verify):
    run = verify(
        *("--experimental", "--only", "sm.tcgen05,sm.mma_fp64"),
        gpus=[B200],
        faults=[fault("loop", "skip-work")],
    )
    assert run.unpassed() == {"sm.tcgen05": "fail", "sm.mma_fp64": "fail"}


def test_tcgen05_gives_up_on_products_that_never_finish(verify):
    lost = fault("tcgen05.commit", "do-nothing", sm=4, after=1)
    run = verify("--experimental", "--only", "memory.alloc,sm.tcgen05", gpus=[B200], faults=[lost])
    assert (run.code, run.unpassed()) == (0, {"sm.tcgen05": "fail"})
    assert "did not finish within 100 ms in 2 of 8 blocks" in run.check("sm.tcgen05")["detail"]


def test_the_same_mismatch_on_every_sm_is_the_kernels_own(verify):
    run = verify(
        *("--experimental", "--only", "sm.wgmma,cublas.tensor"),
        faults=[fault("tensor", "flip-bit")],
    )
    assert (run.code, run.unpassed()) == (0, {"sm.wgmma": "error"})


def test_a_trap_and_its_xid_spoil_nothing_else(verify, gpuproof, tmp_path):
    faults = [fault("mma_fp64", "xid", code=13), fault("mma_fp64", "sticky", code=715)]
    flags = ["--experimental", "--strict", "--only", "sm.mma_fp64,sm.wgmma,sm.tensor"]
    run = verify(*flags, faults=faults)
    assert (run.code, run.verdicts, run.unpassed()) == (0, ["pass"], {"sm.mma_fp64": "fail"})
    (tmp_path / "run.json").write_text(run.stdout)
    junit = gpuproof("report", "--format=junit", tmp_path / "run.json").stdout
    suites = list(junitparser.JUnitXml.fromstring(junit.encode()))
    assert {suite.failures + suite.errors for suite in suites} == {0}
