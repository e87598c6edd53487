"""Faults that strike only one format, or only one band of exponents, and the replay of a mismatch.

Each run is 10 s of one load, on a GPU so slow that it makes a few launches where a real one makes
hundreds in the default duration.
"""

import re
import shlex

import pytest

from running import fault, slowed

ADA = {"capability": "8.9", "sm_count": 3, "sm_clock_khz": 1, "speed": {"tensor": 1024, "fp64": 32}}
# Subnormals, small numbers and the largest. The exact phases have none of them.
BANDS = {
    "fp8": [(-9, -7), (-6, -5), (8, 8)],
    "fp16": [(-24, -15), (-10, -8), (14, 15)],
    "bf16": [(-133, -127), (-70, -63), (120, 127)],
    "tf32": [(-136, -127), (-70, -63), (120, 127)],
    "fp32": [(-149, -127), (-70, -63), (120, 127)],
    "fp64": [(-1074, -1023), (-500, -470), (990, 1023)],
}
EACH_BAND = [(name, band) for name, bands in BANDS.items() for band in bands]


def unit_and_load(name):
    return (name, f"compute.{name}") if name in ("fp32", "fp64") else ("tensor", "compute.tensor")


def failure(stress, load, injected, gpu=ADA):
    run = stress(f"--only={load}", "--seed=1", gpus=[gpu], faults=[injected])
    assert (run.code, run.check(load)["status"]) == (1, "fail")
    return run.check(load)


@pytest.mark.parametrize(("name", "band"), [*EACH_BAND, ("int8", ())], ids=str)
def test_our_kernels_name_the_sm_that_is_wrong_in_one_band(stress, name, band):
    unit, load = unit_and_load(name)
    check = failure(stress, load, fault(unit, "flip-bit", sm=4, format=name, exponents=band))
    assert check["sms"]["faulty"] == [4]
    assert name.upper() in check["detail"]
    assert ("swept operands" in check["detail"]) == bool(band)


def test_so_does_wgmma(stress):
    injected = fault("tensor", "flip-bit", sm=4, format="fp16", exponents=BANDS["fp16"][0])
    check = failure(stress, "compute.tensor", injected, {"sm_count": 3})
    assert "(FP16 wgmma on swept operands) on SM 4:" in check["detail"]


@pytest.mark.parametrize(("name", "band"), [*EACH_BAND, ("int8", ())], ids=str)
def test_cublas_disagrees_with_its_repeat(stress, name, band):
    injected = fault("gemm", "flip-bit", sm=4, format=name, exponents=band)
    detail = failure(stress, "compute.gemm", injected)["detail"]
    assert f"{name.upper()} GEMM on swept operands: repeat" in detail


@pytest.mark.parametrize(
    ("at", "name", "load"),
    [
        ("fp32", "fp32", "compute.fp32"),
        ("gemm", "fp64", "compute.gemm"),
        ("gemm", "int8", "compute.gemm"),
    ],
)
def test_where_the_rounding_is_known_the_host_finds_an_error_that_all_share(stress, at, name, load):
    band = BANDS[name][2] if name in BANDS else ()
    check = failure(stress, load, fault(at, "flip-bit", format=name, exponents=band))
    assert "swept operands" in check["detail"] and "should be" in check["detail"]


def test_zeros_from_tensor_cores_neither_pass_nor_fail_the_gpu(stress):
    run = stress("--only=compute.gemm", gpus=[ADA], faults=[fault("lt_matmul", "scale", factor=0)])
    assert (run.code, run.check("compute.gemm")["status"]) == (4, "error")


def test_a_format_that_cublas_refuses_is_named_and_the_rest_run(stress):
    refusal = fault("cublasLtMatmulAlgoGetHeuristic", "error", code=15)
    run = stress("--only=compute.gemm", gpus=[ADA], faults=[refusal])
    assert run.code == 0
    assert run.check("compute.gemm")["detail"].endswith(
        "in FP16, BF16, TF32, INT8, FP32 and FP64; this cuBLAS has no GEMM for this GPU in FP8"
    )


def mismatch(check):
    """What was expected and what came, without when and where in the run."""
    return re.sub(r"product \d+|, beside \S+;|;", "", check["detail"].split(" the same input")[0])


@pytest.mark.parametrize(
    ("only", "injected"),
    [
        ("compute.tensor", fault("tensor", "flip-bit", sm=4, format="bf16", exponents=(120, 127))),
        ("compute.fp32", fault("fp32", "flip-bit", sm=4, exponents=(-149, -127))),
        ("compute.fp32,memory.patterns", fault("fp32", "flip-bit", sm=4)),
        ("compute.gemm", fault("gemm", "flip-bit", format="fp64", exponents=(990, 1023))),
        ("compute.gemm", fault("gemm_ex", "offset", after=3)),
        ("compute.mixed", fault("special", "flip-bit", sm=4)),
        ("compute.pulsed", fault("tensor", "flip-bit", sm=4)),
        ("memory.shared", fault("shared", "flip-bit", sm=4)),
    ],
)
def test_the_command_gives_the_same_wrong_answer_in_its_first_batch(
    stress, simulate, only, injected
):
    load = only.split(",")[0]
    injected |= {"gpu": 1}
    run = stress(f"--only={only}", gpus=[ADA, ADA], faults=[injected])
    first = run.check(load, gpu=1)
    replay = first["replay"]
    assert (replay["reruns"], replay["wrong_reruns"]) == (5, 5)
    assert f"\n  {replay['command']}\n" in run.finding("wrong-answers")["fix"]

    # With another seed, and on a GPU whose batches would be of another size.
    quicker = slowed(ADA | {"sm_clock_khz": 9})
    words = shlex.split(replay["command"])[1:]
    again = simulate(*words, "--json", gpus=[quicker] * 2, faults=[injected | {"after": 0}])
    assert (again.code, again.verdicts) == (1, ["fail"])
    assert again.check(load)["replay"] == replay
    assert mismatch(again.check(load)) == mismatch(first)
    assert [point["seconds"] for point in again.devices[0]["timeline"]] == [0]


def test_a_mismatch_that_does_not_repeat_still_fails(stress):
    check = failure(stress, "copy.sustained", fault("h2d", "flip-bit", after=5, times=1), {})
    assert check["replay"]["wrong_reruns"] == 0
    assert "the same input was right in all 5 reruns" in check["detail"]


def test_a_replay_on_a_healthy_gpu_passes_and_judges_no_speed(stress):
    run = stress("--replay=compute.fp32:swept:09c4e1f7:1", gpus=[ADA | {"clock_share": 0.2}])
    assert (run.code, run.metrics()) == (0, {})
    assert run.record["request"]["replay"] == "compute.fp32:swept:09c4e1f7:1"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("compute.tensor:wgmma.fp16.swept:00000001:1", "has only mma.fp16.exact"),
        ("compute.gemm:fp64.swept.4096:00000001:1", "fp64.swept.16"),
        ("compute.mixed:exact:00000001:1", "has only swept"),
        ("compute.fp32:exact:00000001:4000000000", "takes at most 524288"),
    ],
)
def test_no_other_input_stands_in(stress, text, words):
    run = stress(f"--replay={text}", gpus=[ADA])
    assert run.code == 3 and words in run.check(text.split(":")[0])["detail"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--replay=compute.fp32"], "such as compute.fp32:swept:"),
        (["--replay=compute.fp23:swept:00000001:1"], "Did you mean compute.fp32?"),
        (["--replay=memory.patterns:a:00000001:1"], "not of 'memory.patterns'"),
        (["--replay=compute.fp32:swept:00000001:1", "--skip=copy"], "does not go with --skip"),
        (["--replay=peer.sustained:copy:00000001:1"], "this run has one GPU"),
    ],
)
def test_a_bad_replay_is_refused(simulate, flags, words):
    run = simulate("stress", *flags)
    assert run.code == 2 and words in run.stderr


def test_a_replay_that_passes_clears_no_failure(stress, gpuproof, tmp_path):
    out = f"--out={tmp_path}/runs/"
    run = stress("--only=compute.fp64", out, gpus=[ADA], faults=[fault("fp64", "flip-bit", sm=4)])
    assert (
        stress("--replay", run.check("compute.fp64")["replay"]["input"], out, gpus=[ADA]).code == 0
    )
    assert gpuproof("history", tmp_path / "runs").code == 1
    stress("--only=compute.fp64", out, gpus=[ADA])
    assert gpuproof("history", tmp_path / "runs").code == 3  # cleared, with no metric to follow yet
