"""What `fleet`, `compare`, `history` and specs make of the records of `network`."""

import copy
import fcntl
import itertools
import json
import re

import pytest

import simulator
from clusters import SimulatedCluster

ONE_RAIL = {"gpus": [{}], "nics": [{}]}


@pytest.fixture(scope="module")
def runs(build, tmp_path_factory, worker_id):
    """The records, by host, of each run on the same four nodes. Only one worker makes them."""

    def run(*arguments, **settings):
        scenario = simulator.load_scenario("cluster-8") | ONE_RAIL
        scenario["cluster"] = {"nodes": 4} | settings
        folder = tmp_path_factory.mktemp("cluster")
        return SimulatedCluster(scenario, build, folder).run(*arguments).records

    flips = {"faults": [{"at": "fp32", "effect": "flip-bit"}]}
    own = tmp_path_factory.getbasetemp()
    path = (own if worker_id == "master" else own.parent) / "network-runs.json"
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not path.read_text():
            made = {
                "good": run("network"),
                "slow": run("network", changes={2: {"nics": [{"slowed_by": 3}]}}),
                "verify": run("verify", "--only=sm.fp32", changes={1: flips}),
            }
            json.dump(made, file)
    return json.loads(path.read_text())


@pytest.fixture
def saved(runs, tmp_path):
    """Writes runs, by name or as records, a day apart into a new directory."""
    numbers = itertools.count()

    def save(*sequence):
        folder = tmp_path / f"records-{next(numbers)}"
        folder.mkdir()
        for day, run in enumerate(sequence, 1):
            for host, record in copy.deepcopy(runs[run] if isinstance(run, str) else run).items():
                record["started_at"] = f"2026-01-{day:02}T12:00:00Z"
                if "network" in record:
                    record["network"]["cluster"]["run_id"] = f"{day:x}"
                (folder / f"{day}-{host}.json").write_text(json.dumps(record))
        return folder

    return save


@pytest.fixture
def failed(gpuproof, saved):
    def hosts(*sequence):
        fleet = json.loads(gpuproof("fleet", saved(*sequence), "--json").stdout)
        assert fleet["failures"] == [] or "verify" in sequence, "a NIC's fault is no GPU's"
        assert fleet["outliers"] == []
        bad = [it["host"] for it in fleet["machines"] if it["verdict"] != "pass"]
        return bad + fleet["missing_hosts"]

    return hosts


def test_in_a_fleet_only_network_clears_network_and_it_clears_nothing_else(runs, failed):
    assert failed("slow", {it: runs["good"][it] for it in ("node2", "node3")}) == []
    assert failed("slow", {it: runs["good"][it] for it in ("node0", "node1")}) == ["node2"]
    assert failed("good") == []
    assert failed("slow") == ["node2"]
    assert failed("slow", "verify") == ["node1", "node2"]
    assert failed("verify", "slow", "good") == ["node1"]


def test_a_gpu_that_passes_again_does_not_clear_the_nic_beside_it(runs, failed):
    both = copy.deepcopy(runs["slow"])
    both["node2"]["devices"][0]["checks"] = [{"id": "cuda.context", "status": "fail"}]
    assert failed(both, "verify") == ["node1", "node2"]


def without_node3(run, name):
    others = {host: copy.deepcopy(it) for host, it in run.items() if host != "node3"}
    for record in others.values():
        gone = {"host": name, "verdict": "fail", "attendance": "absent"}
        record["network"]["cluster"]["nodes"][3] |= gone
    return others


def test_a_node_that_never_joined_fails_until_it_does(runs, failed):
    named, unnamed = (without_node3(runs["good"], name) for name in ("node3", "rank 3"))
    assert failed(named) == failed("good", named) == ["node3"]
    assert failed(unnamed) == ["rank 3"]
    assert failed(named, "good") == failed(unnamed, "good") == []


def test_compare_finds_the_rail_and_minds_no_change_of_partners(runs, gpuproof, saved):
    across_the_spine = copy.deepcopy(runs["good"])
    for record in across_the_spine.values():
        for trial in record["network"]["trials"]:
            trial["partner"] = "another"
        for metric in record["devices"][0]["metrics"]:
            factor = 0.95 if metric["better"] == "higher" else 3
            metric["value"] *= factor
            metric["rounds"] = [it * factor for it in metric["rounds"]]
    base = saved("good")
    assert gpuproof("compare", base, saved(across_the_spine)).code == 0
    assert gpuproof("history", saved("good", "good", across_the_spine)).code == 0

    run = gpuproof("compare", base, saved("slow"))
    assert run.code == 1 and set(re.findall(r"node\d", run.last_line)) == {"node2"}


def test_history_keeps_a_network_failure_until_network_passes(gpuproof, saved):
    def standing(*sequence):
        run = gpuproof("history", saved(*sequence), "--json")
        return run.code, [it["host"] for it in json.loads(run.stdout)["network_failures"]]

    assert standing("slow") == standing("slow", "verify") == (1, ["node2"])
    assert standing("slow", "good") == (0, [])


def test_a_spec_can_require_network_and_its_metrics(gpuproof, saved, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text('[node]\ncommands = ["network"]\n[min]\n"network.rail" = "80%"\n')

    def unmet(*sequence):
        fleet = json.loads(gpuproof("fleet", saved(*sequence), "--json", "--spec", spec).stdout)
        lines = [machine["acceptance"]["lines"] for machine in fleet["machines"]]
        return [sum(not line["met"] for line in own) for own in lines]

    assert unmet("good") == [0, 0, 0, 0]
    assert unmet("good", "slow") == [0, 0, 2, 0]
    assert unmet("verify") == [2, 2, 2, 2]

    spec.unlink()
    gpuproof("fleet", saved("good"), "--write-spec", spec)
    assert 'commands = ["network"]' in spec.read_text() and '"network.rail" =' in spec.read_text()
    assert unmet("good") == [0, 0, 0, 0]


def test_redacted_records_name_no_node_and_still_name_each_other_alike(cluster):
    run = cluster(nodes=2, **ONE_RAIL).run("network", "--redact", "--json")
    said = run.speaker.stdout + json.dumps(run.records)
    assert "node0" not in said and "node1" not in said
    partners = {it["network"]["trials"][0]["partner"] for it in run.records.values()}
    assert partners == set(run.records)
