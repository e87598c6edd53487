"""What `verify` says when CUDA cannot start."""

import ctypes.util

import pytest

from running import fault

without_a_real_driver = pytest.mark.skipif(
    ctypes.util.find_library("cuda") and ctypes.util.find_library("nvidia-ml"),
    reason="this machine has a driver",
)
AMD = {
    f"sys/bus/pci/devices/0000:05:00.0/{name}": value
    for name, value in {"class": "0x030000", "vendor": "0x1002", "device": "0x1638"}.items()
}


def first_finding(run):
    assert (run.code, run.record["verdict"]) == (3, "unproven")
    assert not [c for d in run.devices for c in d["checks"] if c["status"] == "fail"]
    return run.record["findings"][0]


@without_a_real_driver
def test_no_gpu_names_the_other_one_and_a_laptops_eco_mode(verify):
    files = AMD | {"sys/class/power_supply/BAT0/type": "Battery"}
    finding = first_finding(verify(driver=None, gpus=[], files=files))
    assert finding["id"] == "no-gpu"
    assert "AMD" in str(finding["evidence"])
    assert "eco mode" in finding["fix"]


def test_no_gpu_under_an_installed_driver(verify):
    finding = first_finding(verify(gpus=[]))
    assert finding["id"] == "no-gpu"
    assert "cuInit returned 100" in finding["evidence"][0]


@without_a_real_driver
def test_driver_missing(verify):
    finding = first_finding(verify(scenario="driver-missing"))
    assert finding["id"] == "driver-missing"
    assert "libcuda.so.1" in finding["evidence"][0]


@pytest.mark.parametrize("mask", ["", "-1", "7", "NoDevFiles", "GPU-00000000"])
def test_a_mask_that_hides_every_gpu(verify, mask):
    run = verify(environment={"CUDA_VISIBLE_DEVICES": mask})
    assert first_finding(run)["id"] == "visible-devices-hides-all"


def test_a_good_mask_is_not_blamed(verify):
    run = verify(gpus=[{"seen_by_cuda": False}], environment={"CUDA_VISIBLE_DEVICES": "0"})
    assert first_finding(run)["id"] == "cuda-start-failed"


def test_cuda_that_starts_on_no_gpu_blames_none(verify):
    run = verify(gpus=[{"count": 2}], faults=[fault("cuInit", "error", code=802)])
    assert "cuInit returned 802" in first_finding(run)["evidence"][0]
    assert run.record["stack"]["cuda_failure"]["code"] == 802


def test_cuinit_that_hangs(verify):
    run = verify("--timeout=3", faults=[fault("cuInit", "hang")])
    assert "no answer within 3 s while in cuInit" in first_finding(run)["evidence"][0]


def test_a_driver_too_old_for_the_libraries(verify):
    libraries = {"cudart": {"version": "14.0.0", "cuda": "14.0"}, "cublas": {"cuda": "14.0"}}
    libraries["cudnn"] = None  # which also hides any real cudart that the driver could run
    run = verify("--skip", "speed", libraries=libraries)
    assert first_finding(run)["id"] == "driver-too-old"
    too_new = {"runtime.async", "cublas.gemm", "cublas.tensor", "nvrtc.compile"}
    assert set(run.unpassed()) == too_new | {"cudnn.conv"}


def test_a_driver_too_old_for_our_kernels_says_which_build_would_do(verify):
    run = verify(
        "--only", "copy,kernel,runtime.graph", driver={"version": "418.39", "cuda": "10.1"}
    )
    assert first_finding(run)["id"] == "driver-too-old"
    assert run.check("copy.device")["status"] == "pass"
    assert "a build with CUDA 10.1 or older would do" in run.check("kernel.native")["detail"]
