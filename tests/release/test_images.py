"""The floor's PTX, against the assemblers that later drivers are made of."""

import re
import subprocess

import pytest

from released import IMAGES
from running import DEPS, ROOT

FAMILIES = re.findall(
    r"^gpuproof_kernel_family\((\w+)(.*)\)", (ROOT / "kernels/CMakeLists.txt").read_text(), re.M
)
BASE = [name for name, options in FAMILIES if not re.search("FROM|ONLY", options)]
OLD = ["50", "52", "53", "60", "61", "62", "70", "72"]
SHARED = ["75", "80", "86", "87", "89", "90", "100", "103", "120", "121"]
ASSEMBLERS = {
    "12.9": (DEPS / "nvcc-12.9.86/bin/ptxas", [*OLD, *SHARED, "101"]),
    "13.0": (DEPS / "ptxas-13.0/nvidia/cu13/bin/ptxas", [*SHARED, "88", "110"]),
}


def cuobjdump(*arguments):
    return subprocess.check_output([DEPS / "cuobjdump-12.9/bin/cuobjdump", *arguments], text=True)


def floor_of(family):
    """As NVIDIA's own reader finds it in the fatbin."""
    listing = cuobjdump("-ptx", IMAGES / f"10.1.243/{family}.ptx.fatbin")
    assert "arch = sm_35\ncode version = [6,4]" in listing
    return listing[listing.index(".version") :]


def kernels_in(cubins):
    return set(re.findall(r"Function (\w+):", cuobjdump("-res-usage", cubins)))


def test_the_base_families_and_no_others_have_a_floor():
    index = (IMAGES / "index.txt").read_text()
    assert re.findall(r"^10\.1\.243/(\w+)\.ptx$", index, re.M) == BASE
    assert "basic" in BASE


@pytest.mark.parametrize("release", ASSEMBLERS)
@pytest.mark.parametrize("family", BASE)
def test_the_floor_assembles_into_every_kernel_without_spills(family, release, tmp_path):
    ptxas, architectures = ASSEMBLERS[release]
    assert f"release {release}," in subprocess.check_output([ptxas, "--version"], text=True)
    ptx = floor_of(family)
    assert ptx.startswith(".version 6.4\n.target sm_35\n")
    (tmp_path / "floor.ptx").write_text(ptx)
    kernels = kernels_in(IMAGES / f"12.9.86/{family}.cubin.fatbin")
    for architecture in architectures:
        command = [ptxas, "-v", f"-arch=sm_{architecture}", "-o", "floor.cubin", "floor.ptx"]
        log = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
        assert set(re.findall(r"Compiling entry function '(\w+)'", log)) == kernels != set()
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, architecture


@pytest.mark.parametrize(
    ("family", "targets"),
    [("tensor_sm70", "70 72 75"), ("tensor_sm100a", "100a 103a"), ("tensor_sm120a", "120a 121a")],
)
def test_volta_and_blackwell_have_their_own_tensor_kernels(family, targets):
    listing = cuobjdump("-lelf", IMAGES / f"12.9.86/{family}.cubin.fatbin")
    assert re.findall(r"\.sm_(\w+)\.cubin", listing) == targets.split()


@pytest.mark.parametrize("family", BASE)
def test_the_cubins_go_from_maxwell_to_blackwell(family):
    listing = cuobjdump("-lelf", IMAGES / f"12.9.86/{family}.cubin.fatbin")
    assert set(re.findall(r"\.sm_(\w+)\.cubin", listing)) == {*ASSEMBLERS["12.9"][1], "90a"}
