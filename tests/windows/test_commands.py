"""Each command, and the paths, text and files that go in and come out."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios

from running import run_command, valid_record

QUICK = ("--only", "cuda.context,kernel.native")


def test_it_imports_only_dlls_that_windows_always_loads_from_its_own_folder(machine):
    listing = run_command(["x86_64-w64-mingw32-objdump", "-p", machine().executable]).stdout
    imported = set(re.findall(r"dll name: (\S+)", listing.lower()))
    assert {"kernel32.dll"} <= imported <= {"kernel32.dll", "advapi32.dll", "msvcrt.dll"}


def test_verify_passes_every_check_and_saves_under_localappdata(machine):
    made = machine()
    run = made.run("--json")
    # The simulated driver maps no memory under Wine.
    absent = dict.fromkeys(["memory.mapping", "memory.ipc"], "not-applicable")
    assert (run.code, run.unpassed(), run.findings) == (0, absent, [])
    assert run.record["stack"]["libraries"]["cublas"]["path"].endswith("/bin/x64/cublas64_13.dll")
    [saved] = (made.home / "AppData/Local/gpuproof/simulated").iterdir()
    assert valid_record(saved.read_bytes()) == run.record
    assert "cudnn.conv" in made.run("report", "--format=csv").stdout


def test_bench_and_the_commands_that_read_its_records(machine):
    made = machine()
    for _ in range(2):
        flags = ("--only=fp32.fma,dram.copy,launch.*", "--rounds=3", "--out", "runs\\")
        run = made.run("bench", "--json", *flags)
        assert (run.code, run.unpassed()) == (0, {})
    assert 0.9 < run.metrics()["fp32.fma"]["share_of_peak"] <= 1
    run = made.run("compare", "RUNS\\*.JSON")
    assert run.code in (0, 1) and "dram.copy" in run.stdout, run.stderr  # host timings may differ
    assert made.run("fleet", "C:\\Users\\alex\\runs").code == 0
    assert made.run("report", "runs", "--out", "a\\b\\page.html").code == 0
    assert "fp32.fma" in (made.home / "a/b/page.html").read_text()
    assert "sm.fp32" in made.run("list").stdout


def test_network_says_why_it_cannot_run(machine):
    run = machine().run("network")
    assert (run.code, run.stdout) == (2, "")
    assert "only for Linux" in run.stderr


def test_stress_and_the_links_between_gpus(machine):
    made = machine(gpus=[{"count": 2}])
    run = made.run("stress", "--json", "--devices=0", "--duration=10", "--memory=4M")
    assert (run.code, run.unpassed()) == (0, {})
    run = made.run("verify", "--json", "--only=cuda.context,peer.*")
    statuses = {check["status"] for link in run.record["links"] for check in link["checks"]}
    assert (run.code, statuses) == (0, {"pass"})


def test_inspect_finds_the_kernels_in_the_executable(machine):
    made = machine()
    run = made.run("inspect", f"Z:{made.executable}")
    assert (run.code, "on sm_90 it runs natively" in run.stdout) == (0, True)


def test_unicode_and_long_paths(machine):
    made = machine(windows={"environment": {"LOCALAPPDATA": "C:\\Данные 数据"}})
    (made.drive / "программы").mkdir()
    made.executable = shutil.copy(made.executable, made.drive / "программы/检查 gpu.exe")
    label = 'ü 𝄞 "quoted" \\'
    run = made.run("verify", "--json", "--label", label, *QUICK)
    assert (run.code, run.record["label"]) == (0, label)
    [saved] = (made.drive / "Данные 数据/gpuproof/simulated").iterdir()

    deep = "/".join(["папка " + "x" * 60] * 6)
    for _ in range(2):  # the second replaces the first
        run = made.run("report", "--format=csv", "--out", f"{deep}/记录.csv".replace("/", "\\"))
        assert run.code == 0, run.stderr
    assert [path.name for path in (made.home / deep).iterdir()] == ["记录.csv"]
    shutil.copy(saved, made.home / deep)
    assert made.run("fleet", deep).code == 0


def test_bad_paths_get_a_clear_message(machine):
    made = machine()
    for words, message in (
        (("report", "нет\\*.json"), "cannot read нет/*.json: "),
        (("doctor", "--from", "C:\\windows"), "Is a directory"),
        (("inspect", "NUL"), "not a regular file"),
        (("verify", *QUICK, "--out", "Q:\\a\\b.json"), "could not be saved: Q:/"),
    ):
        run = made.run(*words)
        assert (run.code, message in run.stderr) == (2, True), run.stderr
    assert made.run("verify", *QUICK, "--out", "NUL").code == 0


def test_a_pipe_gets_plain_utf8_and_ends_a_watch_when_it_closes(machine):
    made = machine(gpus=[{"name": "Grafikkarte für Tests"}])
    command = made.command(["devices", "--json", "--watch=0.05"])
    with subprocess.Popen(command, stdout=subprocess.PIPE, **made.options) as watch:
        line = watch.stdout.readline()
        watch.stdout.close()
        assert watch.wait(timeout=60) == 0
    assert line.endswith(b"}\n") and "für" in json.loads(line)["devices"][0]["name"]


def test_a_console_gets_colours_and_unicode(machine):
    made = machine(gpus=[{"name": "Видеокарта"}])
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    subprocess.run(made.command(["devices"]), **streams, **made.options, timeout=30, check=True)
    shown = b""
    while b"MIG" not in shown and select.select([ours], [], [], 10)[0]:
        shown += os.read(ours, 4096)
    for end in (ours, theirs):
        os.close(end)
    assert "Видеокарта".encode() in shown and b"[1m" in shown, shown


def test_redaction_covers_both_kinds_of_slash(simulate):
    environment = {"CUDA_HOME": "c:\\users\\ALEX\\cuda", "CUDA_PATH": "D:\\alex\\cuda"}
    run = simulate(
        "doctor", "--json", "--redact", scenario="healthy", windows={"environment": environment}
    )
    assert run.record["host"]["environment"]["CUDA_PATH"] == "D:\\USER\\cuda"
    assert "alex" not in run.stdout.lower()
