"""One machine's NICs, from sysfs to `doctor`, the gates, specs and `fleet`."""

import json

import pytest

import nics
from running import run_command

BRIEF = "--only=kernel.native"
ROUTES = """Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT
net0\t00000000\t0100000A\t0003\t0\t0\t900\t00000000\t0\t0\t0
bond0\t00000000\t0100A8C0\t0003\t0\t0\t100\t00000000\t0\t0\t0
net1\t0000000A\t00000000\t0001\t0\t0\t0\t000000FF\t0\t0\t0"""
IN_A_BOND = {"proc/net/route": ROUTES, "sys/class/net/net2/upper_bond0": "-> ../bond0"}


def folder_of(number, gpu=0):
    return f"{nics.switch_port(gpu, 1 + number)}/0000:{0x40 + number:02x}:00.0"


def ports_of(run):
    return {port["device"]: port for port in run.record["host"]["network"]["ports"]}


@pytest.fixture
def doctor(simulate):
    """With no libraries to try, it is quick."""
    none = dict.fromkeys(["cudart", "cublas", "cudnn", "nccl"])
    return lambda *flags, **changes: simulate("doctor", *flags, libraries=none, **changes)


def test_ports_are_read_as_the_kernel_writes_them(verify):
    port = f"{folder_of(0)}/infiniband/mlx5_0/ports/1"
    run = verify(
        BRIEF,
        gpus=[{"count": 2}],
        nics=[
            {"gbps": 2.5},
            {"kind": "roce", "state": "down"},
            {"kind": "roce", "gpu": None},
            {"kind": "efa", "name": "rdmap16s27", "gpu": None, "gbps": 100},
        ],
        files=IN_A_BOND
        | {
            f"{port}/counters/symbol_error": "N/A (no PMA)",
            f"{port}/counters/link_downed": "3",
            "sys/class/infiniband/rxe0/ports/1/state": "4: ACTIVE",
            "etc/nccl.conf": "# NCCL_X=1\r\nNCCL_IB_TC=96\r\nNCCL_IB_SL=1\r\nOTHER=1",
            "proc/self/mounts": "shm /dev/shm tmpfs rw,nosuid,size=65536k 0 0",
        },
        environment={"NCCL_IB_SL": "2"},
    )
    network, ports = run.record["host"]["network"], ports_of(run)
    assert [(it["kind"], it["state"], it.get("rate_gbps")) for it in ports.values()] == [
        ("infiniband", "active", 2.5),
        ("roce", "down", None),
        ("efa", "active", 100),
    ]
    assert network["management_nics"] == ["mlx5_2"]
    assert ports["mlx5_1"]["gpu_distances"] == {"0000:18:00.0": "NODE", "0000:19:00.0": "PIX"}
    assert ports["rdmap16s27"]["model"] == "1d0f:efa1"
    errors = ports["mlx5_0"]["errors_after"]
    assert errors["link_downed"] == 3 and "symbol_error" not in errors
    assert network["nccl_settings"] == {"NCCL_IB_SL": "2", "NCCL_IB_TC": "96"}
    assert (network["gpudirect"], network["shm_bytes"]) == ("dma-buf", 64 << 20)


def test_the_only_working_nic_is_no_management_nic(verify):
    run = verify(BRIEF, nics=[{"kind": "roce"}], files={"proc/net/route": ROUTES.split("\nb")[0]})
    assert list(ports_of(run)) == ["mlx5_0"]


@pytest.mark.parametrize("may_use_card, listed", [(True, []), (False, ["mlx5_1"])])
def test_a_virtual_function_counts_only_in_place_of_its_card(verify, may_use_card, listed):
    files = nics.link(f"{folder_of(1)}/physfn", folder_of(0))
    run = verify(BRIEF, nics=[{"permitted": may_use_card}, {"gpu": 0}], files=files)
    assert list(ports_of(run)) == ["mlx5_0", *listed]


def test_the_bridge_to_the_nvswitches_is_left_out(verify):
    files = {f"{folder_of(0)}/vpd": "V1 SMDL=SW_MNG", f"{folder_of(0)[:-1]}3/class": "0x020700"}
    network = verify(BRIEF, nics=[{}], files=files).record["host"]["network"]
    assert (network["ports"], network["management_nics"]) == ([], ["mlx5_0"])


LOW_MEMLOCK = {"proc/self/limits": "Max locked memory         8388608       8388608       bytes"}
SMALL_SHM = {"proc/self/mounts": "shm /dev/shm tmpfs rw,nosuid,size=65536k 0 0"}


def test_doctor_warns_and_a_strict_gate_still_passes(doctor, verify):
    changes = {"nics": [{"pcie": [5, 8]}], "gpudirect": None, "files": LOW_MEMLOCK | SMALL_SHM}
    run = doctor("--json", **changes)
    for name, severity, words in [
        ("nic-pcie-degraded", "warning", "252 of the port's 400"),
        ("gpudirect-missing", "warning", "modprobe nvidia_peermem"),
        ("memlock-low", "warning", "8 MiB"),
        ("shm-small", "info", "64 MiB"),
    ]:
        assert run.finding(name)["severity"] == severity and words in str(run.finding(name))
    assert verify(BRIEF, "--strict", **changes).code == 0


def test_ports_that_no_job_here_can_use_are_only_information(doctor):
    ports = [{"permitted": False}, {"state": "init", "gpu": 0}]
    run = doctor("--json", nics=ports, gpudirect=None, files=LOW_MEMLOCK)
    assert run.code == 0 and {it["severity"] for it in run.record["findings"]} == {"info"}
    assert {"nic-port-inactive", "nic-inaccessible"} <= set(run.findings)


def test_doctor_shows_which_port_serves_which_gpu(doctor):
    """A link that is below its best and still carries the port, and IPC_LOCK, are no findings."""
    text = doctor(
        nics=[{"pcie": [4, 16], "gbps": 200}, {"gpu": None, "state": "down"}],
        gpudirect="peermem",
        files=LOW_MEMLOCK | {"proc/self/status": "CapEff:\t00004000"},
    ).stdout
    assert "1 of the GPUs' 1 port active, at 200 Gb/s" in text and "warning" not in text
    rows = [" ".join(line.split()) for line in text.splitlines() if "mlx5_" in line]
    assert rows == [
        "mlx5_0 infiniband active 200 Gb/s PCIe 4 x16 28.39.1002 GPU 0 (PIX)",
        "mlx5_1 infiniband down (Polling) PCIe 5 x16 28.39.1002",
    ]


def test_redact_removes_guids_and_addresses(verify):
    settings = {"NCCL_COMM_ID": "head.lab:29500", "NCCL_IB_ADDR_RANGE": "10.7.0.0/16"}
    run = verify(BRIEF, "--redact", nics=[{}], environment=settings | {"NCCL_IB_HCA": "mlx5_0:1"})
    assert [it for it in ("a088:c203", "head.lab", "10.7.0") if it in run.stdout] == []
    assert run.record["host"]["network"]["nccl_settings"]["NCCL_IB_HCA"] == "mlx5_0:1"


SPEC = """[node]
nccl = "2.28.*"
rdma_ports = 2
rdma_gbps = 400
nic_firmware = "28.39.*"
gpudirect = "*"
"""


def test_fleet_and_a_spec_name_the_odd_nodes_from_verify_alone(cluster, gpuproof, tmp_path):
    changes = {
        1: {"nics": [{}, {"state": "down"}]},
        2: {"nics": [{"gbps": 200}, {"firmware": "28.40.1000"}], "gpudirect": None},
        3: {"libraries": {"nccl": {"version": "2.21.5"}}},
    }
    nodes = cluster(nodes=4, changes=changes)
    assert nodes.run("verify", BRIEF, "--strict").code == 0

    run = gpuproof("fleet", nodes.out, "--json")
    fleet = json.loads(run.stdout)
    assert run.code == 1
    assert [it["verdict"] for it in fleet["machines"]] == ["pass", "fail", "pass", "pass"]
    assert [(it["id"], it["hosts"]) for it in fleet["findings"]] == [
        ("nic-port-down", ["node1"]),
        ("nic-slower-than-peers", ["node2"]),
    ]
    assert "mlx5_1 of node1" in fleet["findings"][0]["summary"]
    drift = {it["name"] for it in fleet["drift"]}
    assert drift == {"NCCL", "NIC firmware, MT_0000000838", "GPUDirect RDMA"}

    (spec := tmp_path / "spec.toml").write_text(SPEC)
    fleet = json.loads(gpuproof("fleet", nodes.out, "--json", "--spec", spec).stdout)
    unmet = [
        {it["key"]: it["observations"][0]["observed"] for it in lines if not it["met"]}
        for lines in (machine["acceptance"]["lines"] for machine in fleet["machines"])
    ]
    assert unmet == [
        {},
        {"node.rdma_ports": "1 active, and not mlx5_1"},
        {
            "node.rdma_gbps": "200 on mlx5_0",
            "node.nic_firmware": "28.40.1000",
            "node.gpudirect": "none",
        },
        {"node.nccl": "2.21.5"},
    ]

    gpuproof("fleet", nodes.out, "--write-spec", draft := tmp_path / "draft.toml")
    assert "rdma_ports = 2\nrdma_gbps = 200\n" in draft.read_text()

    # Once the cable is back, any later record clears it.
    state = nodes.machines[1].folder / "host/sys/class/infiniband/mlx5_1/ports/1/state"
    state.write_text("4: ACTIVE\n")
    again = nodes.machines[1].command(["verify", BRIEF, f"--out={nodes.out}/z.json"])
    assert run_command(again, env=nodes.machines[1].environment()).code == 0
    assert gpuproof("fleet", nodes.out).code == 0


def test_a_machine_with_no_nic_meets_no_line_about_them(verify, tmp_path):
    (spec := tmp_path / "spec.toml").write_text(SPEC)
    run = verify(BRIEF, "--spec", spec)
    met = [line["key"] for line in run.record["acceptance"]["lines"] if line["met"]]
    assert (run.code, met) == (1, ["node.nccl"])
