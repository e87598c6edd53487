"""hardware-check's four nodes on one GPU."""

import json

from running import ROOT, fault, run_command


def four_ranks(made, folder):
    command = [ROOT / "scripts/lib/four_ranks.sh", folder, made.executable, "--json"]
    run = run_command([*command, f"--host-root={made.folder}/host"], env=made.environment())
    return run.code, json.loads(run.stdout)


def test_they_pass_over_sockets(machine, tmp_path):
    made = machine(gpus=[{"count": 2}])
    code, cluster = four_ranks(made, tmp_path / "out")
    rails = [rail for node in cluster["nodes"] for rail in node["rails"]]
    assert (code, [(rail["transport"], rail["nics"]) for rail in rails]) == (
        0,
        [("Socket", ["lo"])] * 4,
    )
    assert cluster["collectives"]["gpus"] == 4
    assert len(list((tmp_path / "out").glob("*.json"))) == 4


def test_wrong_data_fails_them(machine, tmp_path):
    made = machine(faults=[fault("all_gather", "flip-bit")])
    code, cluster = four_ranks(made, tmp_path / "out")
    assert (code, cluster["verdict"]) == (1, "fail")
