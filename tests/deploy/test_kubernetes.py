import json
import re
import subprocess

import kubernetes_validate
import pytest
import yaml

from running import ROOT

FOLDER = ROOT / "deploy/kubernetes"
MANIFESTS = pytest.mark.parametrize(
    "name", ["job.yaml", "fleet.yaml", "init-container.yaml", "network.yaml"]
)


def load(name):
    return yaml.safe_load((FOLDER / name).read_text())


@MANIFESTS
def test_a_manifest_fits_the_schema_and_a_misspelt_one_does_not(name):
    manifest = load(name)
    kubernetes_validate.validate(manifest, "1.37", strict=True)
    manifest["spec"]["restartPolicies"] = "Never"
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, "1.37", strict=True)


@MANIFESTS
def test_a_manifest_uses_flags_that_its_command_has(gpuproof, name):
    spec = load(name)["spec"]
    pod = spec["template"]["spec"] if "template" in spec else spec
    command, *words = pod.get("initContainers", pod["containers"])[0]["args"]
    usage = gpuproof(command, "--help")
    assert usage.code == 0
    assert {word for word in words if word[0] == "-"} <= set(re.findall(r"--[\w-]+", usage.stdout))


def test_the_network_jobs_pods_find_each_other_by_its_arguments(cluster):
    job = load("network.yaml")["spec"]
    (container,) = job["template"]["spec"]["containers"]
    assert job["completionMode"] == "Indexed" and job["parallelism"] == job["completions"]
    nodes = cluster(nodes=job["completions"], gpus=[{}], nics=[{}])
    words = [it.replace("/records/$(JOB)", str(nodes.out)) for it in container["args"]]
    pods = [
        subprocess.Popen(
            machine.command([*words, "--json", "--deadline=100"]),
            env=machine.environment() | {"JOB_COMPLETION_INDEX": str(index)},
            stdout=subprocess.PIPE,
        )
        for index, machine in enumerate(nodes.machines)
    ]
    result = json.loads(b"".join(pod.communicate()[0] for pod in pods))
    assert [node["verdict"] for node in result["nodes"]] == ["pass"] * len(pods)
    assert (nodes.out / "network.html").exists()
