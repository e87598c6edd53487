"""What the speed and the meaning of each kernel rest on, read from its machine code."""

import json
import re

import pytest

from disassembly import (
    ARCHITECTURES,
    count,
    fatbins,
    kernels_of,
    resources_of,
)

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


def test_list_agrees_with_cuobjdump(gpuproof):
    images = json.loads(gpuproof("list", "--json").stdout)["images"]
    theirs = {arch for family in fatbins() for arch, _ in resources_of(family)}
    assert (
        {image["arch"] for image in images if image["kind"] == "cubin"}
        == theirs
        >= set(ARCHITECTURES)
    )


def test_blackwells_own_targets_are_built_only_where_they_are_needed():
    built = {(family, arch) for family in fatbins() for arch, _ in resources_of(family)}
    assert {(family, arch) for family, arch in built if re.fullmatch(r"sm_1\d\d[af]", arch)} == {
        *[("tensor_sm100a", arch) for arch in ("sm_100a", "sm_103a")],
        *[("tensor_sm120a", arch) for arch in ("sm_120a", "sm_121a")],
    }


def test_no_kernel_spills():
    usage = {key: used for family in fatbins() for key, used in resources_of(family).items()}
    assert len(usage) > 100
    assert [key for key, used in usage.items() if used["STACK"] or used["LOCAL"]] == []


@every_architecture
@pytest.mark.parametrize("quads", [1, 2, 4])
def test_a_copy_issues_all_its_16_byte_loads_before_a_store(arch, quads):
    code = kernels_of("memory", arch)[f"copy_{quads}"]
    accesses = [it.opcode for it in code if it.opcode.startswith(("LDG", "STG"))]
    assert [opcode[:3] for opcode in accesses] == ["LDG"] * quads + ["STG"] * quads
    assert all(".128" in opcode for opcode in accesses)
    # So few registers that an SM can hold all the threads it has room for.
    assert resources_of("memory")[arch, f"copy_{quads}"]["REG"] <= 32


@every_architecture
@pytest.mark.parametrize(
    ("family", "kernel", "opcodes"),
    [
        ("units", "unit_integer", ["IMAD", "POPC", "FLO"]),
        ("units", "unit_fp32", ["FFMA", "FMUL", "FADD"]),
        ("units", "unit_fp64", ["DFMA", "DMUL", "DADD"]),
        ("unit_half", "unit_fp16", ["HFMA2"]),
        (
            "units",
            "unit_special",
            [f"MUFU.{name}" for name in ("EX2", "LG2", "SIN", "COS", "RCP", "RSQ")],
        ),
        ("units", "unit_shared", ["STS", "LDS", "BAR"]),
        ("units", "unit_shuffle", ["SHFL.BFLY", "SHFL.IDX", "VOTE"]),
        ("units", "unit_atomic", ["ATOMS.ADD", "ATOMS.XOR", "ATOMS.MAX", "ATOMS.CAS", "RED"]),
        ("unit_tensor", "unit_tensor", ["HMMA"]),
    ],
)
def test_each_known_answer_kernel_uses_its_unit(arch, family, kernel, opcodes):
    code = kernels_of(family, arch)[kernel]
    assert [opcode for opcode in opcodes if count(code, opcode) == 0] == []


def test_inspect_finds_our_own_kernels(gpuproof, build):
    (inspected,) = json.loads(gpuproof("inspect", "--json", build / "gpuproof").stdout)["files"]
    listed = json.loads(gpuproof("list", "--json").stdout)["images"]
    assert {(it["arch"], it["kind"]) for it in inspected["images"]} == {
        (it["arch"], it["kind"]) for it in listed
    }
