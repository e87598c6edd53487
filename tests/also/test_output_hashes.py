"""The hashes of the libraries' output: in a run, in `compare` and in `fleet`."""

import json

import pytest

from running import fault
from synthetic_records import gpu_uuid, make_record, save

CUDNN = ["cudnn.fp32_fwd", "cudnn.fp32_dgrad", "cudnn.fp32_wgrad"]


def hashes(run, gpu=0):
    return {it["id"]: it for it in run.devices[gpu].get("hashes", [])}


def test_every_run_and_both_commands_hash_the_same_problem(verify, bench):
    first = hashes(verify("--only", "cublas.gemm,cublas.tensor,cudnn", "--seed", "1"))
    assert list(first) == ["cublas.fp32", "cublas.fp16", *CUDNN]
    only = "cublas.fp*,cublas.tf32,cublas.bf16,cudnn.fp32_fwd,cudnn.fp16_wgrad"
    second = hashes(bench("--quick", "--only", only, "--seed", "2"))
    assert len({it["hash"] for it in second.values()}) == len(second) == 8
    assert all(it["repeats"] for it in (first | second).values())
    for name in ("cublas.fp32", "cublas.fp16", "cudnn.fp32_fwd"):
        assert first[name] == second[name]


def test_trouble_in_the_hashed_call_leaves_no_hash_and_fails_no_gpu(verify):
    faults = [
        fault("cublasSetWorkspace_v2", "error", code=15),
        fault("sgemm", "do-nothing", after=1),
        fault("sgemm", "skip-work", after=2),
        fault("sgemm", "offset", factor=1e-3, after=2),
    ]
    faults = [it | {"gpu": gpu} for gpu, it in enumerate(faults)]
    run = verify("--only", "cublas.gemm", "--strict", gpus=[{"count": 4}], faults=faults)
    refused, untouched, partly, varies = (hashes(run, gpu)["cublas.fp32"] for gpu in range(4))
    assert run.code == 0
    assert "returned 15" in refused["problem"]
    assert untouched["problem"] == partly["problem"] == "the call left output unwritten"
    assert not any("hash" in it for it in (refused, untouched, partly))
    assert varies["repeats"] is False


def test_an_ecc_error_in_the_hashed_call_still_fails_the_gpu(verify):
    run = verify("--only", "cublas.gemm", faults=[fault("sgemm", "sticky", code=214, after=1)])
    assert (run.code, run.check("cublas.gemm")["cuda_status"], hashes(run)) == (1, 214, {})


def test_a_hash_that_differs_between_rounds_does_not_repeat(bench):
    nudge = fault("sgemm", "offset", factor=1e-3, after=-1)
    run = bench("--rounds", "2", "--only", "cublas.fp32,cublas.fp64", faults=[nudge])
    assert {name: it["repeats"] for name, it in hashes(run).items()} == {
        "cublas.fp64": True,
        "cublas.fp32": False,
    }


def test_a_gpu_that_is_wrong_within_the_tolerance_is_named_by_fleet(verify, gpuproof, tmp_path):
    nudge = fault("sgemm", "offset", factor=2e-5, gpu=2)
    out = tmp_path / "r.json"
    run = verify("--only", "cublas.gemm", "--out", out, gpus=[{"count": 4}], faults=[nudge])
    fleet = gpuproof("fleet", out)
    assert (run.code, fleet.code) == (0, 0)
    assert "GPU 2" in fleet.last_line.split("Output differs: ")[1]


def hashed(machine=0, values=(1,), sms=132, cublas="13.0.0", repeats=True, **changes):
    """A record with a GPU for each hash of cublas.fp32."""
    record = make_record(machine, gpus=len(values), **changes)
    record["stack"]["libraries"] = {"cublas": {"path": "/lib", "version": cublas}}
    for device, value in zip(record["devices"], values, strict=True):
        device["attributes"] = {"sm_count": sms}
        device["hashes"] = [
            {"id": "cublas.fp32", "call": "a", "hash": f"{value:016x}", "repeats": repeats},
            {"id": "cudnn.fp32_fwd", "call": "b", "hash": "f" * 16, "repeats": True},
        ]
    return record


def test_compare_tells_of_a_change_in_every_format_and_passes(gpuproof, tmp_path):
    old = save(tmp_path / "old.json", hashed(values=(1, 1)))
    new = save(tmp_path / "new.json", hashed(values=(2, 2), cublas="13.1.0"))
    for ending, words in {
        "md": "cublas.fp32, on all 2 GPUs",
        "html": "cublas.fp32, on all 2 GPUs",
        "csv": "cublas.fp32,changed,0000000000000001,0000000000000002",
        "xml": 'output of cublas.fp32 changed" time="0.000"><system-out>on 2 GPUs',
        "prom": 'output="cublas.fp32",status="changed",simulated="true"} 2',
    }.items():
        assert gpuproof("compare", old, new, "--out", tmp_path / f"r.{ending}").code == 0
        assert words in (tmp_path / f"r.{ending}").read_text()
    run = gpuproof("compare", old, new)
    assert "The output of cublas.fp32 changed." in run.last_line
    assert "no change in the stack" not in run.stdout
    assert (
        "no change in the stack"
        in gpuproof("compare", old, save(tmp_path / "odd.json", hashed(values=(1, 3)))).stdout
    )


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, "same"),
        ({"hash": "2" * 16}, "changed"),
        ({"hash": "2" * 16, "repeats": False}, "varies"),
        ({"hash": "2" * 16, "call": "other"}, "not-compared"),
        ({"hash": None, "repeats": None, "problem": "refused"}, "not-compared"),
    ],
)
def test_only_hashes_of_one_repeatable_call_are_compared(gpuproof, tmp_path, change, status):
    new = hashed()
    new["devices"][0]["hashes"][0] |= change
    paths = save(tmp_path / "old.json", hashed()), save(tmp_path / "new.json", new)
    (alike,) = json.loads(gpuproof("compare", *paths, "--json").stdout)["output_hashes"]
    assert [it["status"] for it in alike["results"]] == [status, "same"]


@pytest.fixture
def odd_gpus(gpuproof, tmp_path):
    def run(*records):
        for number, record in enumerate(records):
            save(tmp_path / f"records/{number}.json", record)
        done = gpuproof("fleet", tmp_path / "records", "--json")
        assert done.code == 0
        return [it["uuid"] for it in json.loads(done.stdout)["odd_outputs"]]

    return run


@pytest.mark.parametrize(
    "other",
    [
        {"sms": 114},
        {"cublas": "13.1.0"},
        {"driver": "590.1"},
        {"repeats": False},
        {"values": (2, 2)},
    ],
    ids=str,
)
def test_fleet_names_no_gpu_without_a_clear_majority_of_true_peers(odd_gpus, other):
    assert odd_gpus(hashed(0, (1, 1, 1)), hashed(1, **{"values": (2,)} | other)) == []


def test_a_call_that_mostly_varies_names_no_gpu(odd_gpus):
    assert odd_gpus(hashed(0, (1, 1, 1, 2)), hashed(1, (3, 4, 5, 6), repeats=False)) == []


def test_an_odd_gpu_is_named_in_every_format_until_it_is_hashed_again(odd_gpus, gpuproof, tmp_path):
    records = [hashed(0, (1, 1, 1)), hashed(1, (2,))]
    records.append(make_record(1, started_at="2026-02-01T12:00:00Z"))
    assert odd_gpus(*records) == [gpu_uuid(1, 0)]
    for ending, words in {
        "md": "differs from that of 3 of the 4 GPUs",
        "csv": "cublas.fp32,differs",
        "xml": "output of node1 GPU 0",
        "prom": 'gpuproof_fleet_odd_outputs{host="node1"',
    }.items():
        gpuproof("fleet", tmp_path / "records", "--out", tmp_path / f"r.{ending}")
        assert words in (tmp_path / f"r.{ending}").read_text()
    assert odd_gpus(*records, hashed(1, started_at="2026-02-02T12:00:00Z")) == []
