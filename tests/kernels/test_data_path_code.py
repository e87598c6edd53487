"""The checks of an SM's data paths use the instructions that they are named for."""

import re

import pytest

from disassembly import ARCHITECTURES, count, kernels_of, loop_with, resources_of


def opcodes_matching(code, pattern):
    return [it.opcode for it in code if re.match(pattern, it.opcode)]


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_textures_and_all_of_shared_memory(arch):
    kernels = kernels_of("features", arch)
    assert count(kernels["unit_texture"], "TLD|TEX") > 0 == count(kernels["unit_texture"], "LDG")
    assert all(count(kernels["unit_all_shared"], opcode) for opcode in ("STS", "LDS", "BAR"))
    # Any of its own would take from what the launch asks for. From sm_90, 1 KiB is the driver's.
    reserved = 1024 if arch == "sm_120" else 0
    assert resources_of("features")[arch, "unit_all_shared"]["SHARED"] <= reserved


def test_each_stage_of_cp_async_is_read_after_its_own_wait():
    code = kernels_of("features_sm80", "sm_80")["unit_async_copy"]
    steps = [it.split(".")[0] for it in opcodes_matching(code, "LDGSTS|LDGDEPBAR|DEPBAR|LDS.*128")]
    assert steps == ["LDGSTS", "LDGDEPBAR"] * 2 + ["DEPBAR", "LDS"] * 2
    waits = [it.operands.split()[-1] for it in code if it.opcode.startswith("DEPBAR")]
    assert waits == ["0x1", "0x0"]
    from_l2, padded = opcodes_matching(code, "LDGSTS")
    assert "BYPASS" in from_l2 and "ZFILL" in padded and "BYPASS" not in padded


@pytest.mark.parametrize("arch", ARCHITECTURES[2:])
def test_the_bulk_copy_waits_on_its_mbarrier_in_a_counted_loop(arch):
    code = kernels_of("features_sm90", arch)["unit_bulk_copy"]
    assert opcodes_matching(code, "UBLKCP") == ["UBLKCP.S.G", "UBLKCP.G.S"]
    assert count(code, "LDG|LDS|CALL") == 0
    wait = loop_with(code, "SYNCS.PHASECHK.*TRYWAIT")
    assert any("0x400000" in it.operands or "0x3fffff" in it.operands for it in wait)


@pytest.mark.parametrize("arch", ARCHITECTURES[2:])
def test_a_cluster_reaches_other_blocks_only_between_its_barriers(arch):
    code = kernels_of("features_sm90", arch)["unit_cluster"]
    steps = [it.split(".")[0] for it in opcodes_matching(code, r"UCGABAR|LD\.|ST\.")]
    barrier = ["UCGABAR_ARV", "UCGABAR_WAIT"]
    assert steps == [*barrier, "LD", "ST", *barrier]
