"""hardware-check's four nodes on one GPU, which also take each end of NCCL's releases through a run."""

import json

import pytest

from running import ROOT, fault, run_command


def four_ranks(made, folder):
    command = [ROOT / "scripts/lib/four_ranks.sh", folder, made.executable, "--json"]
    run = run_command([*command, f"--host-root={made.folder}/host"], env=made.environment())
    return run.code, json.loads(run.stdout)


@pytest.mark.parametrize(
    ("version", "last"), [("2.28.9", "network.all_to_all"), ("2.4.8", "network.all_gather")]
)
def test_they_pass_over_sockets(machine, tmp_path, version, last):
    made = machine(gpus=[{"count": 2}], libraries={"nccl": {"version": version}})
    code, cluster = four_ranks(made, tmp_path / "out")
    rails = [rail for node in cluster["nodes"] for rail in node["rails"]]
    assert (code, [(rail["transport"], rail["nics"]) for rail in rails]) == (
        0,
        [("Socket", ["lo"])] * 4,
    )
    assert (cluster["collectives"]["gpus"], cluster["collectives"]["metrics"][-1]["id"]) == (
        4,
        last,
    )
    assert len(list((tmp_path / "out").glob("*.json"))) == 4


def test_wrong_data_fails_them(machine, tmp_path):
    made = machine(faults=[fault("all_gather", "flip-bit")])
    code, cluster = four_ranks(made, tmp_path / "out")
    assert (code, cluster["verdict"]) == (1, "fail")
