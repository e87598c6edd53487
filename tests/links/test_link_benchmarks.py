"""`bench` between GPUs."""

import pytest

from running import fault, links_of

COLLECTIVES = ["nccl.all_reduce", "nccl.all_gather", "nccl.all_to_all"]
NVLINK = [{"count": 4, "readings": {"nvlinks": 18}}]


def figures_of(link):
    return {metric["id"]: metric["value"] for metric in link["metrics"]}


@pytest.mark.sanitized
def test_the_matrices_and_the_bus_bandwidth(bench):
    run = bench("--quick", "--only=peer,nccl", gpus=[{"count": 2}, {"peer_access": False}])
    links = links_of(run)
    direct, staged = figures_of(links[0, 1]), figures_of(links[1, 2])
    assert (run.code, run.unpassed()) == (0, {})
    assert (direct["peer.one_way"], direct["peer.both_ways"]) == pytest.approx((0.2, 0.2), rel=1e-3)
    assert direct["peer.read_latency"] == pytest.approx(1500e3, rel=0.01)
    assert staged["peer.one_way"] == pytest.approx(0.09, rel=1e-3)
    assert "peer.read_latency" not in staged and staged["peer.copy_latency"] > 0
    assert run.metrics()["peer.one_way"]["value"] == pytest.approx(0.09, rel=1e-3)
    # The GPU without peer access is the slowest rank, and nccl-tests' counting gives its link.
    curves = {curve["id"]: curve["points"] for curve in run.devices[0]["curves"]}
    for name, smallest, factor in (
        ("reduce", 8, 4 / 3),
        ("gather", 12, 2 / 3),
        ("to_all", 12, 2 / 3),
    ):
        metric = f"nccl.all_{name}"
        assert run.metrics()[metric]["value"] == pytest.approx(0.09, rel=1e-3)
        latency = run.metrics()[f"{metric}_latency"]["value"]
        assert latency == pytest.approx(smallest * factor / 90, rel=0.01)
        assert (len(curves[metric]), curves[metric][0]["bytes"]) == (7, smallest)


@pytest.mark.parametrize(
    ("name", "injected"),
    [
        ("peer.bandwidth", fault("peer", "flip-bit")),
        ("peer.bandwidth", fault("peer", "lose-writes")),
        ("peer.latency", fault("peer", "lose-writes")),
        ("peer.latency", fault("chase", "do-nothing")),
        ("nccl.all_reduce", fault("all_reduce", "flip-bit", gpu=1)),
        ("nccl.all_reduce", fault("all_reduce", "do-nothing", after=1)),
        ("nccl.all_reduce", fault("peer-0", "lose-writes", gpu=1)),
        ("nccl.all_reduce", fault("ncclCommInitAll", "error", code=2)),
        ("nccl.all_gather", fault("all_gather", "flip-bit", gpu=1, after=1, times=1)),
        ("nccl.all_gather", fault("all_gather", "do-nothing", gpu=0, after=1)),
        ("nccl.all_to_all", fault("peer-0", "lose-writes", gpu=1)),
        ("peer.host_copies", fault("h2d", "flip-bit", gpu=1)),
        ("peer.host_copies", fault("d2h", "do-nothing", gpu=1, after=8)),
    ],
)
def test_a_wrong_answer_leaves_no_result(bench, name, injected):
    run = bench("--quick", "--only", name, gpus=[{"count": 2}], faults=[injected])
    assert (run.code, run.unpassed(), run.metrics()) == (1, {name: "fail"}, {})


def test_one_slow_link(simulate, gpuproof, tmp_path):
    record = tmp_path / "r.json"
    run = simulate(
        "bench", "--rounds=2", "--only=peer.bandwidth", f"--out={record}", scenario="slow-link"
    )
    assert run.code == 1 and run.stdout.count("0.0667 LOW") == 1
    assert "GPU 1 to GPU 3: 0.0667 GB/s, where other links of its kind reach 0.200" in " ".join(
        run.stdout.split()
    )
    page = gpuproof("report", record, "--format=html").stdout
    assert page.count('class="heat"') == 23 and '<td class="bad">0.0667 LOW</td>' in page


@pytest.mark.parametrize(
    ("gpus", "factor", "status"),
    [
        (NVLINK, 1.1, "pass"),
        (NVLINK, 1.3, "warn"),
        ([{"count": 4}], 1.3, "pass"),
        ([{"count": 4}], 3, "warn"),
    ],
)
def test_how_odd_a_link_must_be(bench, gpus, factor, status):
    run = bench(
        "--quick",
        "--only=peer.bandwidth",
        gpus=gpus,
        faults=[fault("peer-3", "slow", gpu=1, factor=factor)],
    )
    assert run.check("peer.bandwidth", gpu=1)["status"] == status


def test_links_are_compared_only_with_their_own_kind(bench):
    far = {"count": 2, "readings": {"pcie_switch": 1}}
    crossings = [
        fault(f"peer-{to}", "slow", gpu=source, factor=4)
        for source in range(4)
        for to in range(4)
        if source // 2 != to // 2
    ]
    run = bench("--quick", "--only=peer.bandwidth", gpus=[{"count": 2}, far], faults=crossings)
    assert (links_of(run)[0, 3]["topology"], run.unpassed()) == ("SYS", {})


def test_an_nccl_hang(bench):
    run = bench("--quick", "--only=peer.latency,nccl", "--timeout=2", scenario="nccl-hangs")
    assert (run.code, run.findings, run.unpassed()) == (
        1,
        ["nccl-failed"],
        {"nccl.all_reduce": "fail", "nccl.all_gather": "blocked", "nccl.all_to_all": "blocked"},
    )
    assert (
        run.check("nccl.all_reduce")["detail"]
        == "no answer within 2 s while in NCCL's all-reduce across 4 GPUs"
    )


@pytest.mark.parametrize(
    ("flags", "outcome"), [([], "library-absent"), (["--require=nccl"], "fail")]
)
def test_without_nccl(bench, flags, outcome):
    run = bench(
        "--quick", "--only=peer.latency,nccl", *flags, gpus=[{"count": 2}], libraries={"nccl": None}
    )
    assert (run.unpassed(), run.findings) == (dict.fromkeys(COLLECTIVES, outcome), [])


def test_an_nccl_without_send_and_receive(bench):
    old = {"nccl": {"version": "2.4.8"}}
    run = bench("--quick", "--only=nccl", "--require=nccl", gpus=[{"count": 2}], libraries=old)
    assert (run.code, run.unpassed()) == (0, {"nccl.all_to_all": "not-applicable"})


@pytest.mark.parametrize("name", ["nccl.all_gather", "nccl.all_to_all"])
def test_wrong_words_say_who_sent_them(bench, name):
    faults = [fault("peer-0", "lose-writes", gpu=1)]
    run = bench("--quick", "--only", name, gpus=[{"count": 2}], faults=faults)
    assert run.check(name)["detail"].endswith("wrong, from rank 1, on the GPU at 0000:18:00.0")
    assert name[5:].replace("_", "-") in run.finding("nccl-failed")["summary"]


def copy_together(bench, parts, ports=(1, 2, 3, 4), **changes):
    """Four GPUs on two NUMA nodes. Each of `parts` is some GPUs, and how many it can keep busy."""
    files = {}
    for gpu, port in enumerate(ports):
        address = f"0000:{0x18 + gpu:02x}:00.0"
        folder = f"sys/devices/pci0000:00/0000:00:0{port}.0/{address}"
        files[f"sys/bus/pci/devices/{address}"] = f"-> ../../../../{folder}"
        facts = {"class": "0x030200", "vendor": "0x10de", "device": "0x2330", "driver": "-> nvidia"}
        files |= {f"{folder}/{k}": v for k, v in (facts | {"numa_node": str(gpu // 2)}).items()}
    faults = [
        fault("uplink", "shared", gpu=gpu, code=code, factor=copies)
        for code, (gpus, copies) in enumerate(parts)
        for gpu in gpus
    ]
    machine = {"gpus": [{"count": 4}], "pci_tree": False, "files": files, "faults": faults}
    run = bench("--quick", "--only=together", **machine | changes)
    assert (run.code, run.verdicts) == (0, ["pass"] * 4)
    return run


def test_gpus_that_share_nothing_copy_as_fast_together(bench):
    run = copy_together(bench, [])
    values = {name: metric["value"] for name, metric in run.metrics(gpu=3).items()}
    rates = {"together.h2d": 0.22, "together.d2h": 0.21}
    assert values == pytest.approx(rates | {f"{name}_share": 100 for name in rates}, rel=1e-3)
    assert run.findings == []


def test_a_shared_pcie_switch_is_named(bench):
    run = copy_together(bench, [((2, 3), 1)], ports=(1, 2, 3, 3))
    shares = [run.metrics(gpu)["together.d2h_share"]["value"] for gpu in range(4)]
    assert (shares, run.findings) == (pytest.approx([100, 100, 50, 50], 1e-3), ["host-link-shared"])
    assert run.finding("host-link-shared")["evidence"][0] == (
        "the PCIe switch on root port 0000:00:03.0, GPUs 2-3: 0.220 GB/s from the host at "
        "once, of 0.440 one by one"
    )


@pytest.mark.parametrize(
    ("parts", "ports", "finding", "cause"),
    [
        ([((0, 1), 0.8)], (1, 2, 3, 4), "numa-node-starved", "NUMA node 0, GPUs 0-1"),
        ([((0, 1), 1), ((2, 3), 1)], (1, 2, 3, 4), "host-link-shared", "the memory or the proc"),
        ([((1, 2), 1.5)], (), "host-link-shared", "a part that the host does not show, GPUs 1-2"),
    ],
)
def test_what_else_slows_copies_together(bench, parts, ports, finding, cause):
    run = copy_together(bench, parts, ports)
    assert run.findings == [finding] and run.finding(finding)["evidence"][0].startswith(cause)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (
            "Error while creating shared memory segment /dev/shm/nccl-a1 (size 9637888)",
            "host-limit",
        ),
        ("Cuda failure 'out of memory'", "busy"),
        ("Failed to CUDA calloc 536870912 bytes", "busy"),
        ("Failed to CUDA malloc 6291456 bytes", "busy"),
        ("Failed to CUDA host alloc 4096 bytes", "host-limit"),
        ("Failed to malloc 1048576 bytes", "host-limit"),
        ("Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", "host-limit"),
        (
            "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'",
            "library-unsupported",
        ),
    ],
)
def test_what_stops_nccl_without_being_the_gpus_fault(bench, words, reason):
    faults = [
        fault("ncclCommInitAll", "error", code=1),
        fault("ncclGetLastError", "say", reading=words),
    ]
    run = bench("--quick", "--only=nccl.all_reduce", gpus=[{"count": 2}], faults=faults)
    assert (run.code, run.unpassed()) == (3, {"nccl.all_reduce": reason})
