"""Each check fails when its own fault is injected."""

import json

import pytest

from defaults import OTHER_LIBRARIES
from running import fault
from tensor_instructions import TENSOR_CHECKS

UNITS = ["integer", "fp32", "fp64", "fp16", "special", "shared", "shuffle", "atomic", "tensor"]

FAULTS = [
    ("cuda.context", fault("cuDevicePrimaryCtxRetain", "error", code=999), "returned 999"),
    ("memory.alloc", fault("memset", "flip-bit"), "wrong"),
    ("copy.pageable", fault("h2d_pageable", "flip-bit"), "1 of 1048579 words wrong"),
    ("copy.pinned", fault("d2h", "flip-bit"), "1 of 1048579 words wrong"),
    ("copy.pinned", fault("h2d", "do-nothing"), "never written"),
    ("copy.device", fault("d2d", "flip-bit"), "1 of 1048579 words wrong"),
    ("kernel.native", fault("identify", "do-nothing"), "never written"),
    ("kernel.native", fault("identify", "wrong-image"), "compiled for sm_35"),
    ("kernel.jit", fault("identify", "skip-work"), "never written"),
    *[(f"sm.{unit}", fault(unit, "flip-bit", sm=7), "on SM 7:") for unit in UNITS],
    ("sm.fp32", fault("unit_fp32", "skip-work"), "1 of 8 blocks did not run"),
    ("sm.shared_max", fault("shared", "flip-bit", sm=7), "63 KiB of shared memory on SM 7:"),
    ("sm.texture", fault("texture", "flip-bit", sm=7), "on SM 7:"),
    ("sm.bulk_copy", fault("bulk", "flip-bit", sm=7), "on SM 7:"),
    ("sm.bulk_copy", fault("bulk", "do-nothing", sm=7), "never written"),
    ("memory.pool", fault("pool", "alias"), "a block from the pool"),
    ("memory.mapping", fault("page-table", "alias"), "pages that moved"),
    ("memory.ipc", fault("ipc", "do-nothing"), "what the second process read"),
    ("memory.ipc", fault("ipc", "lose-writes"), "what the second process wrote"),
    ("runtime.async", fault("d2h", "flip-bit"), "1 of 16777216 words wrong"),
    ("runtime.async", fault("cuEventQuery", "do-nothing"), "wrong"),
    ("runtime.streams", fault("cuStreamWaitEvent", "do-nothing"), "wrong"),
    ("runtime.graph", fault("cuGraphLaunch", "do-nothing"), "wrong"),
    ("runtime.managed", fault("affine", "do-nothing"), "wrong"),
    ("speed.fp32", fault("chain_fp32", "skip-work"), "never written"),
    ("speed.fp32", fault("fp32", "flip-bit", sm=4), "wrong"),
    ("speed.dram", fault("copy_4", "skip-work"), "never written"),
    ("speed.dram", fault("d2d", "flip-bit"), "the driver's copy"),
    ("speed.dram", fault("match_pattern", "do-nothing"), "0 of"),
    ("speed.link", fault("h2d", "flip-bit"), "1 of 524288 words wrong"),
    ("speed.launch", fault("count_launch", "do-nothing", times=1), "launches ran"),
    ("cublas.gemm", fault("sgemm", "nan"), "is nan"),
    ("cublas.gemm", fault("sgemm", "do-nothing"), "never written"),
    ("cublas.gemm", fault("sgemm", "use-tf32"), "wrong"),
    ("cublas.tensor", fault("gemm_ex", "offset", factor=0.01), "1 of 49152 results wrong"),
    ("cudnn.conv", fault("conv_forward", "nan"), "forward"),
    ("cudnn.conv", fault("conv_backward_data", "offset", factor=0.01), "backward data"),
    ("cudnn.conv", fault("conv_backward_filter", "offset", factor=0.02), "backward filter"),
    ("cufft.transform", fault("fft_forward", "offset", factor=0.001), "the forward transform"),
    ("cufft.transform", fault("fft_inverse", "skip-work"), "number 16383"),
    ("curand.generate", fault("philox", "flip-bit"), "1 of 266144 words wrong"),
    ("cusparse.spmv", fault("spmv", "skip-work"), "is 1e+30"),
    ("cusolver.lu", fault("getrf", "use-fp32"), "scaled residual"),
    ("cusolver.lu", fault("getrf", "do-nothing"), "never written"),
    ("cusolver.lu", fault("getrf", "flip-bit"), "swaps row 1 of 200"),
    ("nvrtc.compile", fault("nvrtc", "flip-bit"), "1000 of 1000 words wrong"),
    ("nvrtc.compile", fault("nvrtc", "offset", factor=1e-5), "number 0 should be"),
]


@pytest.mark.parametrize(
    ("name", "injected", "words"), FAULTS, ids=lambda it: it if "." in it else ""
)
def test_the_check_fails_on_the_faulty_gpu_alone(verify, name, injected, words):
    only = f"{name},memory.alloc"
    required = [f"--require={it}" for it in OTHER_LIBRARIES if name.startswith(it)]
    run = verify("--only", only, *required, gpus=[{"count": 2}], faults=[injected | {"gpu": 1}])
    assert (run.code, run.check(name, gpu=1)["status"]) == (1, "fail")
    assert words in run.check(name, gpu=1)["detail"]
    assert run.metrics(gpu=1) == {}
    assert [device["verdict"] for device in run.devices] == ["pass", "fail"]


def test_no_check_is_missing_from_the_table(gpuproof):
    """Those between GPUs are in tests/links."""
    listed = {check["id"] for check in json.loads(gpuproof("list", "--json").stdout)["checks"]}
    listed -= {*TENSOR_CHECKS, "sm.async_copy", "sm.cluster"}  # experiments fail no GPU
    assert listed - {"peer.copy", "peer.kernel", "peer.multicast"} == {
        name for name, _, _ in FAULTS
    }


def test_a_bad_sm_is_named_in_the_record(verify):
    run = verify("--only", "sm", scenario="bad-sm")
    assert run.unpassed(gpu=1) == {"sm.fp32": "fail"}
    assert run.check("sm.fp32", gpu=1)["sms"]["faulty"] == [7]


@pytest.mark.parametrize(
    ("faults", "status", "code"),
    [([], "error", 4), ([fault("gemm_ex", "nan")], "fail", 1)],
    ids=["cuBLAS is right", "cuBLAS is wrong too"],
)
def test_one_tensor_mismatch_on_every_sm_is_ours_only_if_cublas_is_right(
    verify, faults, status, code
):
    run = verify("--only", "*.tensor", faults=[fault("tensor", "flip-bit"), *faults])
    assert (run.check("sm.tensor")["status"], run.code) == (status, code)
