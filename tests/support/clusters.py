"""A run on all the nodes of a simulated cluster."""

import functools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cluster import Cluster
from running import Run, valid_record


@dataclass
class ClusterRun:
    runs: dict  # by rank
    paths: list  # of the records that it added

    @property
    def code(self):
        return max(run.code for run in self.runs.values())

    @property
    def speaker(self):
        """The run of the lowest rank that printed anything."""
        spoke = [run for run in self.runs.values() if run.stdout]
        assert spoke, [run.stderr for run in self.runs.values()]
        return spoke[0]

    @functools.cached_property
    def records(self):
        """By host."""
        records = [valid_record(path.read_text()) for path in self.paths]
        return {record["host"]["name"]: record for record in records}


class SimulatedCluster(Cluster):
    def run(self, *arguments):
        earlier = set(self.out.glob("*.json"))
        tasks = self.start(
            list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        try:
            with ThreadPoolExecutor(len(tasks)) as pool:
                said = list(pool.map(lambda task: task.communicate(timeout=200), tasks.values()))
        finally:
            for task in tasks.values():
                task.kill()
        for _, stderr in said:
            assert "Sanitizer" not in stderr and "runtime error" not in stderr, stderr
        runs = {
            rank: Run(task.returncode, *text, self.machines[rank])
            for (rank, task), text in zip(tasks.items(), said, strict=True)
        }
        return ClusterRun(runs, sorted(set(self.out.glob("*.json")) - earlier))
