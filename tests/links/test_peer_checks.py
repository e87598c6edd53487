"""`verify` between GPUs."""

import itertools

import pytest

from running import fault, links_of

FOUR = [{"count": 4}]


@pytest.mark.sanitized
def test_every_ordered_pair_is_checked(verify):
    run = verify(
        "--only=peer", gpus=[{"count": 2, "readings": {"nvlinks": 12}}, {"peer_access": False}]
    )
    links = links_of(run)
    assert list(links) == list(itertools.permutations(range(3), 2))
    assert (links[0, 1]["topology"], links[0, 1]["peer_access"]) == ("NV12", True)
    assert (links[2, 0]["topology"], links[2, 0]["peer_access"]) == ("PIX", False)
    assert [check["status"] for check in links[2, 0]["checks"]] == ["pass", "skip"]
    assert (run.code, run.unpassed(), run.unpassed(gpu=2)) == (
        0,
        {},
        {"peer.kernel": "not-applicable"},
    )


def test_more_gpus_than_one_may_have_as_peers(verify):
    run = verify("--only=peer.kernel", gpus=[{"count": 10}])
    assert (run.code, len(run.record["links"])) == (0, 90)


def test_the_summary_says_what_lies_beyond(simulate):
    assert simulate("--only=peer", gpus=FOUR).last_line.endswith(
        "Links between machines were not tested; see `gpuproof network`."
    )


def test_one_gpu_has_no_links(verify):
    run = verify("--only=peer,kernel.native")
    assert "links" not in run.record and run.code == 0
    assert verify("--only=peer").code == 3


def test_mig_instances_have_none(verify):
    assert set(verify("--only=peer", scenario="mig").unpassed().values()) == {"not-applicable"}


def test_peer_writes_that_vanish(verify):
    run = verify("--only=peer,copy", scenario="iommu")
    assert (run.code, run.findings) == (1, ["peer-copy-corrupt"])
    assert run.unpassed() == {"peer.copy": "fail", "peer.kernel": "fail"}
    finding = run.finding("peer-copy-corrupt")
    assert "6 of 6 links" in finding["summary"] and "IOMMU off" in finding["fix"]
    assert (
        "GPU 0 to GPU 1: a direct copy, after a right one through the host"
        in finding["evidence"][0]
    )
    assert "never written" in finding["evidence"][0]


def failed_links(run):
    return {
        pair
        for pair, link in links_of(run).items()
        if any(check["status"] == "fail" for check in link["checks"])
    }


@pytest.mark.parametrize("effect", ["flip-bit", "lose-writes"])
def test_one_bad_direction_is_named(verify, effect):
    run = verify("--only=peer", gpus=FOUR, faults=[fault("peer-3", effect, gpu=1)])
    assert (failed_links(run), run.verdicts) == ({(1, 3)}, ["pass", "fail", "pass", "fail"])
    assert run.check("peer.copy", gpu=3)["detail"].startswith("GPU 1 to GPU 3: ")


def test_a_gpu_with_no_good_link_takes_the_blame_alone(verify):
    run = verify("--only=peer", gpus=FOUR, faults=[fault("peer-2", "lose-writes")])
    assert run.verdicts == ["pass", "pass", "fail", "pass"]
    assert "the trouble with GPU 2 is not its own" in run.check("peer.copy")["detail"]


@pytest.mark.parametrize("dead", [0, 2])
@pytest.mark.parametrize("effect", ["hang", "abort", "lose-gpu"])
def test_a_gpu_that_dies_between_gpus_does_not_cost_the_others_pairs(verify, effect, dead):
    run = verify("--only=peer", "--timeout=2", gpus=FOUR, faults=[fault("peer", effect, gpu=dead)])
    passed = {
        pair
        for pair, link in links_of(run).items()
        if all(check["status"] == "pass" for check in link["checks"])
    }
    assert passed == set(itertools.permutations(set(range(4)) - {dead}, 2))
    assert run.verdicts == ["fail" if gpu == dead else "pass" for gpu in range(4)]


def test_a_gpu_that_is_dead_by_itself_is_left_out(verify):
    run = verify("--only=peer", gpus=FOUR, faults=[fault("new-context", "error", gpu=1, code=999)])
    assert (len(run.record["links"]), run.verdicts) == (6, ["pass", "fail", "pass", "pass"])


def test_if_cuda_does_not_start_on_all_together_each_pair_is_kept_apart(verify):
    run = verify("--only=peer", gpus=FOUR, faults=[fault("cuInit-with-4", "error", code=999)])
    assert (run.code, run.findings) == (3, ["cuda-fails-with-all-gpus"])
    assert (len(run.record["links"]), failed_links(run)) == (12, set())


def test_two_dead_gpus_do_not_cost_a_healthy_one_its_links(verify):
    dead = [fault("peer", "abort", gpu=gpu) for gpu in (1, 2)]
    run = verify("--only=peer", gpus=[{"count": 5}], faults=dead)
    assert run.verdicts == ["pass", "fail", "fail", "pass", "pass"]
