"""Prints the first GPU's results from scripts/hardware-check against the targets.

docs/hardware.md lists them. A target whose result is absent is shown as not measured.
"""

import csv
import json
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Peers = dict[str, dict[str, float]]
Rows = Iterator[str]

# The least that ours should be, as a multiple of a peer's result.
PEER_TARGETS = {
    "dram.copy": 1.0,
    "dram.triad": 1.0,
    "h2d.pinned": 0.99,
    "d2h.pinned": 0.99,
    "cublas.bf16": 0.99,
    "cublas.*_sustained": 0.99,
    "cudnn.fp16_*": 0.98,
    "cudnn.fp32_*": 0.95,
}
SPREAD_TARGETS = {
    "cublas.*": 0.5,
    "mma.* wgmma.*": 1.5,
    "dram.* l2.read shared.* fp* int32.* special.*": 0.5,
}
OF_THE_HOST = (
    "h2d.* d2h.* duplex.* launch.* graph.* event.* alloc.* context.* module.* peer.* nccl.*"
)


def read(path: Path) -> Json:
    """A run that was cut short may have left nothing, or a part."""
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError):
        return {}


def read_peers(path: Path) -> Peers:
    peers: Peers = {}
    for line in csv.DictReader(path.read_text().splitlines() if path.exists() else []):
        peers.setdefault(line["peer"], {})[line["metric"]] = float(line["value"])
    return peers


def matches(name: str, patterns: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns.split())


def metrics_of(record: Json, patterns: str = "*") -> dict[str, Json]:
    metrics = (it for device in record.get("devices", [])[:1] for it in device["metrics"])
    return {it["id"]: it for it in metrics if matches(it["id"], patterns)}


def row(
    name: str, what: str, figure: float | None, low: float = 0, high: float | None = None
) -> str:
    is_met = figure is not None and low <= figure and (high is None or figure <= high)
    outcome = "not measured" if figure is None else "met" if is_met else "MISSED"
    shown = "-" if figure is None else f"{figure:.3f}"
    target = f">={low:g}" if high is None else f"<={high:g}"
    return f"{name:<32}{what:<36}{shown:>9}{target:>9}  {outcome}"


def key_rows(record: Json, command: str, patterns: str, key: str, low: float) -> Rows:
    for name, metric in (metrics_of(record, patterns) or {patterns: {}}).items():
        yield row(f"{command} {name}", key.replace("_", " "), metric.get(key), low)


def peer_rows(record: Json, command: str, patterns: str, peers: Peers) -> Rows:
    if copy := metrics_of(record).get("dram.driver_copy"):
        speed = float(copy["value"])
        peers = peers | {"the driver": {"dram.copy": speed, "dram.triad": speed}}
    for pattern in patterns.split():
        low = PEER_TARGETS[pattern]
        rows = [
            row(
                f"{command} {name}", f"times {peer}'s {its[name]:.4g}", it["value"] / its[name], low
            )
            for name, it in metrics_of(record, pattern).items()
            for peer, its in peers.items()
            if name in its
        ]
        yield from rows or [row(f"{command} {pattern}", "times a peer's", None, low)]


def worst_row(figures: dict[str, float], patterns: str, what: str, high: float) -> str:
    name = max(figures, key=figures.__getitem__, default=patterns.split()[0])
    return row(f"bench {name}", what, figures.get(name), high=high)


def bench_rows(bench: Json, comparison: Json, peers: Peers) -> Rows:
    for patterns, high in SPREAD_TARGETS.items():
        spreads = {
            name: 100 * (max(it["rounds"]) - min(it["rounds"])) / it["value"]
            for name, it in metrics_of(bench, patterns).items()
            if len(it["rounds"]) > 1
        }
        yield worst_row(spreads, patterns, "widest spread of its kind, in %", high)
    changes = [
        it for model in comparison.get("models", [])[:1] for it in model["gpus"][0]["metrics"]
    ]
    own = [it["status"] for it in changes if not matches(it["id"], OF_THE_HOST)]
    count = own.count("inconclusive") if own else None
    yield row("bench twice", "inconclusive on the GPU itself", count, high=0)
    at_clock = "share_at_measured_clock"
    shares = {name: it[at_clock] for name, it in metrics_of(bench).items() if at_clock in it}
    yield worst_row(shares, "*", "highest share at measured clock", 1.005)
    for patterns in ("fp32.fma", "fp64.fma", "wgmma.*"):
        yield from key_rows(bench, "bench", patterns, at_clock, 0.98)
    yield from peer_rows(bench, "bench", " ".join(PEER_TARGETS), peers)
    yield from key_rows(bench, "bench", "dram.write", "share_of_peak", 0.975)
    yield from key_rows(bench, "bench", "dram.read", "share_of_peak", 0.96)
    is_whole = bool(metrics_of(bench, "cublas.*_sustained")) and not bench["request"]["only"]
    seconds = bench["seconds"] if is_whole else None
    yield row("bench", "seconds, with the sustained figure", seconds, high=80)


def verify_rows(verify: Json, at_once: list[Json], busy: Json, peers: Peers) -> Rows:
    yield row("verify", "seconds", verify.get("seconds"), high=10)
    yield from peer_rows(verify, "verify", "dram.copy h2d.pinned d2h.pinned", peers)
    yield from key_rows(verify, "verify", "fp32.fma", "share_at_measured_clock", 0.98)
    passes = sum(it.get("verdict") == "pass" for it in at_once) if at_once else None
    yield row("verify, four at once", "runs that passed", passes, 4)
    for name in ("fp32.fma", "dram.copy"):
        idle, shared = metrics_of(verify).get(name), metrics_of(busy).get(name, {})
        ratio = shared["value"] / idle["value"] if idle and shared.get("shared") else None
        yield row(f"verify, busy {name}", "times its idle speed", ratio, 0.85)


def other_library_rows(warm: Json, bench: Json) -> Rows:
    """Their checks are advisory, so no exit code tells of them."""
    names = ("cufft", "curand", "cusparse", "cusolver", "nvrtc")

    def passes(record: Json) -> int | None:
        checks = [it for device in record.get("devices", [])[:1] for it in device["checks"]]
        theirs = [it["status"] for it in checks if it["id"].split(".")[0] in names]
        return theirs.count("pass") if set(theirs) - {"skip"} else None

    yield row("verify, other libraries", "that passed", passes(warm), len(names))
    yield row("bench, other libraries", "that passed", passes(bench), len(names))
    seconds = warm["seconds"] if passes(warm) == len(names) else None
    yield row("verify, warm", "seconds, with every library", seconds, high=4)


def stress_rows(stress: Json, driver_only: Json, bench: Json) -> Rows:
    has_cublas = "cublas" in driver_only.get("stack", {}).get("libraries", {})
    bare = {} if has_cublas else driver_only
    yield from key_rows(bare, "no cuBLAS:", "sustained.mean_power", "share_of_peak", 0.9)
    yield from key_rows(stress, "stress", "sustained.power", "share_of_peak", 0.95)
    yield from key_rows(stress, "stress", "sustained.fp32", "share_of_peak", 0.8)
    ours, copy = metrics_of(stress), metrics_of(bench).get("dram.copy")
    dram = ours.get("sustained.dram")
    ratio = dram["value"] / copy["value"] if dram and copy else None
    yield row("stress sustained.dram", "times dram.copy", ratio, 0.8)
    checking = ours.get("sustained.checking", {}).get("value")
    yield row("stress sustained.checking", "in %", checking, high=5)


def experimental_rows(scratch: Path) -> Rows:
    for command in ("verify", "bench"):
        devices = read(scratch / f"experimental-{command}.json").get("devices", [])
        ran = [
            it["status"]
            for device in devices
            for it in device["checks"]
            if it.get("advisory") and it["status"] != "skip"
        ]
        wrong = sum(status in ("fail", "error") for status in ran) if ran else None
        yield row(f"{command} --experimental", "advisory steps that failed", wrong, high=0)


def main(folder: Path, scratch: Path) -> None:
    verify, bench, stress, driver_only = records = [
        read(folder / f"{name}.json") for name in ("verify", "bench", "stress", "stress-no-cublas")
    ]
    peers = read_peers(folder / "peers.csv")
    at_once = [read(path) for path in scratch.glob("at-once-*.json")]
    print(f"{'':<68}{'ours':>9}{'target':>9}")
    for rows in (
        bench_rows(bench, read(scratch / "compare.json"), peers),
        verify_rows(verify, at_once, read(folder / "verify-busy.json"), peers),
        other_library_rows(read(scratch / "verify-warm.json"), bench),
        stress_rows(stress, driver_only, bench),
        experimental_rows(scratch),
    ):
        print("\n".join(rows))
    if any(record.get("simulated") for record in records):
        print("SIMULATED: none of these figures is a measurement")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[-1]))
