"""The bare Linux executable."""

import os
import re
import subprocess

import pytest

from released import DIST, assert_verifies_and_inspects
from running import ROOT, run_command


def readelf(*arguments):
    return subprocess.check_output(["readelf", "--wide", *arguments], text=True)


def test_it_is_stripped_and_under_20_mb(executable):
    assert os.path.getsize(executable) < 20e6
    assert not re.search(r"\.symtab|\.debug_", readelf("--sections", executable))


def test_it_needs_only_glibc_2_17(executable):
    dynamic = readelf("--dynamic", executable)
    needed = set(re.findall(r"Shared library: \[(\w+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
    assert not re.search("RPATH|RUNPATH", dynamic)
    versions = re.findall(r"Name: (\w+?)_([\d.]+) ", readelf("--version-info", executable))
    assert {library for library, _ in versions} == {"GLIBC"}
    assert max([*map(int, number.split("."))] for _, number in versions) <= [2, 17]


def test_it_runs_on_glibc_2_17(machine, executable):
    made = machine()
    assert_verifies_and_inspects(made, executable)
    run = run_command(made.command(["doctor", "--json"]), env=made.environment())
    assert run.code == 0
    assert '"glibc 2.17"' in run.stdout


def test_it_runs_on_this_machine(machine, executable, system):
    if system.is_emulated:
        pytest.skip("it is for another processor")
    made = machine()
    made.executable = executable
    assert_verifies_and_inspects(made, executable)


@pytest.mark.parametrize(("gpu", "driver"), [("sm_37", "470.82"), ("sm_130", "700.1")])
def test_it_knows_that_it_runs_on_old_and_future_gpus(machine, executable, gpu, driver):
    made = machine()
    arguments = ["inspect", str(executable), "--for", gpu, "--driver", driver]
    run = run_command(made.command(arguments), env=made.environment())
    assert run.code == 0
    assert "picks among its" in run.stdout


def test_the_checksums_hold_and_cover_every_file():
    checked = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=DIST, text=True)
    assert {*re.findall(r"(.+): OK", checked), "SHA256SUMS"} == set(os.listdir(DIST))


def test_the_notices_name_each_library_that_the_build_compiles_or_links(build):
    headers = {path.name for path in (build / "include").iterdir()}
    rules = (build / "build.ninja").read_text()
    [link] = re.findall(r"^build gpuproof: .*", rules, re.MULTILINE)
    archives = {"zlib" if it == "z" else it for it in re.findall(r"lib(\w+)\.a\b", link)}
    titles = re.findall(r"^(.+)\n=+$", (ROOT / "THIRD_PARTY_NOTICES").read_text(), re.MULTILINE)
    foreign = {name.lower() for name in headers | archives if not name.startswith("gpuproof")}
    assert {"zlib", "fmt"} <= foreign
    assert {name for name in foreign if name not in " ".join(titles).lower()} == set()
