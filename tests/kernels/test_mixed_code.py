"""The loop of `compute.mixed` uses each unit that it is there for."""

import pytest

from disassembly import ARCHITECTURES, count, kernels_of, loop_with

OPCODES = ["IMAD", "POPC", "FLO", "MUFU.EX2", "MUFU.LG2", "MUFU.RCP", "MUFU.RSQ"]
OPCODES += ["I2F", "F2I", "F2F", "SHFL.BFLY", "ATOMS.ADD", "RED"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_unit_is_in_the_loop(arch):
    loop = loop_with(kernels_of("mixed", arch)["mixed_units"], "MUFU.EX2")
    assert [opcode for opcode in OPCODES if count(loop, opcode) == 0] == []
