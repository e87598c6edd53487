import itertools
import os
from pathlib import Path

import pytest

import simulator
from clusters import SimulatedCluster
from defaults import CLUSTER
from running import Run, run_command, slowed


def pytest_addoption(parser):
    parser.addoption("--build", default="build/release", help="the build folder under test")


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("--build")).resolve()


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_stack_use_after_return=0")
    for name in list(os.environ):
        if name.startswith(("CUDA_", "NO_COLOR", "KUBERNETES_", "VIRTUAL_ENV", "CONDA_")):
            monkeypatch.delenv(name)


@pytest.fixture
def gpuproof(build):
    """Runs the executable on this machine as it is."""
    return lambda *arguments, **options: run_command([build / "gpuproof", *arguments], **options)


@pytest.fixture
def machine(build, tmp_path):
    """Makes a simulated machine from a scenario's name, changes to it, or both."""
    numbers = itertools.count()

    def make(name="healthy", **changes):
        scenario = simulator.load_scenario(name) | changes
        return simulator.Machine(scenario, build, tmp_path / f"machine-{next(numbers)}")

    return make


@pytest.fixture
def cluster(build, tmp_path):
    """Makes a simulated cluster: cluster(nodes=3, changes={1: {"nics": [...]}}, absent=[2]).

    Any other keyword changes the scenario of every node.
    """
    numbers = itertools.count()

    def make(name="cluster-8", **changes):
        scenario = simulator.load_scenario(name)
        scenario["cluster"] |= {key: changes.pop(key) for key in CLUSTER if key in changes}
        return SimulatedCluster(scenario | changes, build, tmp_path / f"cluster-{next(numbers)}")

    return make


@pytest.fixture
def simulate(machine):
    """Runs a command on a simulated machine: simulate("verify", "--json", gpus=[...])."""

    def run(*arguments, scenario="healthy", **changes) -> Run:
        made = machine(scenario, **changes)
        result = run_command(made.command(list(map(str, arguments))), env=made.environment())
        result.machine = made
        return result

    return run


@pytest.fixture
def bench(simulate):
    return lambda *arguments, **changes: simulate("bench", "--json", *arguments, **changes)


@pytest.fixture
def stress(simulate):
    """Ten seconds by the clocks of GPUs so slow that they take the host a fraction of one."""

    def run(*arguments, scenario="healthy", **changes):
        gpus = (simulator.load_scenario(scenario) | changes).get("gpus", [{}])
        changes["gpus"] = [slowed(gpu) for gpu in gpus]
        flags = ["--duration=10", "--memory=1M", *arguments]
        return simulate("stress", "--json", *flags, scenario=scenario, **changes)

    return run


@pytest.fixture
def fast_calendar(build):
    """The environment for a `stress` of over 20 s, which also goes by the host's calendar."""
    return {"LD_PRELOAD": str(build / "sim/fast_calendar.so")}


@pytest.fixture
def verify(simulate):
    return lambda *arguments, **changes: simulate("verify", "--json", *arguments, **changes)
