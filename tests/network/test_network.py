"""The network command on simulated clusters: who is named, and what is shown of it."""

import csv
import json
import xml.etree.ElementTree as ET

import pytest

from running import fault, valid_record, validator

SMALL = {"gpus": [{}], "nics": [{}]}
# Every GPU is a process, and a rail is enough where the other would show nothing more.
ONE_RAIL = "--devices=1"


def result_of(run):
    """What the one rank that speaks has printed."""
    [text] = [it.stdout for it in run.runs.values() if it.stdout]
    result = json.loads(text)
    validator().evolve(schema={"$ref": "network.schema.json#/$defs/cluster"}).validate(result)
    return result


def unpassed(result):
    return {it["host"]: it["verdict"] for it in result["nodes"] if it["verdict"] != "pass"}


def problems(result):
    serious = [it for it in result["findings"] if it["severity"] != "info"]
    return [(it["id"], it["hosts"], it["nics"]) for it in serious]


def test_a_healthy_cluster_passes_and_leaves_only_its_records(cluster):
    made = cluster()
    run = made.run("network", "--json")
    result = result_of(run)
    assert {it.code for it in run.runs.values()} == {0}
    assert run.runs[0].stdout
    assert (result["verdict"], result["rounds"], result["findings"]) == ("pass", 1, [])
    rails = [rail for node in result["nodes"] for rail in node["rails"]]
    assert [rail["nics"] for rail in rails] == [["mlx5_0"], ["mlx5_1"]] * 8
    assert all(45 < rail["bandwidth"] < rail["expected_bandwidth"] == 50 for rail in rails)
    assert all(rail["rdma"] and rail["gpudirect"] for rail in rails)
    together = result["collectives"]
    assert (together["nodes"], together["gpus"], len(together["curves"])) == (8, 16, 3)
    assert sorted(made.out.iterdir()) == run.paths and len(run.paths) == 8
    record = valid_record(run.paths[3].read_text())
    metrics = {it["id"]: it for it in record["devices"][1]["metrics"]}
    assert record["verdict"] == "pass"
    assert len(metrics["network.rail"]["rounds"]) == 3
    assert metrics["network.all_reduce"]["value"] > metrics["network.rail"]["value"]


@pytest.mark.parametrize(
    ("scenario", "host", "finding", "nics"),
    [
        ("slow-nic", "node5", "rail-slow", ["mlx5_1"]),
        ("dead-port", "node2", "nic-port-down", ["mlx5_0"]),
        ("corrupt-link", "node6", "rail-corrupts", ["mlx5_1"]),
        ("sockets", "node3", "nccl-uses-sockets", ["mlx5_1"]),
        ("stalled-node", "node4", "rail-fails", ["mlx5_1"]),
        ("absent-node", "node7", "node-absent", []),
    ],
)
def test_exactly_the_guilty_node_is_named(cluster, scenario, host, finding, nics):
    run = cluster(f"cluster-8-{scenario}").run("network", "--json", ONE_RAIL)
    result = result_of(run)
    assert unpassed(result) == {host: "fail"}
    assert problems(result) == [(finding, [host], nics)]
    assert {it.code for it in run.runs.values()} == {1}
    assert result["collectives"]["nodes"] == 7
    records = [json.loads(path.read_text()) for path in run.paths]
    failed = [it["host"]["name"] for it in records if it["verdict"] != "pass"]
    assert failed == ([] if scenario == "absent-node" else [host])
    assert "fail" not in {gpu["verdict"] for it in records for gpu in it["devices"]}


def test_every_format_names_the_nic_live_and_from_the_records(cluster, gpuproof, tmp_path):
    made = cluster(nodes=3, changes={1: {"nics": [{"slowed_by": 3}]}}, **SMALL)
    kinds = ("html", "md", "xml", "prom", "csv")
    run = made.run("network", *(f"--report={tmp_path}/live.{kind}" for kind in kinds))
    assert run.speaker.last_line.startswith(
        "SIMULATED FAIL: Traffic is slow through mlx5_0 (GPU 0) of node1"
    )
    assert run.records["node1"]["findings"][0]["id"] == "rail-slow"
    live = {kind: (tmp_path / f"live.{kind}").read_text() for kind in kinds}
    for kind in kinds:
        assert gpuproof("report", made.out, f"--out={tmp_path}/saved.{kind}").code == 0
        assert (tmp_path / f"saved.{kind}").read_text() == live[kind]
    assert live["html"].count('class="heat"') == 2
    assert '<td class="bad">15.7 SLOW</td>' in live["html"]
    cases = ET.fromstring(live["xml"]).iter("testcase")
    assert [it.get("name") for it in cases if it.find("failure") is not None] == [
        "verdict",
        "node1",
    ]
    labels = 'host="node1",rank="1",rail="0",nic="mlx5_0",simulated="true"'
    assert f"gpuproof_network_rail_passed{{{labels}}} 0\n" in live["prom"]
    rows = csv.DictReader(live["csv"].splitlines())
    assert [it["status"] for it in rows if it["kind"] == "rail"] == ["good", "slow", "good"]


def test_nodes_that_cannot_take_part_cost_the_others_nothing(cluster):
    changes = {
        0: {"libraries": {"nccl": None}},
        1: {"gpus": [{"count": 2}], "nics": [{}, {}]},
        2: {"driver": None},
        4: {"faults": [fault("ncclAllReduce", "kill")]},
    }
    run = cluster(nodes=5, changes=changes, **SMALL).run("network", "--json")
    result = result_of(run)
    assert unpassed(result) == dict.fromkeys(["node0", "node2", "node4"], "unproven")
    assert [rail["state"] for rail in result["nodes"][1]["rails"]] == ["good", "good"]
    assert result["collectives"]["gpus"] == 3
    assert ("rail-untested", ["node4"], ["mlx5_0"]) in problems(result)


def test_a_node_that_fails_only_among_many_is_found_too(cluster):
    changes = {1: {"faults": [fault("ncclAllGather", "error", code=3)]}}
    result = result_of(cluster(nodes=4, changes=changes, **SMALL).run("network", "--json"))
    assert unpassed(result) == {"node1": "fail"}
    assert problems(result) == [("node-fails-collectives", ["node1"], [])]
    assert result["collectives"]["nodes"] == 3


def test_an_odd_version_of_nccl_is_named_and_an_old_one_lacks_only_all_to_all(cluster):
    old = {"libraries": {"nccl": {"version": "2.4.8"}}}
    run = cluster(nodes=3, changes={0: old, 2: old}, **SMALL).run("network", "--json", "--redact")
    result = result_of(run)
    [odd] = unpassed(result)
    assert odd == result["nodes"][1]["host"] and odd.startswith("host-")
    assert problems(result) == [("nccl-versions-differ", [odd], [])]
    curves = [it["id"] for it in result["collectives"]["curves"]]
    assert curves == ["network.all_reduce", "network.all_gather"]
    for text in [run.speaker.stdout, *(path.name + path.read_text() for path in run.paths)]:
        assert not any(f"node{rank}" in text for rank in range(3))


def test_what_all_nodes_lack_is_a_warning_and_an_unused_port_is_named(cluster):
    made = cluster(nodes=2, gpus=[{}], nics=[{}, {"gpu": None}], gpudirect=None)
    run = made.run("network")
    assert run.code == 0
    for line in ("warning gpudirect-not-used", "warning fabric-slow", "mlx5_1 of node1"):
        assert line in run.speaker.stdout
    assert run.speaker.last_line.endswith("(nic-untested).")
    made = cluster(nodes=2, environment={"NCCL_IB_DISABLE": "1"}, **SMALL)
    run = made.run("network", "--json", "--strict")
    assert problems(result_of(run)) == [("nccl-uses-sockets", ["node0", "node1"], [])]
    assert run.code == 1


def test_one_node_alone_proves_nothing(simulate):
    run = simulate("network", **SMALL)
    assert run.code == 3
    assert "400 Gb/s" in run.stdout
    assert "nothing between machines was tested" in run.last_line
