"""A wrong answer is a failure, never a result."""

import json

import pytest

from defaults import OTHER_LIBRARIES
from running import fault
from tensor_instructions import TENSOR_BENCHMARKS

CONVOLUTIONS = {
    "fwd": "graph_conv_forward",
    "dgrad": "graph_conv_backward_data",
    "wgrad": "graph_conv_backward_filter",
}

FAULTS = [
    ("dram.read", fault("read_once", "skip-work")),
    ("dram.read", fault("read_once", "do-nothing")),
    ("dram.read", fault("global", "flip-bit", sm=4)),
    ("dram.read", fault("predict_read_once", "do-nothing")),
    ("l2.read", fault("predict_tile_sums", "do-nothing")),
    ("dram.write", fault("write_1", "skip-work")),
    ("dram.copy", fault("copy_bulk", "skip-work")),
    ("fp32.fma", fault("stamp_clock", "do-nothing")),
    ("fp32.fma", fault("watch_timer", "do-nothing")),
    ("cublas.bf16_sustained", fault("gemm_ex", "nan")),
    ("dram.copy", fault("copy_2", "skip-work")),
    ("dram.triad", fault("triad_4", "skip-work")),
    ("l2.read", fault("read_tiles_from_l2", "skip-work")),
    ("shared.read", fault("shared", "flip-bit", sm=4)),
    ("memory.bandwidth", fault("read_tiles", "skip-work")),
    ("memory.latency", fault("chase", "do-nothing")),
    ("fp32.fma", fault("chain_fp32", "skip-work")),
    ("fp64.fma", fault("fp64", "flip-bit", sm=4)),
    ("fp16.fma", fault("fp16", "flip-bit", sm=4)),
    ("int32.mad", fault("integer", "flip-bit", sm=4)),
    ("special.exp2", fault("sum_exp2", "skip-work")),
    ("atomic.same", fault("add_global", "skip-work")),
    ("atomic.spread", fault("add_global", "skip-work")),
    ("atomic.shared", fault("add_shared", "skip-work")),
    *[
        (f"mma.{kind}", fault("tensor", "flip-bit", sm=4))
        for kind in ("fp16", "bf16", "tf32", "int8", "fp8")
    ],
    ("wgmma.fp16", fault("wgmma_fp16", "skip-work")),
    ("wgmma.fp8", fault("tensor", "flip-bit", sm=4)),
    ("cublas.fp64", fault("gemm_ex", "scale", factor=1 + 1e-9)),
    ("cublas.fp32", fault("gemm_ex", "use-tf32")),
    ("cublas.tf32", fault("gemm_ex", "nan")),
    ("cublas.fp16", fault("gemm_ex", "skip-work")),
    ("cublas.bf16", fault("gemm_ex", "scale", factor=1.2)),
    ("cublas.fp8", fault("lt_matmul", "scale", factor=0.5)),
    ("cublas.int8", fault("gemm_ex", "skip-work")),
    ("cublas.int8", fault("gemm_ex", "scale", factor=1.001)),
    ("cufft.c2c", fault("fft_forward", "scale", factor=1.001)),
    ("curand.philox", fault("philox", "skip-work")),
    ("curand.philox", fault("philox", "flip-bit")),
    ("cusparse.csr", fault("spmv", "skip-work")),
    ("cusparse.csr", fault("spmv", "scale", factor=1.001)),
    ("cusolver.getrf", fault("getrf", "use-fp32")),
    ("nvrtc.latency", fault("nvrtc", "flip-bit")),
    *[(f"cudnn.fp32_{name}", fault(place, "skip-work")) for name, place in CONVOLUTIONS.items()],
    *[
        (f"cudnn.fp16_{name}", fault(place, "scale", factor=0.5))
        for name, place in CONVOLUTIONS.items()
    ],
    ("link.pinned", fault("h2d", "do-nothing")),
    ("link.pageable", fault("d2h_pageable", "do-nothing")),
    ("duplex.pinned", fault("d2h", "flip-bit")),
    ("duplex.pageable", fault("h2d_pageable", "do-nothing", after=1)),
    ("link.latency", fault("d2h", "do-nothing")),
    ("launch.round_trip", fault("count_launch", "do-nothing", times=1)),
    ("launch.back_to_back", fault("count_launch", "do-nothing", after=100, times=1)),
    ("graph.replay", fault("cuGraphLaunch", "do-nothing", times=1)),
    ("event.sync", fault("cuEventSynchronize", "do-nothing")),
    ("alloc.device", fault("h2d_pageable", "flip-bit")),
    ("context.create", fault("count_launch", "do-nothing")),
    ("module.load", fault("count_launch", "do-nothing")),
    ("module.jit", fault("count_launch", "do-nothing")),
]


@pytest.mark.parametrize(("name", "injected"), FAULTS, ids=lambda it: it if "." in it else "")
def test_the_benchmark_fails_and_leaves_no_result(bench, name, injected):
    gpu = {"capability": "8.9"} if name == "mma.fp8" else {}
    required = [f"--require={it}" for it in OTHER_LIBRARIES if name.startswith(it)]
    run = bench("--quick", "--only", name, *required, gpus=[gpu], faults=[injected])
    assert (run.code, run.unpassed(), run.metrics()) == (1, {name: "fail"}, {})
    assert "curves" not in run.devices[0]
    assert "worker" not in run.check(name)["detail"]


def test_no_benchmark_is_missing_from_the_table(gpuproof):
    """Those between GPUs are in tests/links."""
    listed = {step["id"] for step in json.loads(gpuproof("list", "--json").stdout)["benchmarks"]}
    listed -= set(TENSOR_BENCHMARKS)
    assert {name for name in listed if not name.startswith(("peer.", "nccl."))} == {
        name for name, _ in FAULTS
    }


@pytest.mark.parametrize(
    "name", ["fp32.fma", "special.exp2", "shared.read", "l2.read", "mma.tf32", "wgmma.fp16"]
)
def test_a_loop_that_leaves_out_one_iteration(bench, name):
    slower = {
        "sm_clock_khz": 4000,
        "speed": {"l2": 0.2},
    }  # so that each loop makes several iterations
    run = bench("--quick", "--only", name, gpus=[slower], faults=[fault("loop", "skip-work")])
    assert (run.unpassed(), run.metrics()) == ({name: "fail"}, {})


def test_the_same_wrong_product_on_every_sm_is_ours_if_cublas_is_right(bench):
    run = bench("--quick", "--only", "wgmma.fp16,cublas.fp16", faults=[fault("tensor", "flip-bit")])
    assert (run.code, run.unpassed()) == (4, {"wgmma.fp16": "error"})
