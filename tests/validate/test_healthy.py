"""Machines with nothing wrong, each of which a naive check would blame."""

import pytest

from defaults import MIB
from running import fault, valid_record


@pytest.mark.sanitized
def test_one_gpu_passes_every_check(verify):
    run = verify()
    assert (run.code, run.record["verdict"], run.unpassed(), run.findings) == (0, "pass", {}, [])
    assert run.record["simulated"]
    assert run.devices[0]["image"]["arch"] == "sm_90a"
    assert run.check("sm.fp32")["sms"]["reached"] == 4
    assert run.metrics()["async.polls"]["value"] == 3
    assert run.record["stack"]["libraries"]["cudnn"]["version"] == "9.19.0"


def test_eight_gpus_pass_and_the_saved_record_is_valid(simulate, tmp_path):
    run = simulate(scenario="healthy-8")
    assert run.code == 0
    assert run.last_line.startswith("SIMULATED PASS: Proved on GPUs 0-7")
    (saved,) = (tmp_path / "state/gpuproof/simulated").iterdir()
    record = valid_record(saved.read_text())
    assert [d["uuid"] for d in record["devices"]] == [gpu["uuid"] for gpu in run.machine.gpus]
    unpassed = {
        (check["id"], check.get("skip_reason"))
        for device in record["devices"]
        for check in device["checks"]
        if check["status"] != "pass" and check["detail"] != "runs only under --experimental"
    }
    assert unpassed == {("peer.multicast", "not-applicable")}
    header = next(line for line in run.stdout.splitlines() if "GPU 0" in line and "GPU 1" in line)
    assert "GPU 7" in header
    assert max(map(len, run.stdout.splitlines()[:-2])) <= 100


def test_a_feature_that_the_gpu_lacks_does_not_unfold_its_family(simulate):
    run = simulate("verify", "--only=sm", gpus=[{"capability": "8.0"}])
    rows = [line.split() for line in run.stdout.splitlines() if line.startswith("sm.")]
    assert rows == [["sm.*", "(11)", "ok"], ["sm.bulk_copy", "skip"]]


def test_each_model_runs_its_own_image(verify):
    run = verify(scenario="mixed")
    assert run.code == 0
    assert [d["image"]["arch"] for d in run.devices] == ["sm_75", "sm_80", "sm_90a", "sm_120"]
    for gpu in range(4):
        absent = ["peer.kernel"] + ["sm.bulk_copy"] * (gpu < 2)
        absent += ["memory.ipc"] * (gpu == 0)  # too small for a second context
        assert run.unpassed(gpu) == dict.fromkeys(absent, "not-applicable")
        assert run.metrics(gpu)["fp32.fma"]["share_of_peak"] == pytest.approx(1, rel=1e-3)


def test_a_sandbox_without_a_pci_tree(verify):
    run = verify(scenario="sandbox")
    assert (run.code, run.unpassed(), run.findings) == (0, {}, [])
    assert "pci_gpus" not in run.record["host"]
    assert "peak" not in run.metrics()["h2d.pinned"]


def test_a_gpu_newer_than_the_build_runs_from_ptx_and_has_no_guessed_peak(verify):
    run = verify(gpus=[{"capability": "19.0"}])
    need_cubins = ["kernel.native", "sm.bulk_copy"]
    assert (run.code, run.unpassed()) == (0, dict.fromkeys(need_cubins, "build-limit"))
    assert run.devices[0]["image"]["kind"] == "ptx"
    assert "peak" not in run.metrics()["fp32.fma"]


def test_sms_that_get_no_block_are_coverage_not_failure(verify):
    run = verify("--only", "sm", gpus=[{"sm_ids": [0, 200]}])
    assert run.code == 0
    assert (
        run.check("sm.integer")["sms"] | {"reached": 2, "total": 4}
        == run.check("sm.integer")["sms"]
    )


def test_blocks_that_move_between_sms(verify):
    assert verify("--only", "sm", gpus=[{"preempts": True}]).code == 0


def test_a_gpu_with_little_free_memory_needs_under_256_mib(verify):
    fast = {"memory_bus_bits": 16384, "speed": {"dram": 500, "d2d": 500}}
    run = verify(gpus=[fast | {"memory_bytes": 2048 * MIB, "used_bytes": 1793 * MIB}])
    assert (run.code, run.unpassed()) == (0, {"memory.ipc": "not-applicable"})


def test_an_integrated_gpu_without_nvml_or_managed_memory(verify):
    run = verify(gpus=[{"integrated": True, "managed_memory": False}], driver={"nvml": False})
    absent = ["memory.ipc", "runtime.managed"]
    assert (run.code, run.unpassed()) == (0, dict.fromkeys(absent, "not-applicable"))
    assert run.findings == ["nvml-unavailable"]
    assert "peak" not in run.metrics()["dram.copy"]


def test_variables_that_would_change_what_a_check_proves_are_dropped(verify):
    run = verify("--only", "kernel", environment={"CUDA_FORCE_PTX_JIT": "1"})
    assert (run.code, run.devices[0]["image"]["kind"]) == (0, "cubin")
    assert run.record["host"]["environment"]["CUDA_FORCE_PTX_JIT"] == "1"


def test_a_jit_that_the_user_switched_off(verify):
    run = verify("--only", "kernel", environment={"CUDA_DISABLE_PTX_JIT": "1"})
    assert (run.code, run.unpassed()) == (0, {"kernel.jit": "not-applicable"})


def test_cudnn_without_the_first_algorithm(verify):
    refusal = fault("cudnnConvolutionBackwardData", "error", code=3000, times=1)
    assert verify("--only", "cudnn", faults=[refusal]).code == 0


@pytest.mark.parametrize("seed", range(4))
def test_other_seeds(verify, seed):
    run = verify("--seed", seed, "--only", "sm,cublas,cudnn")
    assert (run.code, run.record["request"]["seed"]) == (0, seed)


def test_a_seed_repeats_the_inputs_and_no_seed_does_not(verify):
    flip = [fault("h2d", "flip-bit")]
    details = [
        verify("--only", "copy.pinned", *seed, faults=flip).check("copy.pinned")["detail"]
        for seed in (["--seed=7"], ["--seed=7"], [])
    ]
    assert details[0] == details[1] != details[2]
