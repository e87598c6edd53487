"""cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC: each is proved, and is no gate unless required."""

import json
import shutil

import pytest

from binaries import library
from defaults import MIB, OTHER_LIBRARIES
from running import fault, run_command
from synthetic_records import make_record, save

FIVE = ",".join(OTHER_LIBRARIES)
CHECKS = ["cufft.transform", "curand.generate", "cusparse.spmv", "cusolver.lu", "nvrtc.compile"]
ONLY = ("--only", f"memory.alloc,{FIVE}")
ABSENT = dict.fromkeys(OTHER_LIBRARIES)
WRONG = [
    fault("fft_forward", "nan"),
    fault("philox", "flip-bit"),
    fault("spmv", "offset", factor=0.01),
    fault("getrs", "nan"),
    fault("nvrtc", "flip-bit"),
]


def toolkit(cuda, cublas=None):
    return {"cublas": {"version": cublas or f"{cuda}.0", "cuda": cuda}}


def on(made, *arguments):
    return run_command(made.command(list(map(str, arguments))), env=made.environment())


@pytest.mark.sanitized
def test_each_is_proved_recorded_and_hashed(verify):
    run = verify(*ONLY, "--require", FIVE, "--strict")
    assert (run.code, run.unpassed(), run.findings) == (0, {}, [])
    libraries = run.record["stack"]["libraries"]
    versions = [libraries[name]["version"] for name in OTHER_LIBRARIES]
    assert versions == ["12.0.0", "10.4.0", "12.6.3", "12.0.4", "13.0"]
    assert run.check("nvrtc.compile")["detail"] == "compiled and ran sm_90 machine code"
    assert [it["repeats"] for it in run.devices[0]["hashes"]] == [True] * 5


def test_their_absence_is_one_line_and_no_gate(simulate):
    run = simulate("verify", *ONLY, "--strict", libraries=ABSENT)
    lines = [line for line in run.stdout.lower().splitlines() if "cufft" in line or "nvrtc" in line]
    assert (run.code, len(lines)) == (0, 1)
    assert "cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC" in run.stdout


def test_only_the_required_one_is_missed(verify):
    run = verify(*ONLY, "--require", "cuSOLVER", libraries=ABSENT)
    absent = dict.fromkeys(CHECKS, "library-absent")
    assert (run.code, run.unpassed()) == (1, absent | {"cusolver.lu": "fail"})


def test_wrong_answers_are_shown_and_fail_no_gate(simulate, gpuproof, tmp_path):
    good, bad = tmp_path / "good.json", tmp_path / "bad.json"
    assert simulate("verify", *ONLY, "--out", good).code == 0
    run = simulate("verify", *ONLY, "--strict", "--out", bad, faults=WRONG)
    assert run.code == 0
    assert run.stdout.count("fail (advisory)") == 10
    assert "left out of the verdict: cufft.transform, curand.generate," in run.last_line
    junit = gpuproof("report", bad, "--format=junit").stdout
    assert "cufft.transform" in junit and "<failure" not in junit
    assert json.loads(bad.read_text())["findings"] == []
    assert gpuproof("fleet", bad).code == 0
    for command in ("compare", "history"):
        assert gpuproof(command, good, bad).code == gpuproof(command, good, good).code
    assert "began to fail, which is advisory" in gpuproof("compare", good, bad).last_line


@pytest.mark.parametrize(("advisory", "code"), [(True, 0), (False, 1)])
def test_a_slow_one_fails_only_where_it_was_required(gpuproof, tmp_path, advisory, code):
    def saved(day, slow_gpus):
        record = make_record(gpus=4, seed=day, started_at=f"2026-01-{day:02}T12:00:00Z")
        for gpu, device in enumerate(record["devices"]):
            rounds = [(900 if gpu in slow_gpus else 3000) + it for it in range(3)]
            own = {"id": "cufft.c2c", "value": rounds[1], "rounds": rounds}
            device["metrics"].append(device["metrics"][0] | own)
            device["checks"].append({"id": "cufft.c2c", "status": "pass", "advisory": advisory})
        return save(tmp_path / f"{day}.json", record)

    days = [saved(day, [] if day < 5 else range(4)) for day in range(1, 9)]
    compared = gpuproof("compare", days[0], days[-1])
    assert (compared.code, "slower, but advisory" in compared.stdout) == (code, advisory)
    assert gpuproof("history", *days).code == code
    assert gpuproof("fleet", saved(9, [1])).code == code


def test_a_base_from_before_these_checks_did_not_lack_them(gpuproof, tmp_path):
    new = make_record(seed=1)
    new["stack"]["libraries"] = {"cufft": {"path": "/lib", "version": "12.0.0"}}
    old = make_record()
    paths = save(tmp_path / "old.json", old), save(tmp_path / "new.json", new)
    assert "cuFFT" not in gpuproof("compare", *paths).stdout
    absent = {"id": "cufft.c2c", "status": "skip", "skip_reason": "library-absent"}
    old["devices"][0]["checks"].append(absent)
    assert "cuFFT" in gpuproof("compare", save(paths[0], old), paths[1]).stdout


def test_a_required_wrong_answer_points_at_the_library(verify):
    run = verify(*ONLY, "--require=cufft", faults=WRONG)
    assert (run.code, run.findings) == (1, ["wrong-answers"])
    assert len(run.finding("wrong-answers")["evidence"]) == 1
    assert "library may be at fault" in run.finding("wrong-answers")["fix"]
    assert "--require cufft" in run.finding("wrong-answers")["fix"]


def test_crashes_and_errors_fail_no_gate_and_spare_the_next_check(verify):
    faults = [
        fault("cufftPlan1d", "abort"),
        fault("curandGenerate", "error", code=201),
        fault("spmv", "xid", code=31),
        fault("spmv", "sticky", code=700),
        fault("cusolverDnCreate", "exit"),
    ]
    run = verify("--only", f"kernel,{FIVE}", "--strict", faults=faults)
    assert (run.code, run.unpassed()) == (0, dict.fromkeys(CHECKS[:4], "fail"))
    assert "201 (CURAND_STATUS_LAUNCH_FAILURE)" in run.check("curand.generate")["detail"]


@pytest.mark.parametrize(
    ("command", "only"),
    [(["verify"], "kernel.jit,peer.copy"), (["bench", "--rounds=2"], "event.sync,peer.latency")],
)
def test_a_hang_takes_no_time_from_what_counts(simulate, command, only):
    flags = ["--json", "--strict", "--deadline=4", f"--only={only},cufft"]
    run = simulate(*command, *flags, gpus=[{"count": 2}], faults=[fault("cufftPlan1d", "hang")])
    assert (run.code, list(run.unpassed().values())) == (0, ["out-of-time"])


def test_hangs_are_shown_and_fail_no_gate(verify):
    run = verify(*ONLY, "--strict", "--timeout=1", faults=[fault("philox", "hang")])
    assert (run.code, run.check("curand.generate")["cause"]) == (0, "timeout")


@pytest.fixture
def without_jit_link(machine):
    """Its cuSPARSE needs an nvJitLink that lies off the search path."""
    made = machine(faults=[fault("nvrtc", "lack-part"), fault("getrf", "nan")])
    broken = made.folder / "toolkit/libcusparse.so.12"
    broken.unlink()
    library(broken, needs=["libnvJitLink.so.19"])
    library(made.site_packages / "nvidia/nvjitlink/lib/libnvJitLink.so.19")
    return made


def test_doctor_explains_their_failures_as_information(without_jit_link, gpuproof, tmp_path):
    run = on(without_jit_link, "doctor", "--json", "--strict")
    assert (run.code, run.findings) == (0, ["library-missing", "optional-library-failed"])
    assert {it["severity"] for it in run.record["findings"]} == {"info"}
    assert "nvidia/nvjitlink/lib" in run.finding("library-missing")["fix"]
    assert "libnvrtc-builtins.so.13.0" in run.check("nvrtc.compile")["detail"]
    assert "--require cusolver" in run.finding("optional-library-failed")["fix"]
    (tmp_path / "doctor.json").write_text(run.stdout)
    shown = gpuproof("doctor", "--from", tmp_path / "doctor.json")
    assert "cuSPARSE, cuSOLVER and NVRTC failed" in " ".join(shown.stdout.split())
    assert "left out of the verdict" in shown.last_line


@pytest.mark.parametrize(
    ("flag", "code", "severity"), [("--strict", 0, "info"), ("--require=cusparse", 1, "error")]
)
def test_a_library_that_does_not_load(without_jit_link, flag, code, severity):
    run = on(without_jit_link, "verify", "--json", "--only=cublas.gemm,cusparse", flag)
    assert (run.code, run.findings) == (code, ["library-missing"])
    assert run.finding("library-missing")["severity"] == severity


@pytest.mark.parametrize(
    ("capability", "cuda", "compiled"),
    [
        ("7.5", "10.1", "compute_75 PTX"),
        ("8.6", "11.0", "compute_80 PTX"),
        ("8.9", "11.8", "sm_89 machine code"),
        ("19.0", "12.8", "compute_120 PTX"),
    ],
)
def test_older_toolkits(verify, capability, cuda, compiled):
    run = verify(*ONLY, gpus=[{"capability": capability}], libraries=toolkit(cuda))
    assert (run.code, run.unpassed()) == (0, {})
    assert run.check("nvrtc.compile")["detail"].endswith(compiled)


@pytest.mark.parametrize(
    ("changes", "reason", "nvrtc"),
    [
        ({"libraries": toolkit("11.0")}, "library-unsupported", "pass"),
        ({"gpus": [{"capability": "7.0"}]}, "library-unsupported", "skip"),
        ({"driver": {"version": "570.133.20", "cuda": "12.8"}}, "not-started", "skip"),
    ],
    ids=["the GPU is too new", "the GPU is too old", "the driver is too old"],
)
def test_an_intact_library_that_does_not_suit(verify, changes, reason, nvrtc):
    run = verify("--only", f"copy.pinned,{FIVE}", **changes)
    assert [run.check(name)["skip_reason"] for name in CHECKS[:4]] == [reason] * 4
    assert run.check("nvrtc.compile")["status"] == nvrtc
    assert "library-unsupported" not in run.findings
    assert not any("cufft" in it["summary"] for it in run.record["findings"])


def test_an_nvrtc_newer_than_the_driver_still_runs_its_cubin(verify):
    run = verify(*ONLY, libraries={"nvrtc": {"version": "13.2.0", "cuda": "13.2"}})
    assert (run.code, run.unpassed()) == (0, {})
    assert "would refuse the PTX of NVRTC 13.2" in run.check("nvrtc.compile")["detail"]


def test_a_full_gpu_and_a_refused_one_are_no_failures(verify):
    faults = [fault("cufftPlan1d", "error", code=2), fault("cusolverDnCreate", "error", code=4)]
    run = verify(*ONLY, gpus=[{"memory_bytes": 512 * MIB}], faults=faults)
    assert run.unpassed() == {"cufft.transform": "busy", "cusolver.lu": "library-unsupported"}


def test_wheels_of_two_cuda_releases_in_one_environment(machine, build, tmp_path):
    """Both have a libcusparse.so.12, and cuSOLVER asks for it by that name."""
    made = machine(libraries=toolkit("12.8"))
    wheels = tmp_path / "env/lib/python3.12/site-packages/nvidia"
    for path, built in {
        "cublas/lib/libcublas.so.12": "cublas",
        "cusparse/lib/libcusparse.so.12": "others",
    }.items():
        (wheels / path).parent.mkdir(parents=True)
        shutil.copy(build / f"sim/lib{built}.so.simulated", wheels / path)
    library(wheels / "cusolver/lib/libcusolver.so.11", needs=["libcusparse.so.12"])
    for name in ("libcusparse.so.12", "libcusolver.so.12", "libnvrtc.so.13"):
        library(wheels / "cu13/lib" / name)
    run = on(made, "verify", "--json", "--only=cusolver", "--env", tmp_path / "env")
    mapped = [path for path in run.record["stack"]["mapped_libraries"] if str(wheels) in path]
    assert mapped == [
        str(wheels / "cusolver/lib/libcusolver.so.11"),
        str(wheels / "cusparse/lib/libcusparse.so.12"),
    ]
