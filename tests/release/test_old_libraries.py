"""The product's wrappers on NVIDIA's own libraries of CUDA 10 to 12 and cuDNN 7, with no GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from running import DEPS

pytestmark = pytest.mark.skipif(
    Path("/proc/driver/nvidia").exists(), reason="these need a machine with no GPU"
)


@pytest.fixture
def probe(build):
    def run(release):
        prefix = DEPS / f"cuda-{release}"
        lines = subprocess.check_output(
            [build / "probe_libraries", prefix],
            env=os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")},
            text=True,
        )
        return dict(line.split(": ", 1) for line in lines.splitlines())

    return run


@pytest.mark.parametrize("release", ["10.0", "10.1"])
def test_cudart_on_either_side_of_the_renumbering(probe, release):
    seen = probe(release)
    assert (seen["cudart"], seen["cudart lacks"]) == (release, "")
    assert seen["not ready"] == "cudaErrorNotReady"
    assert seen["no memory"] == "cudaErrorMemoryAllocation"
    assert seen["cudart starts"] == "cudaGetDeviceCount returned 35 (cudaErrorInsufficientDriver)"


@pytest.mark.parametrize(("release", "version"), [("10.0", "10.0"), ("10.1", "10.2")])
def test_cublas_lacks_only_what_is_optional(probe, release, version):
    seen = probe(release)
    assert seen["cublas"] == f"{version} for CUDA {release}"
    # cuBLASLt serves only FP8, whose GPUs these releases predate.
    lacking = {name for name in seen["cublas lacks"].split() if not name.startswith("cublasLt")}
    assert lacking <= {"cublasGetStatusName", "cublasGetCudartVersion", "cublasSetWorkspace_v2"}
    assert seen["cublas starts"] == "cublasCreate_v2 returned 1"


def test_cudnn_7_takes_our_descriptors_and_refuses_bad_ones(probe):
    seen = probe("10.0")
    assert (seen["cudnn"], seen["cudnn header"]) == ("7.6 for CUDA 10.0", "7.6")
    assert all(name.startswith("cudnnBackend") for name in seen["cudnn lacks"].split())
    assert seen["cudnn starts"] == "cudnnCreate returned 1 (CUDNN_STATUS_NOT_INITIALIZED)"
    assert seen["descriptors"] == "succeeded"
    assert seen["bad descriptor"].endswith("returned 3 (CUDNN_STATUS_BAD_PARAM)")


GENERIC_SPMV = (
    "cusparseCreateCsr cusparseDestroySpMat cusparseCreateDnVec cusparseDestroyDnVec "
    "cusparseSpMV_bufferSize cusparseSpMV cusparseGetErrorName"
)
BEYOND_PTX = "nvrtcGetCUBINSize nvrtcGetCUBIN nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs"


@pytest.mark.parametrize(
    ("release", "cusparse_lacks", "nvrtc_lacks", "targets"),
    [
        ("10.0", GENERIC_SPMV, BEYOND_PTX, "compute_30 compute_75 compute_75"),
        ("10.1", "", BEYOND_PTX, "compute_30 compute_75 compute_75"),
        ("11.8", "cusparseScsrmv", "", "sm_35 sm_90 compute_90"),
        ("12.0", "cusparseScsrmv", "", "sm_50 sm_90 compute_90"),
    ],
)
def test_the_other_libraries(probe, release, cusparse_lacks, nvrtc_lacks, targets):
    seen = probe(release)
    lacking = {"cufft": "", "curand": "", "cusolver": ""}
    for name, lacks in (lacking | {"cusparse": cusparse_lacks, "nvrtc": nvrtc_lacks}).items():
        assert seen[name].endswith(f" for CUDA {release}")
        assert seen[f"{name} lacks"] == lacks
    assert (seen["philox"], seen["nvrtc compiles"]) == ("agrees", targets)
