"""What keeps the GPU at its power limit: full-width operands, and compute beside data movement."""

import pytest

from running import fault

AMPERE = {"capability": "8.0", "speed": {"fp64": 32}}
SMALL = {"capability": "8.0", "sm_count": 1, "sm_clock_khz": 2}
SMALL["speed"] = {"tensor": 2048, "fp32": 64, "fp64": 32, "h2d": 0.002, "d2h": 0.002}


def test_the_default_run_draws_nine_tenths_of_the_limit_without_cublas(stress, fast_calendar):
    run = stress("--duration=2m", gpus=[SMALL], scenario="no-libraries", environment=fast_calendar)
    assert run.unpassed() == {"compute.gemm": "library-absent"}
    metrics = run.metrics()
    assert 0.9 <= metrics["sustained.mean_power"]["share_of_peak"] < 0.96
    assert metrics["sustained.power"]["share_of_peak"] >= 0.98


@pytest.mark.parametrize(
    ("name", "metric"),
    [("memory.patterns", "sustained.dram"), ("copy.sustained", "sustained.host_link")],
)
@pytest.mark.parametrize("companion", ["compute.tensor", "compute.fp32"])
def test_data_moves_beside_compute_and_is_timed_alone(stress, name, metric, companion):
    alone = stress(f"--only={name}", gpus=[SMALL])
    beside = stress(f"--only={name},{companion}", "--duration=16", gpus=[SMALL])
    assert (alone.code, beside.unpassed()) == (0, {})
    assert "beside" not in alone.check(name)["detail"]
    assert f"beside {companion}" in beside.check(name)["detail"]
    assert beside.metrics()[metric]["value"] == pytest.approx(
        alone.metrics()[metric]["value"], rel=0.01
    )


def test_a_wrong_answer_beside_the_memory_test_is_the_compute_loads(stress):
    # compute.fp32 has its own time slice after memory.patterns, so it first runs beside it.
    run = stress("--only=memory.patterns,compute.fp32", faults=[fault("fp32", "flip-bit", sm=7)])
    assert (run.code, run.unpassed()) == (1, {"compute.fp32": "fail"})
    assert "beside memory.patterns" in run.check("compute.fp32")["detail"]
    assert run.check("compute.fp32")["sms"]["faulty"] == [7]
    assert "sms" not in run.check("memory.patterns")
    assert "memory-failing" not in run.findings


def test_a_wrong_word_beside_compute_is_the_memorys(stress):
    stuck = fault("dram", "stuck-high", address=0x1234, bit=2, hotter_than=55)
    run = stress("--only=memory.patterns,compute.fp32", faults=[stuck])
    assert (run.unpassed(), run.findings) == ({"memory.patterns": "fail"}, ["memory-failing"])
    assert run.check("memory.patterns")["memory"]["rounds"] >= 1


@pytest.mark.parametrize(
    ("only", "injected", "words"),
    [
        ("compute.tensor", fault("full-width", "nan"), "is nan"),
        ("compute.tensor", fault("full-width", "offset", factor=0.01), "first product should be"),
        ("compute.pulsed", fault("tensor", "flip-bit"), "should be"),
        ("compute.mixed", fault("conversion", "flip-bit"), "should be"),
        ("compute.mixed", fault("atomic", "flip-bit"), "the scatter should count"),
    ],
)
def test_sms_that_agree_outside_the_bound_are_our_error(stress, only, injected, words):
    run = stress(f"--only={only}", gpus=[AMPERE], faults=[injected])
    assert (run.code, run.check(only)["status"]) == (4, "error")
    assert words in run.check(only)["detail"]


def test_a_skipped_iteration_shows_on_full_width_operands(stress):
    gpu = AMPERE | {"sm_count": 1, "sm_clock_khz": 400}
    run = stress("--only=compute.pulsed", gpus=[gpu], faults=[fault("loop", "skip-work")])
    assert run.check("compute.pulsed")["status"] == "error"
    assert "sum over the iterations" in run.check("compute.pulsed")["detail"]


@pytest.mark.parametrize(
    ("injected", "named"),
    [
        (fault("full-width", "offset", factor=1e-6, sm=4), [1, 4]),
        (fault("full-width", "nan", sm=4), [4]),
    ],
)
def test_of_two_sms_that_differ_only_the_bound_can_clear_one(stress, injected, named):
    run = stress("--only=compute.tensor", gpus=[AMPERE | {"sm_count": 2}], faults=[injected])
    assert (run.code, run.check("compute.tensor")["sms"]["faulty"]) == (1, named)
