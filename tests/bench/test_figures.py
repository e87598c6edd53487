"""The virtual clock proves each metric's arithmetic."""

import json

import pytest

from defaults import MIB
from running import fault
from simulator import load_scenario
from tensor_instructions import TENSOR_BENCHMARKS
from toy_hardware import HARDWARE

SPEED = HARDWARE["speed"]
CLOCKS = HARDWARE["sm_count"] * HARDWARE["sm_clock_khz"] * 1e3  # of all SMs, each second
TENSOR = 2 * SPEED["tensor"] * CLOCKS / 1e12
DIRECTIONS = ("fwd", "dgrad", "wgrad")

EXACT = {
    **{f"dram.{name}": SPEED["dram"] for name in ("read", "write", "copy", "triad")},
    "dram.driver_copy": SPEED["d2d"],
    "l2.read": SPEED["l2"],
    "shared.read": SPEED["shared"] * CLOCKS / 1e9,
    **{f"{level}.latency": SPEED[f"{level}_latency"] * 1e3 for level in ("l1", "l2", "dram")},
    **{f"{unit}.fma": 2 * SPEED[unit] * CLOCKS / 1e12 for unit in ("fp32", "fp64", "fp16")},
    "int32.mad": 2 * SPEED["integer"] * CLOCKS / 1e12,
    "special.exp2": SPEED["special"] * CLOCKS / 1e12,
    **{f"atomic.{name}": SPEED["atomic"] * CLOCKS / 1e9 for name in ("same", "spread", "shared")},
    **dict.fromkeys(["mma.fp16", "mma.bf16", "wgmma.fp16", "cublas.fp16", "cublas.bf16"], TENSOR),
    **dict.fromkeys(["mma.tf32", "cublas.tf32"], TENSOR / 2),
    **dict.fromkeys(["mma.int8", "wgmma.fp8", "cublas.fp8", "cublas.int8"], TENSOR * 2),
    **dict.fromkeys(["cufft.c2c", "curand.philox", "cusparse.csr"], SPEED["dram"]),
    "cublas.fp64": 4 * SPEED["fp64"] * CLOCKS / 1e12,
    "cublas.fp32": 2 * SPEED["fp32"] * CLOCKS / 1e12,
    **{f"cudnn.fp32_{direction}": TENSOR / 2 for direction in DIRECTIONS},
    **{f"cudnn.fp16_{direction}": TENSOR for direction in DIRECTIONS},
    **{f"{way}.pinned": SPEED[way] for way in ("h2d", "d2h")},
    **{f"{way}.pageable": SPEED[f"{way}_pageable"] for way in ("h2d", "d2h")},
    "duplex.pinned": SPEED["d2h"],
    "duplex.pageable": SPEED["d2h_pageable"],
    "launch.back_to_back": SPEED["launch"],
    "graph.replay": SPEED["launch"],
}

# These go by the host's clock, so the call that each should time is made to take 20 ms.
HOST_TIMED = {
    "h2d.latency": "h2d",
    "d2h.latency": "d2h",
    "launch.round_trip": "count_launch",
    "event.sync": "cuEventSynchronize",
    "alloc.device": "cuMemAlloc_v2",
    "context.create": "cuDevicePrimaryCtxRetain",
    "module.load": "cuModuleLoadData",
    "module.jit": "jit",
    "nvrtc.latency": "nvrtcCompileProgram",
}


def model(capability):
    return next(it for it in load_scenario("mixed")["gpus"] if it.get("capability") == capability)


@pytest.mark.sanitized
def test_every_result_reads_as_the_simulated_speed(bench, gpuproof):
    run = bench("--quick")
    assert (run.code, run.unpassed(), run.findings) == (0, {"mma.fp8": "not-applicable"}, [])
    figures = run.metrics()
    assert {name: figures[name]["value"] for name in EXACT} == pytest.approx(EXACT, rel=2e-4)
    assert figures["cublas.bf16_sustained"]["value"] == pytest.approx(0.83 * TENSOR, rel=0.01)
    factorizing, refilling = 2 / 3 * 256**3, 8 * 256**2 / (SPEED["dram"] * 1e9)
    seconds = factorizing / (EXACT["cublas.fp64"] * 1e12) + refilling
    assert figures["cusolver.getrf"]["value"] == pytest.approx(
        factorizing / seconds / 1e12, rel=1e-3
    )
    assert all(metric["counting"] and metric["rating"] != "low" for metric in figures.values())
    assert run.devices[0]["image"]["arch"] == "sm_90a"

    listed = json.loads(gpuproof("list", "--json").stdout)["benchmarks"]
    listed = [step for step in listed if not step["id"].startswith(("peer.", "nccl."))]
    listed = [step for step in listed if step["id"] not in TENSOR_BENCHMARKS]
    assert {name for step in listed for name in step["metrics"]} == {
        *EXACT,
        *HOST_TIMED,
        "mma.fp8",
        "cublas.bf16_sustained",
        "cusolver.getrf",
    }
    curves = {c["id"]: [p["value"] for p in c["points"]] for c in run.devices[0]["curves"]}
    assert curves["memory.bandwidth"] == pytest.approx([5] * 3 + [1.9] * 4, rel=1e-3)
    assert curves["memory.latency"] == pytest.approx([32e3] + [280e3] * 3 + [690e3] * 4, rel=1e-3)


def test_a_simulated_1000_gb_per_second_reads_as_1000(bench):
    gpu = {
        "memory_bytes": 48 * MIB,
        "memory_bus_bits": 40000,
        "speed": {"dram": 1000, "d2d": 1000, "launch": 0, "shuffle": 1e6, "atomic": 1e6},
    }
    figures = bench(
        "--quick", "--only", "dram.read,dram.write,dram.copy,dram.triad", gpus=[gpu]
    ).metrics()
    assert [metric["value"] for metric in figures.values()] == pytest.approx([1000] * 5, rel=1e-4)
    assert figures["dram.read"]["share_of_peak"] == pytest.approx(0.8, rel=1e-4)


@pytest.mark.parametrize(("name", "call"), HOST_TIMED.items())
def test_a_host_timing_covers_its_call_and_is_in_its_unit(bench, name, call):
    metric = bench("--quick", "--only", name, faults=[fault(call, "sleep", factor=0.02)]).metrics()[
        name
    ]
    assert 0.02 <= metric["value"] * {"us": 1e-6, "ms": 1e-3}[metric["unit"]] < 20


@pytest.mark.parametrize(
    ("capability", "lacking"),
    [
        (
            "7.5",
            "mma.bf16 mma.tf32 mma.fp8 wgmma.fp16 wgmma.fp8 cublas.tf32 cublas.bf16 cublas.fp8",
        ),
        ("8.0", "mma.fp8 wgmma.fp16 wgmma.fp8 cublas.fp8"),
        ("12.0", "wgmma.fp16 wgmma.fp8"),
    ],
)
def test_each_architecture_runs_what_it_has(bench, capability, lacking):
    gpu = model(capability) | {"watchdog": True, "memory_bytes": 2048 * MIB}
    run = bench("--quick", "--only", "mma,wgmma,cublas,memory", gpus=[gpu])
    assert (run.code, run.unpassed()) == (0, dict.fromkeys(lacking.split(), "not-applicable"))
    if "mma.fp8" not in lacking:
        assert run.metrics()["mma.fp8"]["value"] == pytest.approx(TENSOR / 2, rel=2e-4)


def test_an_unknown_architecture_gets_results_with_no_peak(bench):
    run = bench("--quick", "--only", "fp32,mma.tf32,cublas.bf16", gpus=[{"capability": "19.0"}])
    assert (run.code, len(run.metrics())) == (0, 3)
    assert {(it["rating"], "peak" in it) for it in run.metrics().values()} == {
        ("no-reference", False)
    }


def test_old_libraries(bench):
    libraries = {
        "cublas": {"version": "10.2.1", "cuda": "10.2"},
        "cudnn": {"version": "7.6.5", "cuda": "10.2"},
    }
    run = bench("--quick", "--only", "cublas,cudnn.*_fwd", gpus=[model("7.5")], libraries=libraries)
    assert (run.code, set(run.unpassed().values())) == (0, {"not-applicable"})
    assert run.metrics()["cudnn.fp16_fwd"]["value"] == pytest.approx(TENSOR / 4, rel=2e-4)
