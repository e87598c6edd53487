import json
import re

import pytest

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["verfy"], "Did you mean verify?"),
        (["--jsno"], "Did you mean --json?"),
        (["-json"], "Did you mean --json?"),
        (["verify", "--expect-gpu=8"], "Did you mean --expect-gpus?"),
        (["--json", "list"], "'list' must come first"),
        (["--only", "cublas.gem"], "Did you mean cublas.gemm?"),
        (["--skip", "nothing*"], "matches no id"),
        (["--skip", "*"], "leave nothing to run"),
        (["--require", "cudn"], "Did you mean cudnn?"),
        (["--require", "cudnn", "--only", "sm"], "no chosen id uses"),
        (["--devices", ""], "--devices has an empty value"),
        (["--out"], "--out"),
        (["--out", "--json"], "--out needs a value"),
        (["--out", "a", "--no-save"], "contradict"),
        (["--timeout", "0"], "--timeout takes a time above zero"),
        (["--timeout", "nan"], "not 'nan'"),
        (["--deadline", "1e300"], "up to ten years"),
        (["--seed", "4294967296"], "from 0 to 4294967295"),
        (["--expect-gpus", "two"], "whole number"),
        (["--env", "/no/such/place"], "is not a directory"),
        (["\x1b[2J"], "there is no command ' [2J'"),
    ],
)
def test_bad_usage_names_the_cause_and_saves_nothing(gpuproof, tmp_path, arguments, words):
    run = gpuproof(*arguments)
    assert (run.code, run.stdout) == (2, "")
    assert words in run.stderr
    assert not (tmp_path / "state").exists()


def test_version(gpuproof):
    assert re.fullmatch(r"gpuproof \d+\.\d+\.\d+\n", gpuproof("--version").stdout)


def test_help_lists_commands_and_each_has_its_own(gpuproof):
    names = re.findall(r"^  (\w+) ", gpuproof("--help").stdout, re.MULTILINE)
    assert {"verify", "list"} <= set(names)
    for name in names:
        run = gpuproof(name, "--help")
        assert run.code == 0
        assert f"gpuproof {name}" in run.stdout
        assert run.stdout == gpuproof("help", name).stdout


def test_list_shows_the_same_as_text_and_as_json(gpuproof):
    listed = json.loads(gpuproof("list", "--json").stdout)
    words = gpuproof("list").stdout.split()
    assert {check["id"] for check in listed["checks"]} <= set(words)
    assert "network.latency" in listed["network"][0]["metrics"] and "network.rail" in words
    assert {"sm_75", "sm_90a"} <= {image["arch"] for image in listed["images"]} <= set(words)
