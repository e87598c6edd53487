"""Each load finds its faults, and says where they are."""

import json

import pytest

from running import fault

TWO = [{"count": 2}]

FAULTS = [
    ("compute.gemm", fault("gemm_ex", "offset", factor=1, after=3), "in 1 of 64 columns"),
    ("compute.gemm", fault("gemm_ex", "offset", factor=0.25), "in 1 of 64 columns"),
    ("compute.gemm", fault("gemm_ex", "nan"), "in 1 of 64 columns"),
    ("compute.gemm", fault("gemm_ex", "do-nothing", after=3, times=1), "of product 4"),
    ("compute.gemm", fault("sum_columns", "do-nothing"), "64 of 64 columns"),
    ("compute.gemm", fault("sgemm", "do-nothing"), "FP32 GEMM on swept operands: repeat 1 differs"),
    ("compute.gemm", fault("lt_matmul", "nan"), "FP8 GEMM on swept operands: 1 of"),
    ("compute.gemm", fault("dgemm", "scale", factor=0), "FP64 GEMM on swept operands: row"),
    ("compute.gemm", fault("digest_columns", "do-nothing"), "the digest of column"),
    ("compute.tensor", fault("tensor", "flip-bit", sm=4), "(FP16 wgmma) on SM 4:"),
    ("compute.tensor", fault("mma_int8", "skip-work"), "blocks did not run"),
    # Far inside the host's bound, so only the other SMs can show it.
    ("compute.tensor", fault("full-width", "offset", factor=1e-6, sm=4), "operands) on SM 4:"),
    ("compute.tensor", fault("full-width", "nan", sm=7), "operands) on SM 7:"),
    ("compute.fp32", fault("fp32", "flip-bit", sm=7), "the FP32 unit on SM 7:"),
    ("compute.fp32", fault("loop", "skip-work"), "the FP32 unit"),
    ("compute.fp64", fault("fp64", "flip-bit", sm=10), "the FP64 unit on SM 10:"),
    *[
        ("compute.mixed", fault(unit, "flip-bit", sm=7), "and scatter on SM 7:")
        for unit in ("integer", "special", "conversion", "shuffle", "atomic")
    ],
    ("compute.pulsed", fault("tensor", "flip-bit", sm=1), "on SM 1:"),
    ("memory.patterns", fault("sweep_write", "do-nothing"), "0 blocks ran"),
    ("memory.patterns", fault("sweep_swap", "skip-work"), "blocks ran and not"),
    (
        "memory.patterns",
        fault("global", "flip-bit", sm=4),
        "the cell is right and the read was not",
    ),
    ("memory.shared", fault("shared", "flip-bit", sm=4), "shared memory on SM 4: byte"),
    ("copy.sustained", fault("h2d", "flip-bit", after=5, times=1), "1 of 16384 words wrong"),
    ("copy.sustained", fault("d2h", "do-nothing"), "never written"),
    ("speed.sustained", fault("context", "slow", factor=3), "under half the rated speed"),
]


@pytest.mark.parametrize(
    ("name", "injected", "words"), FAULTS, ids=lambda it: it if "." in it else ""
)
def test_the_load_fails_on_the_faulty_gpu_alone(stress, name, injected, words):
    only = "compute.fp32" if name == "speed.sustained" else name
    # With enough iterations in a launch for one to be left out.
    quick = {"sm_clock_khz": 40} if injected["at"] == "loop" else {}
    run = stress("--only", only, gpus=[{}, quick], faults=[injected | {"gpu": 1}])
    assert (run.code, run.verdicts) == (1, ["pass", "fail"])
    assert run.unpassed(gpu=1)[name] == "fail"
    assert words in run.check(name, gpu=1)["detail"]


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("copy.sustained", "d2h"),
        ("copy.sustained", "h2d"),
        ("compute.fp32", "d2h"),
        ("compute.fp64", "h2d"),
        ("compute.tensor", "d2h"),
        ("compute.gemm", "d2h"),
        ("memory.shared", "d2h"),
        ("memory.patterns", "sweep_invert"),
    ],
)
def test_work_that_is_dropped_once_leaves_no_right_answer_behind(stress, name, place):
    run = stress("--only", name, faults=[fault(place, "do-nothing", after=8, times=1)])
    assert (run.code, run.check(name)["status"]) == (1, "fail")


def test_downloads_that_are_dropped_in_the_middle_of_a_batch(simulate):
    run = simulate("stress", "--json", "--duration=10", "--only=copy", scenario="download-dropped")
    assert (run.code, run.unpassed()["copy.sustained"]) == (1, "fail")


def test_no_load_is_missing_from_the_table(gpuproof):
    listed = {load["id"] for load in json.loads(gpuproof("list", "--json").stdout)["loads"]}
    assert listed == {name for name, _, _ in FAULTS} | {"peer.sustained"}  # in test_links.py


def memory_errors(run, gpu=0):
    return run.check("memory.patterns", gpu)["memory"]["errors"]


@pytest.mark.sanitized
def test_one_stuck_bit(stress):
    run = stress(scenario="stuck-bit")
    assert (run.verdicts, run.findings) == (["pass", "fail"], ["memory-failing"])
    # A copy from its peer meets the bit too, so the GPU is tried again by itself.
    assert run.unpassed(gpu=1)["memory.patterns"] == "fail"
    assert run.check("peer.sustained")["status"] != "fail"
    (error,) = memory_errors(run, gpu=1)
    assert error["offset"] == 0xABCDC
    assert error["expected"] ^ error["actual"] == 1 << 21
    assert error["second_read"] == error["actual"]
    assert run.finding("memory-failing")["devices"] == [run.devices[1]["uuid"]]
    assert "sustained.dram" not in run.metrics(gpu=1)


@pytest.mark.parametrize("address", [0, 7, (1 << 20) - 1])
@pytest.mark.parametrize("effect", ["stuck-high", "stuck-low"])
def test_a_stuck_bit_at_either_end(stress, effect, address):
    run = stress("--only=memory.patterns", faults=[fault("dram", effect, address=address, bit=7)])
    assert [error["offset"] for error in memory_errors(run)] == [address // 4 * 4]


def test_aliased_addresses(stress):
    alias = fault("dram", "alias", address=0x1230, other_address=0x81230)
    (error,) = memory_errors(stress("--only=memory.patterns", faults=[alias]))
    assert (error["pattern"], error["offset"], error["actual"]) == ("own address", 0x1230, 0x81230)


@pytest.mark.parametrize(
    ("victim", "aggressor"), [(0x40004, 0x50004), (0x50004, 0x40004), (0x44, 0x54)]
)
def test_coupled_cells(stress, victim, aggressor):
    couple = fault("dram", "couple", address=victim, other_address=aggressor, bit=3)
    (error,) = memory_errors(stress("--only=memory.patterns", faults=[couple]))
    assert (error["offset"], error["actual"] & ~error["expected"]) == (victim, 8)


def test_a_stuck_bit_past_4_gib(simulate):
    address = (4 << 30) + 0x12340
    stuck = fault("dram", "stuck-high", address=address + 4, bit=6)
    run = simulate("stress", "--json", "--only=memory.patterns", "--memory=4097M", faults=[stuck])
    (error,) = memory_errors(run)
    assert (error["offset"], error["expected"], error["actual"]) == (address + 4, 1, 0x41)


def test_a_check_that_cannot_see_a_planted_error_proves_nothing(stress):
    run = stress("--only=memory.patterns", faults=[fault("set-one-word", "do-nothing")])
    assert "planted" in run.check("memory.patterns")["detail"]
    assert run.code == 1


def test_an_sm_that_is_always_wrong_in_the_same_way(stress):
    run = stress(scenario="bad-sm")
    assert run.unpassed(gpu=1) == {"compute.fp32": "fail", "compute.mixed": "fail"}
    assert run.check("compute.fp32", gpu=1)["sms"]["faulty"] == [7]


def test_an_sm_that_is_wrong_once_in_a_million_results(stress):
    run = stress("--only=compute.fp32", scenario="rarely-wrong-sm", gpus=[{}, {"sm_clock_khz": 20}])
    check = run.check("compute.fp32", gpu=1)
    assert (check["sms"]["faulty"], check["wrong_results"]) == ([7], 1)
    assert run.devices[1]["timeline"][-1]["errors"] == 1


def test_an_error_only_when_hot(stress, verify):
    assert verify("--only=sm.tensor", scenario="wrong-when-hot").code == 0
    run = stress(scenario="wrong-when-hot")
    check = run.check("compute.tensor", gpu=1)
    assert (run.verdicts, check["sms"]["faulty"]) == (["pass", "fail"], [4])
    assert "at 6" in check["detail"].split("(after")[1]


def test_the_same_wrong_product_on_every_sm_is_ours_if_cublas_is_right(stress):
    run = stress("--only=compute.gemm,compute.tensor", faults=[fault("tensor", "flip-bit")])
    assert (run.code, run.unpassed()) == (4, {"compute.tensor": "error"})


def test_xid_79_in_the_middle_of_the_run(stress):
    run = stress(scenario="off-the-bus")
    assert (run.code, run.verdicts, run.findings[0]) == (1, ["pass", "fail"], "gpu-off-bus")
    finding = run.finding("gpu-off-bus")
    assert finding["devices"] == [run.devices[1]["uuid"]]
    assert any("Xid 79" in line and "during the run" in line for line in finding["evidence"])


def test_a_load_that_hangs_costs_only_itself(stress):
    run = stress(
        "--timeout=3", "--only=compute.fp*", faults=[fault("running_sums_fp32", "hang", after=2)]
    )
    assert run.unpassed() == {"compute.fp32": "fail"}
