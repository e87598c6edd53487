"""The load on the links between GPUs, and who answers for its trouble."""

import shlex

from running import fault, links_of

ONLY = "--only=compute.fp64,peer"
SMALL = {
    "sm_count": 1,
    "sm_clock_khz": 1,
    "l2_bytes": 8192,
    "speed": {"peer": 0.0005, "peer_staged": 0.0005},
}


def test_every_ordered_pair_carries_checked_copies(stress):
    run = stress(ONLY, gpus=[SMALL, SMALL, SMALL | {"peer_access": False}])
    assert (run.code, run.findings, len(links_of(run))) == (0, [], 6)
    assert links_of(run)[0, 1]["checks"][0]["detail"].endswith("iB arrived unchanged")
    assert links_of(run)[2, 0]["checks"][0]["detail"].endswith("through the host")
    assert run.devices[0]["timeline"][-1]["seconds"] > 9  # the links take nothing from the heat


def test_a_gpu_whose_links_corrupt_fails_alone_and_is_replayed(stress):
    machine = {
        "gpus": [SMALL | {"count": 3}],
        "faults": [fault("peer", "flip-bit", gpu=1, after=1)],
    }
    run = stress(ONLY, **machine)
    assert (run.verdicts, run.findings) == (["pass", "fail", "pass"], ["peer-copy-corrupt"])
    check = links_of(run)[1, 0]["checks"][0]
    assert check["replay"]["wrong_reruns"] == 5
    assert run.check("peer.sustained", gpu=1)["replay"] == check["replay"]

    machine["faults"][0]["after"] = 0
    again = stress(*shlex.split(check["replay"]["command"])[2:], **machine)
    assert links_of(again)[1, 0]["checks"][0]["detail"] == check["detail"]


def test_copies_that_never_arrive(stress):
    run = stress(
        "--only=peer", gpus=[SMALL] * 2, faults=[fault("peer", "lose-writes", after=4, times=1)]
    )
    assert (run.code, run.findings) == (1, ["peer-copy-corrupt"])


def test_a_partner_that_is_wrong_by_itself(stress):
    blind = fault("match_pattern", "do-nothing", gpu=1)
    run = stress("--only=peer", gpus=[SMALL] * 2, faults=[blind])
    assert (run.verdicts, run.findings) == (["unproven", "fail"], ["wrong-answers"])


def test_a_partner_that_is_only_slow_still_has_its_links_loaded(stress):
    run = stress("--only=compute.fp32,peer", gpus=[SMALL, SMALL | {"clock_share": 0.3}])
    assert run.verdicts == ["pass", "fail"]
    assert run.unpassed(gpu=1) == {"speed.sustained": "fail"}
