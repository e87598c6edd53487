"""The property that each benchmark's speed rests on, and that none of its work is folded away."""

import re

import pytest

from disassembly import ARCHITECTURES, count, kernels_of, loop_with, loops, resources_of

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)
MOST_THREADS = {"sm_75": 1024, "sm_80": 2048, "sm_90a": 2048, "sm_120": 1536}
# What CUB's tuning keeps in flight on each SM of an H200, the most of these architectures.
ENOUGH_IN_FLIGHT = 48 << 10


def working_loop(family, kernel, arch, pattern):
    """Without the NOPs that pace a slow unit."""
    return [it for it in loop_with(kernels_of(family, arch)[kernel], pattern) if it.opcode != "NOP"]


def allocated_registers(family, kernel, arch):
    return -(-resources_of(family)[arch, kernel]["REG"] // 8) * 8


def resident_threads(family, kernel, arch, block=256):
    registers = allocated_registers(family, kernel, arch)
    return min(65536 // (registers * block) * block, MOST_THREADS[arch])


def loads_before_first_use(code):
    """How many 16-byte loads are issued before any instruction reads what one of them gave."""
    loaded = set()
    for it in code:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", it.operands)]
        if it.opcode.startswith("LDG") and ".128" in it.opcode:
            loaded |= set(range(registers[0], registers[0] + 4))
        elif loaded & set(registers):
            break
    return len(loaded) // 4


@every_architecture
@pytest.mark.parametrize(
    ("family", "kernel"),
    [
        ("memory", "copy_4"),
        ("memory", "triad_2"),
        ("memory", "triad_4"),
        ("caches", "read_once"),
        ("caches", "read_tiles"),
        ("caches", "read_tiles_from_l2"),
        ("sweeps", "sweep_check"),
        ("sweeps", "sweep_invert"),
        ("sweeps", "sweep_swap"),
    ],
)
def test_enough_bytes_are_in_flight_on_each_sm(arch, family, kernel):
    loads = loads_before_first_use(kernels_of(family, arch)[kernel])
    assert 16 * loads * resident_threads(family, kernel, arch) >= ENOUGH_IN_FLIGHT


@every_architecture
def test_l2_is_read_past_l1(arch):
    loop = working_loop("caches", "read_tiles_from_l2", arch, "LDG")
    assert count(loop, r"LDG.E.128.STRONG.GPU") == count(loop, "LDG") == 4


def executed(family, kernel, arch):
    """Up to the last EXIT, after which there is only padding."""
    code = kernels_of(family, arch)[kernel]
    return code[: max(at for at, it in enumerate(code) if it.opcode == "EXIT") + 1]


@every_architecture
def test_dram_is_read_by_four_loads_and_no_loop(arch):
    code = executed("caches", "read_once", arch)
    assert (count(code, "LDG.E.128"), count(code, "LDG"), count(code, "RED"), loops(code)) == (
        4,
        4,
        1,
        [],
    )


@every_architecture
def test_dram_is_written_by_one_store_of_a_pattern_that_is_made_in_time(arch):
    code = executed("memory", "write_1", arch)
    assert (count(code, "STG.E.128"), count(code, "STG"), loops(code)) == (1, 1, [])
    # An H200 writes 1.15 Quads in each clock of an SM, whose integer unit does 64 instructions.
    assert len(code) * 1.15 < 64


@pytest.mark.parametrize("arch", ["sm_90a", "sm_120"])
def test_the_bulk_copy_moves_nothing_through_registers(arch):
    code = kernels_of("memory_sm90", arch)["copy_bulk"]
    assert (count(code, "UBLKCP.S.G"), count(code, "UBLKCP.G.S")) == (1, 1)
    assert count(code, "SYNCS.PHASECHK.*TRYWAIT") > 0 == count(code, "LDG|STG|CALL")


@every_architecture
def test_the_clock_kernels_read_the_counters_themselves(arch):
    kernels = kernels_of("clock", arch)
    read = " ".join(it.operands for it in kernels["stamp_clock"])
    assert all(name in read for name in ("SR_CLOCKLO", "SR_GLOBALTIMERLO", "SR_VIRTUALSMID"))
    assert any(
        "SR_GLOBALTIMERLO" in it.operands for loop in loops(kernels["watch_timer"]) for it in loop
    )


@every_architecture
def test_making_the_pattern_keeps_up_with_dram(arch):
    loop = working_loop("memory", "fill_pattern", arch, "STG")
    # An H200 writes 1.15 Quads in each clock of an SM, whose integer unit does 64 instructions.
    assert len(loop) / count(loop, "STG.E.128") * 1.15 < 64


@every_architecture
@pytest.mark.parametrize(
    ("family", "kernel", "pattern", "number", "share"),
    [
        ("arithmetic", "chain_fp32", "FFMA", 512, 0.99),
        ("arithmetic", "chain_fp64", "DFMA", 512, 0.99),
        ("arithmetic", "chain_int32", "IMAD$", 512, 0.99),
        ("arithmetic_half", "chain_fp16", "HFMA2", 512, 0.99),
        # These units take one warp in eight clocks or more, which leaves room for the additions.
        ("arithmetic", "sum_exp2", "MUFU.EX2", 128, 0.32),
        ("caches", "read_shared", r"LDS.*\.128", 16, 0.23),
        ("arithmetic", "add_global", "RED", 16, 0.8),
        ("arithmetic", "add_shared", "ATOMS.ADD", 16, 0.8),
        ("caches", "chase", "LDG.E.64", 32, 0.85),
    ],
)
def test_the_loop_holds_all_its_work_and_little_else(arch, family, kernel, pattern, number, share):
    loop = working_loop(family, kernel, arch, pattern)
    assert count(loop, pattern) == number
    assert number / len(loop) >= share


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_fp16_uses_both_of_its_pipes(arch):
    assert count(working_loop("arithmetic_half", "chain_fp16", arch, "HFMA2"), "HFMA2.MMA") == 256


TENSOR_LOOPS = [
    ("sm_75", "tensor_sm75", "mma_fp16", "HMMA.1688.F32$", 128),
    ("sm_75", "tensor_sm75", "mma_int8", "IMMA.8816.S8", 256),
    *[
        (arch, *row, 64)
        for arch in ("sm_80", "sm_90a", "sm_120")
        for row in [
            ("tensor_sm75", "mma_fp16", "HMMA.16816.F32$"),
            ("tensor_sm75", "mma_int8", "IMMA.16832.S8"),
            ("tensor_sm80", "mma_bf16", "HMMA.16816.F32.BF16"),
            ("tensor_sm80", "mma_tf32", "HMMA.1688.F32.TF32"),
        ]
    ],
    ("sm_89", "tensor_sm89", "mma_fp8", "QMMA.16832.F32.E4M3", 64),
    ("sm_120", "tensor_sm89", "mma_fp8", "QMMA.16832.F32.E4M3", 64),
    ("sm_75", "tensor_sm70", "mma_fp16_m8n8k4", "HMMA.884.F32.F32.STEP[0-3]", 512),
    ("sm_80", "tensor_fp64", "mma_fp64", "DMMA.884", 128),
    ("sm_90", "tensor_fp64", "mma_fp64", "DMMA.16x8x4", 64),
    ("sm_100", "tensor_fp64", "mma_fp64", "DMMA.8x8x4", 128),
    *[
        (arch, "tensor_sparse", "mma_sparse_fp16", "HMMA.SP.16832.F32$", 64)
        for arch in ("sm_80", "sm_90", "sm_120")
    ],
    *[
        (arch, "tensor_sm120a", *row, 64)
        for arch in ("sm_120a", "sm_121a")
        for row in [
            ("mma_mxfp8", "QMMA.SF.16832.F32.E4M3.E4M3.E8$"),
            ("mma_mxfp4", "OMMA.SF.16864.F32.E2M1.E2M1.E8$"),
            ("mma_nvfp4", "OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X$"),
        ]
    ],
]


@pytest.mark.parametrize(("arch", "family", "kernel", "pattern", "number"), TENSOR_LOOPS)
def test_mma_loops_are_tensor_instructions_from_registers(arch, family, kernel, pattern, number):
    loop = working_loop(family, kernel, arch, pattern)
    assert (count(loop, pattern), count(loop, "LD[GSL]")) == (number, 0)
    # A DMMA takes 16 clocks, which leaves more room for other instructions.
    assert number / len(loop) >= (0.85 if kernel == "mma_fp64" else 0.9)
    # So 16 warps fit on an SM. Hopper's FP64 would spill, and its 8 warps have 64 chains.
    if (arch, kernel) != ("sm_90", "mma_fp64"):
        assert resources_of(family)[arch, kernel]["REG"] <= 128


@pytest.mark.parametrize(
    ("kernel", "pattern"),
    [
        ("wgmma_fp16", "HGMMA.64x256x16.F32$"),
        ("wgmma_bf16", "HGMMA.64x256x16.F32.BF16"),
        ("wgmma_tf32", "HGMMA.64x256x8.F32.TF32"),
        ("wgmma_fp8", "QGMMA.64x256x32.F32.E4M3"),
        ("wgmma_int8", "IGMMA.64x256x32.S8.S8$"),
    ],
)
def test_wgmma_is_not_serialised_and_another_block_covers_its_wait(kernel, pattern):
    loop = working_loop("tensor_sm90a", kernel, "sm_90a", pattern)
    assert (count(loop, pattern), count(loop, "WARPGROUP.DEPBAR")) == (16, 1)
    assert resident_threads("tensor_sm90a", kernel, "sm_90a", block=128) >= 3 * 128


TCGEN05 = {"fp16": "UTCHMMA", "bf16": "UTCHMMA", "tf32": "UTCHMMA", "int8": "UTCIMMA"}
TCGEN05 |= {"fp8": "UTCQMMA", "nvfp4": "UTCOMMA.(4X|BLOCK16)"}


@pytest.mark.parametrize("arch", ["sm_100a", "sm_103a"])
@pytest.mark.parametrize("name", TCGEN05)
def test_tcgen05_is_issued_back_to_back_and_no_wait_for_it_is_endless(arch, name):
    kernels = kernels_of("tensor_sm100a", arch)
    if (arch, name) == ("sm_103a", "int8"):
        assert "tcgen05_mma_int8" not in kernels
        return
    code = kernels[f"tcgen05_mma_{name}"]
    issuing = min((loop for loop in loops(code) if count(loop, "UTC.MMA")), key=len)
    assert (count(issuing, TCGEN05[name]), count(issuing, "UTCBAR|SYNCS|BAR|LD|ELECT")) == (8, 0)
    assert (count(code, "UTCBAR"), count(code, "LDTM")) == (2, 2)
    assert count(code, "STTM") == (12 if name == "nvfp4" else 0)
    waits = [it for it in loops(code) if count(it, "SYNCS.*TRYWAIT") and not count(it, "UTCBAR")]
    assert ["GLOBALTIMER" in " ".join(it.operands for it in loop) for loop in waits] == [True] * 2


@every_architecture
@pytest.mark.parametrize(
    ("kernel", "fma"), [("running_sums_fp32", "FFMA"), ("running_sums_fp64", "DFMA")]
)
def test_a_stress_loop_is_all_its_multiply_adds_and_little_else(arch, kernel, fma):
    loop = working_loop("running_sums", kernel, arch, fma)
    assert count(loop, fma) == 128 >= 0.9 * len(loop)


@every_architecture
def test_no_ffma_of_the_stress_loop_reads_three_registers(arch):
    """Those that did held an H100 to 60% of its peak."""
    loop = working_loop("running_sums", "running_sums_fp32", arch, "FFMA")
    sources = [it.operands.split(",", 1)[1] for it in loop if it.opcode == "FFMA"]
    assert {len(re.findall(r"\bR\d+", operands)) for operands in sources} == {2}


@pytest.mark.parametrize(
    ("arch", "family", "kernel", "block"),
    [
        ("sm_90a", "tensor_sm90a", "wgmma_fp16", 128),
        *[(arch, "tensor_sm75", "mma_fp16", 256) for arch in ARCHITECTURES],
        *[(arch, "running_sums", "running_sums_fp32", 256) for arch in ARCHITECTURES],
    ],
)
@pytest.mark.parametrize("sweep", ["sweep_write", "sweep_check", "sweep_invert", "sweep_swap"])
def test_half_a_wave_leaves_room_for_two_sweep_blocks(arch, family, kernel, block, sweep):
    threads = resident_threads(family, kernel, arch, block) // block // 2 * block
    registers = threads * allocated_registers(family, kernel, arch)
    assert 0 < threads <= MOST_THREADS[arch] - 2 * 256
    assert registers + 2 * 256 * allocated_registers("sweeps", sweep, arch) <= 65536
