"""Where DLLs are found, and where they must not be."""

import shutil

import pytest

from binaries import dll
from findings import only

LIBRARIES = ("--only", "runtime.async,cublas.gemm,cudnn.conv")
NO_TOOLKIT = {"PATH": "C:\\windows\\system32", "CUDA_PATH": None}
PHYSX = "Program Files (x86)/NVIDIA Corporation/PhysX/Common"


def libraries_in(cudart, cublas, cudnn):
    return {
        f"{cudart}/cudart64_13.dll": "<- cudart.dll",
        f"{cublas}/cublas64_13.dll": "<- cublas.dll",
        f"{cudnn}/cudnn64_9.dll": "<- cudnn.dll",
    }


def paths_used(run):
    assert (run.code, run.unpassed()) == (0, {})
    libraries = run.record["stack"]["libraries"]
    return [libraries[name]["path"] for name in ("cudart", "cublas", "cudnn")]


@pytest.mark.parametrize(
    "folders",
    [
        ["Lib/site-packages/nvidia/cu13/bin/x86_64", "Library/bin", "Lib/site-packages/torch/lib"],
        ["Library/bin/x64", "bin", "Lib/site-packages/nvidia/cudnn/bin"],
    ],
)
def test_env_finds_wheels_and_conda_packages(verify, folders):
    files = libraries_in(*(f"окружение/{folder}" for folder in folders))
    run = verify(*LIBRARIES, "--env", "C:\\окружение\\", windows={"files": files})
    assert paths_used(run) == [f"C:/{path}" for path in files]


def test_path_comes_before_cuda_path_and_physx_is_passed_over(verify):
    files = {"my tools/CUDNN64_9.DLL": "<- cudnn.dll", f"{PHYSX}/cudart64_65.dll": ""}
    path = f'C:\\{PHYSX};;"C:\\my tools\\"'
    run = verify(*LIBRARIES, windows={"files": files, "environment": {"PATH": path}})
    toolkit = f"C:/{run.machine.toolkit}/bin/x64"
    expected = [f"{toolkit}/cudart64_13.dll", f"{toolkit}/cublas64_13.dll"]
    assert paths_used(run) == [*expected, "C:/my tools/CUDNN64_9.DLL"]


def test_a_driver_beside_the_executable_or_on_path_is_not_loaded(machine, build):
    made = machine(driver=None, windows={"environment": {"PATH": "C:\\Users\\alex"}})
    for file in (build / "sim/driver/nvcuda.dll", build / "sim/nvml.dll"):
        shutil.copy(file, made.home)
    made.executable = shutil.copy(made.executable, made.home)
    run = made.run("verify", "--json")
    only(run, "driver-missing", "nvcuda.dll is not in C:/windows/system32", "10de:1c82", code=3)
    assert not run.record["simulated"]


def test_a_dll_whose_dependency_is_only_in_the_current_directory(machine, build):
    made = machine(windows={"environment": NO_TOOLKIT | {"PATH": "C:\\cudnn"}})
    real = (build / "sim/cudnn.dll").read_bytes()
    (made.drive / "cudnn").mkdir()
    (made.drive / "cudnn/cudnn64_9.dll").write_bytes(real.replace(b"nvcuda.dll", b"needed.dll"))
    shutil.copy(build / "sim/driver/nvcuda.dll", made.home / "needed.dll")
    run = made.run("verify", "--json", "--only=cudnn.conv")
    assert "a DLL that it needs was not found" in run.check("cudnn.conv")["detail"]
    only(run, "library-missing", "cudnn64_9.dll needs needed.dll", code=1)


def test_doctor_searches_as_windows_does(machine):
    made = machine(windows={"environment": NO_TOOLKIT | {"PATH": "C:\\first;C:\\second"}})
    needs = ["KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "cublasLt64_12.dll"]
    dll(
        made.drive / "second/cublas64_12.dll",
        needs=[*needs, "nvrtc64_120_0.dll", "cudart64_12.dll"],
    )
    for folder, names in {
        "second": ["cublasLt64_12.dll", "cufft64_11.dll"],
        "windows/system32": ["CUBLASLT64_12.dll", "nvrtc64_120_0.dll"],
        "first": ["nvrtc64_120_0.dll", "cudart64_12.dll", "cufft64_11.dll"],
        "Program Files/NVIDIA/CUDNN/v9.1/bin/12.4": ["cudnn64_9.dll"],
    }.items():
        for name in names:
            dll(made.drive / folder / name)
    facts = made.run("doctor", "--json").record["facts"]
    assert {it["name"]: it["found_by"] for it in facts["dependencies"]} == {
        "cublasLt64_12.dll": "the directory of the DLL",
        "nvrtc64_120_0.dll": "the system directory",
        "cudart64_12.dll": "PATH",
    }
    picked = {it["path"]: it["picked"] for it in facts["libraries"]}
    assert picked["C:/first/cufft64_11.dll"] and not picked["C:/second/cufft64_11.dll"]
    assert not picked["C:/second/cublasLt64_12.dll"]
    assert not picked["C:/Program Files/NVIDIA/CUDNN/v9.1/bin/12.4/cudnn64_9.dll"]


def test_the_other_libraries_are_found_under_cuda_path(verify):
    names = "cufft,curand,cusparse,cusolver,nvrtc"
    off_path = {"environment": {"PATH": NO_TOOLKIT["PATH"]}}
    run = verify("--only", names, "--require", names, windows=off_path)
    assert (run.code, run.unpassed()) == (0, {})
    assert run.record["stack"]["libraries"]["nvrtc"]["path"].endswith("/x64/nvrtc64_130_0.dll")
