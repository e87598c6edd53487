"""The released executable on old, new and faulty simulated machines."""

import json
import zipfile

import pytest

from binaries import container, library
from released import PATIENTLY
from running import fault


@pytest.fixture
def verify(verify):
    return lambda *arguments, **changes: verify(*arguments, *PATIENTLY, **changes)


@pytest.fixture
def at_native_speed(system):
    if system.is_emulated:
        pytest.skip("too slow under emulation")


def image_of(run):
    image = run.devices[0]["image"]
    return image["arch"], image["kind"], image["toolkit"]


def old_stack(driver, cuda, capability):
    libraries = {name: {"version": f"{cuda}.0", "cuda": cuda} for name in ("cudart", "cublas")}
    libraries["cudnn"] = {"version": "7.6.5" if cuda < "11" else "8.2.0", "cuda": cuda}
    libraries["nccl"] = {"version": "2.4.8", "cuda": cuda}
    return {
        "driver": {"version": driver, "cuda": cuda},
        "libraries": libraries,
        "gpus": [{"capability": capability, "speed": {"fp32": 64, "fp64": 2, "tensor": 512}}],
    }


def test_a_healthy_machine_passes_every_check(verify):
    run = verify()
    assert (run.code, run.findings, run.unpassed()) == (0, [], {})
    assert image_of(run) == ("sm_90a", "cubin", "12.9.86")


def test_a_faulty_sm_fails(verify):
    run = verify("--only", "sm.fp32", faults=[fault("fp32", "flip-bit", sm=7)])
    assert (run.code, run.unpassed()) == (1, {"sm.fp32": "fail"})


def test_bench_measures_the_simulated_peak(bench):
    run = bench("--quick", "--only", "fp32.fma", *PATIENTLY)
    # 4 SMs of 128 lanes at 1 MHz.
    assert run.metrics()["fp32.fma"]["value"] == pytest.approx(4 * 128 * 2e6 / 1e12, rel=0.05)


def test_cloud_k80_passes(verify):
    run = verify(scenario="cloud-k80")
    assert (run.code, run.findings) == (0, [])
    newer = ["sm.fp16", "sm.tensor", "sm.bulk_copy", "cublas.tensor"]
    absent = dict.fromkeys([*newer, "memory.pool", "memory.mapping"], "not-applicable")
    assert run.unpassed() == absent | {"kernel.native": "build-limit"}
    assert image_of(run) == ("sm_35", "ptx", "10.1.243")
    assert run.check("runtime.async")["detail"].endswith("through cudart 10.0")
    assert run.record["stack"]["libraries"]["cudnn"]["version"] == "7.6.5"


def test_cloud_k80_takes_stress(stress):
    run = stress(*PATIENTLY, scenario="cloud-k80")
    assert (run.code, run.record["verdict"]) == (0, "pass")
    assert set(run.unpassed().values()) <= {"not-applicable"}


def test_cloud_k80_cannot_run_its_nested_jar(simulate, tmp_path):
    library(tmp_path / "libtensorflow_jni.so", code=container("sm_60", "compute_60", isa="6.3"))
    for archive, member in (("tf.jar", "libtensorflow_jni.so"), ("app.jar", "tf.jar")):
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as jar:
            jar.write(member)
    run = simulate("inspect", "--json", "app.jar", scenario="cloud-k80")
    [finding] = json.loads(run.stdout)["findings"]
    assert (run.code, finding["id"]) == (1, "no-kernel-image")
    assert "3.7" in finding["summary"] and "6.0" in finding["summary"]


def test_laptop_3080ti(verify):
    run = verify(scenario="laptop-3080ti")
    assert {"async.gpu_time", "async.cpu_time", "async.polls"} <= set(run.metrics())
    findings = {finding["id"]: finding for finding in run.record["findings"]}
    assert set(findings) - {"timings-shared"} == {"memory-held", "stale-toolkit-path"}
    assert "train_tensorflow.py" in findings["memory-held"]["evidence"][0]
    assert "TF_FORCE_GPU_ALLOW_GROWTH" in findings["memory-held"]["fix"]
    assert image_of(run) == ("sm_86", "cubin", "12.9.86")


@pytest.mark.usefixtures("at_native_speed")
class TestReach:
    def test_a_gpu_newer_than_any_known_passes_by_jit(self, verify):
        run = verify(scenario="future-gpu")
        need_cubins = ["kernel.native", "sm.bulk_copy"]
        assert (run.code, run.unpassed()) == (0, dict.fromkeys(need_cubins, "build-limit"))
        assert image_of(run) == ("sm_35", "ptx", "10.1.243")

    def test_volta_proves_its_own_tensor_instruction(self, verify):
        run = verify("--experimental", "--only", "sm.mma_m8n8k4", gpus=[{"capability": "7.0"}])
        assert (run.code, run.check("sm.mma_m8n8k4")["status"]) == (0, "pass")

    @pytest.mark.parametrize("stack", [("418.39", "10.1", "7.0"), ("470.82", "11.4", "8.0")])
    def test_what_the_floor_lacks_is_a_stated_skip(self, verify, stack):
        run = verify(**old_stack(*stack))
        skipped = ["kernel.native", "sm.fp16", "sm.tensor"]
        newer = ["sm.bulk_copy"] + ["memory.pool", "memory.mapping"] * (stack[1] == "10.1")
        absent = dict.fromkeys(newer, "not-applicable")
        assert (run.code, run.unpassed()) == (0, absent | dict.fromkeys(skipped, "build-limit"))
        assert all("too new for the driver" in run.check(name)["detail"] for name in skipped)

    @pytest.mark.parametrize(
        "machine_state", [{"scenario": "cloud-k80"}, old_stack("418.39", "10.1", "7.5")]
    )
    def test_bench_measures_what_an_old_stack_can_run(self, bench, machine_state):
        run = bench("--quick", **machine_state)
        assert run.code == 0
        assert set(run.unpassed().values()) == {"build-limit", "not-applicable"}
        assert {"dram.copy", "fp32.fma", "cublas.fp32"} <= set(run.metrics())

    def test_stress_and_links_run_from_the_floor(self, stress, verify):
        old = old_stack("418.39", "10.1", "7.5")
        old["gpus"][0]["count"] = 2
        for run in (stress(**old), verify(**old)):
            assert run.code == 0
            assert set(run.unpassed().values()) <= {"build-limit", "not-applicable"}
            assert "compute.gemm" not in run.unpassed()

    def test_without_the_jit_the_floor_leaves_the_gpu_unproven(self, verify):
        run = verify(scenario="cloud-k80", environment={"CUDA_DISABLE_PTX_JIT": "1"})
        assert (run.code, run.unpassed()["sm.fp32"]) == (3, "no-image")

    @pytest.mark.parametrize(("factor", "code"), [(2.2, 0), (4, 1)])
    def test_kepler_may_be_further_from_its_peak(self, verify, factor, code):
        slow = fault("chain_fp32", "slow", factor=factor)
        assert verify("--only=speed.fp32", scenario="cloud-k80", faults=[slow]).code == code

    def test_a_driver_before_the_floor_leaves_the_gpu_unproven(self, verify):
        run = verify(**old_stack("410.48", "10.0", "6.0"))
        assert (run.code, run.findings) == (3, ["driver-too-old"])
        assert "fail" not in run.unpassed().values()

    def test_a_driver_upgrade_keeps_the_images(self, verify):
        runs = [
            verify("--only", "kernel.*", driver={"version": version, "cuda": cuda})
            for version, cuda in (("525.60.13", "12.0"), ("580.65.06", "13.0"))
        ]
        assert runs[0].devices[0]["image"] == runs[1].devices[0]["image"]
        assert all("CUDA 10.1.243" in run.check("kernel.jit")["detail"] for run in runs)
