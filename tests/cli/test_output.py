"""Where the record goes, and what reaches the terminal."""

import os
import pty
import re
import socket
import subprocess

import pytest

from running import fault, run_command, valid_record

ONE_CHECK = ("--only", "kernel.native")


def on_a_terminal(machine, arguments=ONE_CHECK, **variables):
    ours, theirs = pty.openpty()
    environment = machine.environment() | {"TERM": "xterm"} | variables
    with subprocess.Popen(
        machine.command(list(arguments)), env=environment, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
        except OSError:  # Linux's way to end a terminal's output
            os.close(ours)
    return output.decode()


def test_a_terminal_gets_progress_and_colour(machine):
    output = on_a_terminal(machine(faults=[fault("identify", "sleep", factor=1)]))
    assert "1/2 kernel.native" in output
    assert "\x1b[32mok" in output


def test_no_color(machine):
    assert "\x1b[32m" not in on_a_terminal(machine(), NO_COLOR="1")


def test_a_pipe_gets_plain_text_whatever_the_names_hold(simulate):
    run = simulate(*ONE_CHECK, "--label", "a\x1b[2Jb\nc", gpus=[{"name": "x\x1b]0;y\x07"}])
    assert (run.code, run.stderr) == (0, "")
    assert "\x1b" not in run.stdout
    assert "(a [2Jb c)" in run.stdout


def test_the_last_line_says_what_failed_and_what_was_proved(simulate):
    run = simulate("--only", "sm", scenario="bad-sm")
    assert run.last_line.startswith(
        "SIMULATED FAIL: GPU 1 gives wrong answers (wrong-answers). GPU 1 failed sm.fp32. "
        "Proved on GPU 0: the SMs."
    )
    assert "Not proved: memory, copies, kernels" in run.last_line
    assert "wrong answers from the FP32 unit on SM 7" in run.stdout


@pytest.mark.sanitized
def test_out_as_a_file_holds_what_json_printed(verify, tmp_path):
    path = tmp_path / "new/folder/r.json"
    run = verify(*ONE_CHECK, "--out", path, "--label", 'é "x" <b>')
    assert path.read_text() == run.stdout
    assert run.record["label"] == 'é "x" <b>'
    assert list(path.parent.iterdir()) == [path]


def test_out_as_a_directory_never_overwrites(verify, tmp_path):
    for _ in range(2):
        verify(*ONE_CHECK, "--out", f"{tmp_path}/records/")
    assert [valid_record(p.read_text())["verdict"] for p in (tmp_path / "records").iterdir()] == [
        "pass"
    ] * 2


def test_no_save(verify, tmp_path):
    assert verify(*ONE_CHECK, "--no-save").code == 0
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("path", ["/dev/full", "/proc/nowhere/r.json"])
def test_a_record_that_cannot_be_saved_is_still_shown(verify, path):
    run = verify(*ONE_CHECK, "--out", path)
    assert (run.code, run.record["verdict"]) == (2, "pass")
    assert "could not be saved" in run.stderr


def test_redact(verify):
    environment = {
        "HOME": "/home/someone",
        "USER": "someone",
        "NVIDIA_VISIBLE_DEVICES": "/home/someone/x",
    }
    runs = [verify(*ONE_CHECK, "--redact", "--no-save", environment=environment) for _ in range(2)]
    assert "someone" not in runs[0].stdout
    assert runs[0].machine.gpus[0]["uuid"] not in runs[0].stdout
    assert runs[0].record["host"]["name"] != socket.gethostname()
    assert runs[0].devices[0]["uuid"] == runs[1].devices[0]["uuid"]


def test_a_long_run_shows_the_time_left(machine):
    slow = machine(faults=[fault("cuDevicePrimaryCtxRetain", "sleep", factor=1)])
    output = on_a_terminal(slow, arguments=["bench", "--only", "dram.write", "--rounds", "5"])
    assert re.search(r"8/10 \(\d+:\d\d left\) round 5", output)


def test_a_file_size_limit_costs_the_record_but_not_the_result(machine, tmp_path):
    made = machine()
    command = made.command([*ONE_CHECK, "--out", f"{tmp_path}/records/"])
    limited = ["bash", "-c", 'ulimit -f 4; exec "$@"', "bash", *command]
    run = run_command(limited, env=made.environment())
    assert (run.code, "PASS" in run.last_line) == (2, True)
    assert "could not be saved" in run.stderr and "ulimit -f" in run.stderr
    assert list((tmp_path / "records").iterdir()) == []


def test_a_file_size_limit_on_standard_output(build, tmp_path):
    script = 'ulimit -f 1; exec "$0" list >list.txt'
    run = run_command(["bash", "-c", script, build / "gpuproof"], cwd=tmp_path)
    assert (run.code, "could not be written" in run.stderr) == (2, True)


@pytest.mark.parametrize("name", ["gate.xml", "node.html"])
def test_out_with_the_name_of_a_report_points_to_the_flag_for_that(verify, tmp_path, name):
    run = verify(*ONE_CHECK, "--out", tmp_path / name)
    assert (run.code, (tmp_path / name).read_text()) == (0, run.stdout)
    assert f"use --report {tmp_path / name}" in run.stderr


def test_a_dash_is_standard_output(machine, gpuproof, tmp_path):
    made = machine()
    run = run_command(
        made.command([*ONE_CHECK, "--out", "-"]), env=made.environment(), cwd=tmp_path
    )
    assert (run.code, run.record["verdict"], run.stderr) == (0, "pass", "")
    (tmp_path / "r.json").write_text(run.stdout)
    page = gpuproof("report", "r.json", "--format", "html", "--out", "-", cwd=tmp_path)
    assert page.stdout.startswith("<!doctype html>")
    assert not (tmp_path / "-").exists() and not (tmp_path / "state").exists()


def test_devices_takes_ranges(verify, gpuproof):
    run = verify("--only", "memory.alloc", "--devices", "0-3,6", scenario="healthy-8")
    assert [device["index"] for device in run.devices] == [0, 1, 2, 3, 6]
    assert verify(*ONE_CHECK, "--devices", "0-1").code == 2
    assert "Did you mean 0-3?" in gpuproof("--devices", "3-0").stderr
