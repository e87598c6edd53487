"""Who answers for trouble between GPUs."""

import pytest

from running import fault

FOUR = [{"count": 4}]
SWITCHED = [{"count": 3, "readings": {"nvlinks": 18}}]


def only_one_fails(bad, count=4):
    return ["fail" if gpu == bad else "pass" for gpu in range(count)]


@pytest.mark.parametrize("only", ["peer", "peer,speed.dram"])
def test_a_partner_that_is_wrong_by_itself(verify, only):
    run = verify(f"--only={only}", scenario="bad-partner")
    assert (run.verdicts, run.findings) == (["pass", "fail"], ["wrong-answers"])
    assert run.finding("wrong-answers")["devices"] == [run.devices[1]["uuid"]]
    assert run.check("speed.dram", gpu=1)["status"] == "fail"


def test_a_gpu_that_is_lost_after_some_good_links(verify):
    run = verify("--only=peer,speed.dram", scenario="lost-during-links", gpus=FOUR)
    assert run.verdicts == only_one_fails(1)
    assert "cuda-fails-with-all-gpus" not in run.findings


def test_bad_links_that_meet_in_one_gpu(verify):
    faults = [fault(f"peer-{to}", "flip-bit", gpu=3) for to in (1, 2)]
    assert verify("--only=peer", gpus=FOUR, faults=faults).verdicts == only_one_fails(3)


@pytest.mark.parametrize(("count", "bad"), [(3, 1), (4, 0), (4, 3)])
def test_a_gpu_that_spoils_a_collective(bench, count, bad):
    faults = [fault("all_reduce", "flip-bit", gpu=bad)]
    run = bench("--quick", "--only=nccl", gpus=[{"count": count}], faults=faults)
    assert run.verdicts == only_one_fails(bad, count)
    for name in ("nccl.all_reduce", "nccl.all_to_all"):
        assert run.metrics(gpu=2)[name]["workload"].endswith(f"on {count - 1} GPUs")


def test_a_gpu_that_has_failed_is_left_out_of_a_collective(bench):
    faults = [fault("fp32", "flip-bit", gpu=0, sm=4), fault("all_reduce", "hang", gpu=0)]
    run = bench("--quick", "--only=fp32.fma,nccl.all_reduce", gpus=[{"count": 3}], faults=faults)
    assert run.verdicts == only_one_fails(0, 3)
    assert run.unpassed() == {"fp32.fma": "fail", "nccl.all_reduce": "not-applicable"}


def test_a_collective_that_fails_once_does_not_pass(bench):
    faults = [fault("ncclGroupEnd", "error", code=1, times=1)]
    assert bench("--quick", "--only=nccl", gpus=[{"count": 3}], faults=faults).code == 1


@pytest.mark.parametrize(
    ("command", "count"),
    [(["verify", "--only=peer"], 2), (["verify", "--only=peer.copy"], 3), (["doctor"], 2)],
)
def test_cuda_that_starts_only_on_some_gpus_at_a_time(simulate, command, count):
    run = simulate(
        *command,
        "--json",
        gpus=[{"count": count}],
        faults=[fault(f"cuInit-with-{count}", "error", code=2)],
        files={"proc/sys/kernel/osrelease": "5.15.90.1-microsoft-standard-WSL2"},
    )
    assert run.code == 3 and "fail" not in run.verdicts
    assert "wsl --update" in run.finding("cuda-fails-with-all-gpus")["fix"]


@pytest.mark.sanitized
def test_multicast_is_checked_where_the_gpus_offer_it(verify):
    run = verify("--only=peer.multicast", gpus=SWITCHED)
    assert (run.code, run.check("peer.multicast")["status"]) == (0, "pass")
    elsewhere = verify("--only=peer.multicast", gpus=[{"count": 2}])
    assert elsewhere.check("peer.multicast")["skip_reason"] == "not-applicable"


@pytest.mark.parametrize(("code", "outcome"), [(1, "fail"), (2, "busy"), (801, "not-applicable")])
def test_what_a_refused_binding_means(verify, code, outcome):
    faults = [fault("cuMulticastBindMem", "error", code=code)]
    check = verify("--only=peer.multicast", gpus=SWITCHED, faults=faults).check("peer.multicast")
    assert check.get("skip_reason", check["status"]) == outcome


@pytest.mark.parametrize(
    "command", [["verify", "--only=peer"], ["bench", "--quick", "--only=nccl"]]
)
def test_broken_multicast_has_its_own_finding(simulate, command):
    run = simulate(*command, "--json", scenario="multicast-broken", gpus=SWITCHED)
    assert (run.code, run.findings) == (1, ["nvlink-multicast-failed"])
    fix = run.finding("nvlink-multicast-failed")["fix"]
    assert "nvidia-smi -r" in fix and "ACS" not in fix


def test_a_narrow_link_in_a_virtual_machine_is_information(verify):
    run = verify("--only=speed.link", "--strict", scenario="cloud-narrow-link")
    finding = run.finding("pcie-degraded")
    assert (run.code, finding["severity"]) == (0, "info")
    assert "Reseat" not in finding["fix"]
