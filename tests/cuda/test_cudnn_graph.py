"""cuDNN's graph API in verify and bench, and the legacy API where it has to stand in.

The simulator's best plan runs at the peak and is the third that bench may take. Those before it are
slower, and so is the legacy API. Faster engines are suggested first, but none may be used.
"""

import pytest

from running import fault

DIRECTIONS = ("forward", "backward_data", "backward_filter")
NOT_SUPPORTED = 3000
NO_PLAN = fault("graph_plan", "error", code=NOT_SUPPORTED)
NO_SUGGESTION = fault("graph_heuristics", "error", code=NOT_SUPPORTED)


def cudnn(version):
    return {
        "gpus": [{"capability": "8.0"}],
        "libraries": {"cudnn": {"version": version, "cuda": "11.0"}},
    }


def forward(bench, **scenario):
    run = bench("--quick", "--only", "cudnn.fp16_fwd", **scenario)
    assert (run.code, run.unpassed()) == (0, {})
    metric = run.metrics()["cudnn.fp16_fwd"]
    return metric["value"], metric["method"]


@pytest.mark.parametrize(
    ("faults", "share", "method"),
    [
        ([NO_PLAN], 0.75, "bursts"),
        ([NO_SUGGESTION], 1 / 8, "bursts-graph"),
        ([NO_PLAN | {"after": 10}], 0.75, "bursts"),
        ([fault("cudnnBackendExecute", "error", code=NOT_SUPPORTED, times=1)], 1, "bursts-graph"),
    ],
    ids=["no plan", "the fallback", "no plan for the third layer", "a plan refused when run"],
)
def test_bench_against_its_best_plan(bench, faults, share, method):
    # Only the hashed call uses the legacy API, and its failure leaves the check alone.
    no_legacy_api = fault("cudnnCreateTensorDescriptor", "error", code=4000)
    untouched = [no_legacy_api, fault("graph_fallback", "abort")]
    best, best_method = forward(bench, faults=untouched)
    assert best_method == "bursts-graph"
    assert forward(bench, faults=faults) == (pytest.approx(share * best, rel=1e-3), method)


@pytest.mark.parametrize(
    ("version", "method", "words"),
    [
        ("8.1.1", "bursts", "by the legacy API"),
        ("8.2.0", "bursts-graph", "by the graph and legacy APIs"),
        ("8.3.0", "bursts-graph", "by the graph and legacy APIs"),
    ],
)
def test_which_api_a_release_gets(bench, verify, version, method, words):
    assert forward(bench, **cudnn(version))[1] == method
    check = verify("--only", "cudnn", **cudnn(version)).check("cudnn.conv")
    assert (check["status"], words in check["detail"]) == ("pass", True)


@pytest.mark.parametrize(
    ("name", "direction"), [*zip(("fwd", "dgrad", "wgrad"), DIRECTIONS, strict=True)]
)
def test_a_wrong_answer_from_the_legacy_api_is_no_metric(bench, name, direction):
    wrong = fault(f"conv_{direction}", "scale", factor=0.5)
    run = bench("--quick", "--only", f"cudnn.fp32_{name}", faults=[NO_PLAN, wrong])
    assert (run.unpassed(), run.metrics()) == ({f"cudnn.fp32_{name}": "fail"}, {})


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("precision", "effect", "after"), [("FP32", "skip-work", 0), ("FP16", "offset", 1)]
)
def test_verify_fails_on_a_wrong_answer_from_the_graph_api(
    verify, direction, precision, effect, after
):
    wrong = fault(f"graph_conv_{direction}", effect, factor=0.02, after=after, times=1)
    run = verify("--only", "cudnn", faults=[wrong])
    assert (run.code, run.unpassed()) == (1, {"cudnn.conv": "fail"})
    what = f"the graph API's {direction.replace('_', ' ')} convolution in {precision}: 1 of"
    assert what in run.check("cudnn.conv")["detail"]


@pytest.mark.parametrize(
    "injected",
    [
        NO_SUGGESTION,
        fault("graph_plan", "error", code=2000, times=3),
        fault("cudnnBackendExecute", "error", code=NOT_SUPPORTED, times=2),
    ],
    ids=["no suggestion", "plans that do not finalize", "plans refused when run"],
)
def test_verify_goes_on_to_another_plan(verify, injected):
    run = verify("--only", "cudnn", faults=[injected])
    assert (run.code, run.unpassed()) == (0, {})
    assert "graph and legacy" in run.check("cudnn.conv")["detail"]


def test_a_graph_api_with_no_plan_is_neither_a_pass_nor_the_gpus_fault(verify):
    run = verify("--only", "cublas.gemm,cudnn", faults=[NO_PLAN])
    assert (run.code, run.unpassed()) == (0, {"cudnn.conv": "library-unsupported"})
    assert "no plan for the forward convolution in FP32" in run.check("cudnn.conv")["detail"]


def test_no_room_for_the_only_plan_that_finalizes(verify):
    run = verify("--only", "cudnn", faults=[NO_PLAN | {"after": 2}])
    assert (run.code, run.unpassed()) == (3, {"cudnn.conv": "busy"})


@pytest.mark.parametrize(
    ("place", "code"),
    [("graph_heuristics", 1008), ("graph_plan", 1008), ("cudnnBackendExecute", 5000)],
)
def test_a_broken_graph_api_is_not_hidden_by_the_legacy_one(verify, bench, place, code):
    broken = [fault(place, "error", code=code)]
    gpus = [{"memory_bytes": 2 << 30}]
    run = verify("--only", "cudnn", gpus=gpus, faults=broken)
    assert (run.code, f"returned {code}" in run.check("cudnn.conv")["detail"]) == (1, True)
    run = bench("--quick", "--only", "cudnn.fp16_fwd", gpus=gpus, faults=broken)
    assert (run.unpassed(), run.metrics()) == ({"cudnn.fp16_fwd": "fail"}, {})
