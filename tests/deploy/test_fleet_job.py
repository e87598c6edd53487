"""The sbatch files, with stand-ins for Slurm's commands; see scripts/slurm-test too."""

import os
import re

import pytest

from running import ROOT, run_command

SCRIPT = ROOT / "deploy/slurm/fleet.sbatch"


@pytest.fixture
def job(tmp_path):
    """Returns the run, and each command that the script started."""

    def run(*arguments, script=SCRIPT, **environment):
        for name, status in {"srun": 1, "scontrol": 0, "gpuproof": 0}.items():
            path = tmp_path / name
            path.write_text(f'#!/bin/sh\necho "{name} $*" >>{tmp_path}/calls\nexit {status}')
            path.chmod(0o755)
        environment |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n[1-2]"}
        environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
        done = run_command(["bash", script, tmp_path / "records", *arguments], env=environment)
        return done, (tmp_path / "calls").read_text().splitlines()

    return run


def test_a_dead_node_does_not_end_the_job(job):
    head = SCRIPT.read_text().split("set -euo")[0]
    assert "#SBATCH --no-kill\n" in head, "sbatch reads options only before the first command"
    done, calls = job("verify")
    assert done.code == 0 and calls[-1].startswith("gpuproof fleet")


def test_the_script_sets_no_limit_that_would_end_a_burn_in():
    assert not re.search(r"^#SBATCH\s+(--time|-t)\b", SCRIPT.read_text(), re.MULTILINE)


def test_the_network_job_outlives_a_dead_node_and_passes_on_the_exit_code(job, tmp_path):
    script = SCRIPT.with_name("network.sbatch")
    assert "#SBATCH --no-kill\n" in script.read_text().split("set -euo")[0]
    done, (call,) = job("--strict", script=script)
    assert done.code == 1 and call.startswith("srun --kill-on-bad-exit=0 --wait=0 --no-kill")
    assert f"gpuproof network --strict --out {tmp_path}/records/7/ " in call
