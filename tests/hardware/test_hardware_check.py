import json
import re
import sys

import pytest

import peer_timing
from running import ROOT, fault, run_command
from synthetic_records import save

LIB = ROOT / "scripts/lib"


def outcomes(text, start):
    """The result and the outcome of each row of the table that begins so."""
    rows = re.findall(rf"^{re.escape(start)} .* (\S+) +[<>]=\S+  (.+)$", text, re.MULTILINE)
    assert rows, text
    return rows


def test_it_carries_on_past_a_failure_and_ends_with_the_table(machine, tmp_path):
    made = machine(faults=[fault("cudnnCreate", "abort", times=1)])
    out = tmp_path / "out"
    out.mkdir()
    (out / "peers.csv").write_text(
        "peer,metric,value\nPyTorch,dram.copy,4\nPyTorch,h2d.pinned,0.1\n"
    )
    tools = {"GPUPROOF": str(made.executable), "CUDA_HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    tools["VERIFY_FLAGS"] = "--only speed,cudnn.conv"
    tools["BENCH_FLAGS"] = "--rounds 3 --only dram.read,dram.copy"
    tools["STRESS_FLAGS"] = "--duration 10s --memory 1M --only memory.patterns"
    run = run_command([ROOT / "scripts/hardware-check", out], env=made.environment() | tools)
    assert run.code == 1
    assert re.findall("^FAILED: (.*)", run.stdout, re.MULTILINE) == ["verify", "fleet"]
    for step in ("verify, on a busy GPU", "stress, without cuBLAS", "compare", "doctor", "report"):
        assert re.search(rf"^{step} +exit 0 ", run.stdout, re.MULTILINE)
    assert outcomes(run.stdout, "verify dram.copy")[0][1] == "MISSED"
    assert outcomes(run.stdout, "verify h2d.pinned")[0][1] == "met"
    assert outcomes(run.stdout, "verify, four at once") == [("4.000", "met")]
    assert outcomes(run.stdout, "bench twice") == [("0.000", "met")]
    assert outcomes(run.stdout, "bench cublas.bf16") == [("-", "not measured")]
    assert outcomes(run.stdout, "stress sustained.dram")[0][0] != "-"
    assert (
        "cublas"
        not in json.loads((out / "stress-no-cublas.json").read_text())["stack"]["libraries"]
    )
    assert run.last_line.startswith("SIMULATED")
    assert len(list(out.iterdir())) <= 8


def test_the_table_shows_what_the_h100_missed():
    run = run_command([sys.executable, LIB / "peer_table.py", ROOT / "results/h100-80gb-hbm3"])
    for start, expected in {
        "bench cublas.fp16": ("15.616", "MISSED"),
        "bench cublas.bf16": ("0.979", "MISSED"),
        "bench cudnn.fp16_wgrad": ("0.726", "MISSED"),
        "bench fp32.fma": ("1.099", "MISSED"),
        "bench dram.write": ("0.973", "MISSED"),
        "bench dram.triad": ("1.002", "met"),
        "stress sustained.fp32": ("0.605", "MISSED"),
        "no cuBLAS: sustained.mean_power": ("-", "not measured"),
    }.items():
        figure, outcome = outcomes(run.stdout, start)[0]
        assert (figure[:4], outcome) == (expected[0][:4], expected[1]), start


def test_the_table_counts_what_the_exit_code_leaves_out(verify, tmp_path):
    flags = ["--experimental", "--only", "sm.mma_fp64,sm.wgmma"]
    run = verify(*flags, faults=[fault("wgmma_tf32", "skip-work")])
    (tmp_path / "experimental-verify.json").write_text(run.stdout)
    table = run_command([sys.executable, LIB / "peer_table.py", tmp_path]).stdout
    assert outcomes(table, "verify --experimental") == [("1.000", "MISSED")]
    assert outcomes(table, "bench --experimental") == [("-", "not measured")]


@pytest.mark.parametrize(("outcome", "code"), [("pass", 0), ("wrong-answer", 1)])
def test_a_cpu_only_package_passes_only_beside_working_frameworks(tmp_path, outcome, code):
    record = json.loads((ROOT / "tests/hardware/data/h100-doctor.json").read_text())
    record["facts"]["python"]["frameworks"][0]["runs"][0]["outcome"] = outcome
    command = [sys.executable, LIB / "working_frameworks.py", save(tmp_path / "a.json", record)]
    run = run_command(command)
    assert (run.code, run.stderr) == (code, "")


class CappedGpu:
    """A run takes 0.3 ms, and 0.4 once 50 ms of load have not been rested off."""

    def __init__(self):
        self.load = 1.0
        self.samples = []

    def rest(self, seconds):
        self.load = 0 if seconds >= 0.05 else max(self.load - seconds, 0)

    def timed(self, runs):
        times = []
        for _ in range(runs + 1):
            times.append(0.0003 if self.load < 0.05 else 0.0004)
            self.load += times[-1]
        self.samples.append(sum(times[1:]))
        return self.samples[-1]


def test_peers_are_timed_in_bursts_and_sustained():
    gpu = CappedGpu()
    assert peer_timing.bursts(gpu.timed, gpu.rest) == pytest.approx(0.0003)
    assert min(gpu.samples[-5:]) >= 0.002
    assert peer_timing.sustained(gpu.timed) == pytest.approx(0.0004)
    assert gpu.samples[-2] >= 0.5 and gpu.samples[-1] >= 2


def test_a_peers_copy_is_the_fastest_of_thirty():
    copies = iter([*range(40, 10, -1), 1])
    assert peer_timing.fastest(lambda runs: next(copies)) == 11
