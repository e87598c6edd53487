"""--also: the user's own commands as checks, and their results as metrics."""

import csv
import json
import re
import shlex
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from running import DEPS, ROOT, fault, processes_on, wait_until
from synthetic_records import make_record, save

NAME = 'BM<"é", a&b>/=1,\\2'
ID = f"also.own.{NAME}"


def sh(script, name="own"):
    return f"--also={name}: sh -c {shlex.quote(script)}"


def printing(tmp_path, *rows):
    path = save(tmp_path / "results.json", {"context": {}, "benchmarks": rows}, indent=2)
    return sh(f"echo warming up; cat {path}")


@pytest.fixture
def also(simulate):
    def run(*flags, command="verify", **changes):
        return simulate(command, "--json", "--only", "also", *flags, **changes)

    return run


@pytest.mark.sanitized
def test_it_runs_once_for_each_gpu_and_round_with_no_context_of_ours(also, tmp_path):
    script = f"""echo $CUDA_VISIBLE_DEVICES >>{tmp_path}/runs
    for owner in $(cat {tmp_path}/machine-0/state/context-$CUDA_VISIBLE_DEVICES || echo self); do
      test -e /proc/$owner && exit 1
    done; exit 0"""
    run = also(sh(script), "--rounds=3", command="bench", gpus=[{"count": 2, "compute_mode": 3}])
    assert (run.code, run.check("also.own", 1)["exit_status"]) == (0, 0)
    uuids = [device["uuid"] for device in run.devices]
    assert sorted((tmp_path / "runs").read_text().split()) == sorted(3 * uuids)
    assert run.check("kernel.native")["status"] == "pass"


def test_an_exit_code_fails_its_gpu_alone_and_blames_no_hardware(also, verify):
    uuid = verify("--only", "memory.alloc", gpus=[{"count": 2}]).devices[1]["uuid"]
    script = f"test $CUDA_VISIBLE_DEVICES != {uuid} || (echo loss is NaN >&2; exit 7)"
    run = also(sh(script), gpus=[{"count": 2}])
    check = run.check("also.own", 1)
    assert (run.code, run.verdicts, run.findings) == (1, ["pass", "fail"], [])
    assert (check["cause"], check["exit_status"]) == ("command-failed", 7)
    assert check["detail"].endswith("last output: loss is NaN")


def test_each_way_of_ending(also, tmp_path):
    (tmp_path / "bad").write_text("#!/no/such/interpreter\n")
    (tmp_path / "bad").chmod(0o755)
    rows = """echo '{"benchmarks": [{"name": "a", %s}]}'"""
    run = also(
        sh("kill -SEGV $$", "crash"),
        sh("kill -KILL $$", "killed"),
        sh(rows % '"error_occurred": true, "error_message": "wrong"', "error"),
        sh(rows % '"skipped": true', "skipped"),
        sh(rows % '"real_time": NaN', "nan"),
        sh(rows % "oops", "damaged"),
        sh(rows % '"real_time": 1' + "; exit 1", "late"),
        sh("cat; head -c 1000000 /dev/zero >&2", "loud"),
        f"--also={tmp_path}/bad",
    )
    assert run.unpassed() == {
        "also.crash": "fail",
        "also.killed": "host-limit",
        "also.error": "fail",
        "also.skipped": "not-applicable",
        "also.nan": "warn",
        "also.damaged": "warn",
        "also.late": "fail",
        "also.bad": "not-started",
    }
    assert run.metrics() == {}


def test_an_exit_code_alone_proves_no_gpu(verify):
    run = verify("--only", "cublas.gemm", "--also", "true", scenario="no-libraries")
    assert (run.code, run.check("also.true")["status"]) == (3, "pass")


def test_choosing_only_commands_drops_no_requirement_and_no_later_run_misses_its_kernel(
    also, bench, gpuproof, tmp_path
):
    assert "no chosen id uses" in also("--also=true", "--require=cublas").stderr
    assert "needs a command" in also().stderr
    also("--also=true", "--quick", "--out", tmp_path / "old.json", command="bench")
    bench("--also=true", "--quick", "--only", "dram.read", "--out", tmp_path / "new.json")
    run = gpuproof("compare", tmp_path / "old.json", tmp_path / "new.json", "--json")
    assert json.loads(run.stdout)["check_changes"] == []


def test_it_does_not_run_where_cuda_does_not_start(also, tmp_path):
    run = also(sh(f"touch {tmp_path}/ran"), faults=[fault("cuInit", "error", code=999)])
    assert (run.check("also.own")["status"], run.check("also.own")["also"]) == ("skip", True)
    assert not (tmp_path / "ran").exists()


def test_health_is_watched_while_it_runs(also, build):
    """gpuproof is the user's program here, and only its kernel meets the ECC error."""
    command = f"--also={build}/gpuproof verify --only sm.fp64 --no-save"
    run = also(command, faults=[fault("unit_fp64", "raise", reading="ecc_uncorrected", code=1)])
    assert (run.code, run.findings) == (1, ["memory-failing"])


DAEMON = "(setsid sleep 100 &); sleep 100 & "


def test_its_children_end_with_it_and_at_the_timeout(also):
    run = also(sh(DAEMON + "true", "quick"), sh(DAEMON + "echo stuck; wait"), "--timeout=2")
    assert run.unpassed() == {"also.own": "fail"}
    assert run.check("also.own")["cause"] == "timeout"
    assert run.check("also.own")["detail"].endswith("last output: stuck")
    assert processes_on(run.machine) == []


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_its_children_end_with_gpuproof(machine, tmp_path, number, code):
    made = machine()
    flags = ["--only=also", sh(f"{DAEMON}touch {tmp_path}/began; wait")]
    process = subprocess.Popen(made.command(flags), env=made.environment())
    wait_until((tmp_path / "began").exists)
    process.send_signal(number)
    assert process.wait() == code
    wait_until(lambda: processes_on(made) == [])


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        (["no-such-program"], "cannot run no-such-program: No such file"),
        (["/etc/passwd"], "Permission denied"),
        (["/etc"], "Is a directory"),
        (["KEY=secret true"], "cannot run KEY=...: No such file or directory. There is no shell"),
        (["true | cat"], "there is no shell"),
        (["true 'a"], "quote that is not closed"),
        (["name:"], "needs a command"),
        (["a.b: true"], "letters, digits"),
        (["true", "true"], "Give each a name"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(also, commands, words):
    run = also(*[f"--also={it}" for it in commands])
    assert (run.code, run.stdout) == (2, "")
    assert words in run.stderr
    assert not list(run.machine.state.glob("context-*"))


def test_ids_do_not_follow_the_order_of_the_flags(also):
    flags = ["--also=true a,b", "--also=true c", "--also=env true -u dir/train.py"]
    first, second = (also(*it).record["request"]["also"] for it in (flags, flags[::-1]))
    assert first == second[::-1]
    assert (first[0]["words"], first[2]["id"]) == (["true", "a,b"], "also.train")


def test_redaction_covers_the_command_its_output_and_its_names(also, tmp_path):
    script = tmp_path / "project-x/run.sh"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\necho "$0: bad $1"; exit 1')
    script.chmod(0o755)
    rows = [{"name": f"read//home/{user}/data", "real_time": 1} for user in ("alice", "bobby")]
    run = also("--redact", f"--also={script} --token=hunter22", printing(tmp_path, *rows))
    assert run.record["request"]["also"][0] == {"id": "also.run", "words": ["run.sh"]}
    assert len(run.metrics()) == 2
    assert not re.search("project-x|hunter22|alice|bobby", run.stdout)


def test_results_are_metrics_with_rounds_and_names_stay_text(also, gpuproof, tmp_path):
    row = {"name": NAME, "real_time": 2, "time_unit": "ms", "bytes_per_second": 3e9, "fill": 0.25}
    reports = [f"--report={tmp_path}/r.{it}" for it in ("html", "csv", "xml", "prom")]
    out = tmp_path / "r.json"
    run = also(printing(tmp_path, row), "--rounds=3", "--out", out, *reports, command="bench")
    assert {name: (it["rounds"], it["unit"]) for name, it in run.metrics().items()} == {
        ID: ([2000] * 3, "us"),
        ID + ".bytes_per_second": ([3] * 3, "GB/s"),
        ID + ".fill": ([0.25] * 3, ""),
    }
    assert "BM&lt;&quot;é&quot;, a&amp;b&gt;" in (tmp_path / "r.html").read_text()
    assert ID in [it["id"] for it in csv.DictReader((tmp_path / "r.csv").read_text().splitlines())]
    assert json.dumps(ID, ensure_ascii=False) in (tmp_path / "r.prom").read_text()
    assert gpuproof("compare", out, out, "--out", tmp_path / "c.xml").code == 0
    assert ID in [it.get("name") for it in ElementTree.parse(tmp_path / "c.xml").iter("testcase")]


def with_result(machine=0, time=100, day=1):
    record = make_record(machine, seed=day, started_at=f"2026-01-{day:02}T12:00:00Z")
    record["request"] = {"also": [{"id": "also.own", "words": ["own"]}]}
    device = record["devices"][0]
    device["checks"].append({"id": "also.own", "status": "pass", "also": True})
    metric = {"id": ID, "unit": "us", "better": "lower", "value": time, "also": "also.own"}
    if time:
        device["metrics"].append(metric | {"rounds": [time * it for it in (0.999, 1, 1.001)] * 2})
    return record


def test_compare_judges_them_and_misses_them_only_if_the_command_ran(gpuproof, tmp_path):
    def compare(record):
        paths = save(tmp_path / "old.json", with_result()), save(tmp_path / "new.json", record)
        run = gpuproof("compare", *paths, "--json")
        changes = json.loads(run.stdout)["models"][0]["shift"]
        return run.code, [it["status"] for it in changes if it["id"] == ID]

    assert compare(with_result(time=101)) == (0, ["same"])
    assert compare(with_result(time=110)) == (1, ["regressed"])
    assert compare(with_result(time=None)) == (1, ["missing"])
    assert compare(make_record()) == (0, [])


def test_fleet_and_history_find_a_slow_one(gpuproof, tmp_path):
    for number in range(8):
        time = 125 if number >= 6 else 100
        save(tmp_path / f"fleet/{number}.json", with_result(number, time))
        save(tmp_path / f"history/{number}.json", with_result(0, time, day=number + 1))
    for command in ("fleet", "history"):
        run = gpuproof(command, tmp_path / command)
        assert (run.code, ID in run.stdout) == (1, True)


def test_a_failed_command_stands_until_it_passes(gpuproof, tmp_path):
    failed = with_result()
    failed["devices"][0]["checks"][-1] |= {"status": "fail", "cause": "command-failed"}
    save(tmp_path / "r/1.json", failed)
    save(tmp_path / "r/2.json", make_record(started_at="2026-01-02T12:00:00Z"))
    assert gpuproof("fleet", tmp_path / "r").code == 1
    save(tmp_path / "r/3.json", with_result(day=3))
    assert gpuproof("fleet", tmp_path / "r").code == 0


def test_a_spec_is_drafted_with_them_and_holds_them(gpuproof, also, verify, tmp_path):
    spec = tmp_path / "spec.toml"
    gpuproof("fleet", save(tmp_path / "r.json", with_result()), "--write-spec", spec)
    (line,) = [it for it in spec.read_text().splitlines() if "also.own" in it]
    spec.write_text(f"[max]\n{line}\n")
    for time, code in ((110, 0), (125, 1), (None, 1)):
        path = save(tmp_path / "r.json", with_result(time=time))
        assert gpuproof("fleet", path, "--spec", spec).code == code
    assert also(printing(tmp_path, {"name": NAME, "real_time": 2e5}), "--spec", spec).code == 1
    run = verify("--only", "memory.alloc", "--spec", spec)
    assert (run.code, run.record["acceptance"]["lines"][0]["left_to"]) == (0, ["bench"])


def test_the_example_builds_and_fails_without_a_real_gpu(also, build, tmp_path):
    """NVIDIA's own cudart is linked in, and the simulated driver cannot serve it."""
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = re.search("^GPUPROOF_NVCC:.*?=([^;\n]*)", cache, re.MULTILINE)[1] or "nvcc"
    library = ["-lbenchmark", f"-L{Path(nvcc).parent}/../lib"]  # where the wheels have cudart
    if (build / "libbenchmark.a").exists():
        library = [f"-I{DEPS}/benchmark-source/include", f"-L{build}", *library]
    source = ROOT / "docs/example/saxpy.cu"
    subprocess.run([nvcc, *library, "-o", tmp_path / "saxpy", source], check=True)
    run = also(f"--also={tmp_path}/saxpy --benchmark_format=json")
    assert (run.code, run.check("also.saxpy")["exit_status"]) == (1, 0)
    assert "BM_saxpy/67108864/manual_time: cudaError" in run.check("also.saxpy")["detail"]
