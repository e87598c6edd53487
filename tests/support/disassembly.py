"""The machine code of the embedded kernels, through NVIDIA's own tools."""

import fcntl
import functools
import hashlib
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from running import DEPS, ROOT

TOOLS = DEPS / "disassembler/nvidia/cu13/bin"
ARCHITECTURES = ["sm_75", "sm_80", "sm_90a", "sm_120"]


@dataclass
class Instruction:
    address: int
    opcode: str
    operands: str


def fatbins():
    """The cubin fatbins of the newest toolkit, by family."""
    folder = max(
        (ROOT / "build/images").glob("*.*.*"), key=lambda it: [*map(int, it.name.split("."))]
    )
    families = [path.stem for path in (ROOT / "kernels").glob("*.cu")]
    return {family: folder / f"{family}.cubin.fatbin" for family in families}


def cuobjdump(*arguments):
    """The last argument is the file. The disassembler is slow, so pytest's workers share it."""
    *flags, file = arguments
    key = hashlib.sha256(repr(flags).encode() + Path(file).read_bytes()).hexdigest()
    (ROOT / "build/disassembly").mkdir(exist_ok=True)
    with (ROOT / "build/disassembly" / key).open("a+") as listing:
        fcntl.flock(listing, fcntl.LOCK_EX)
        listing.seek(0)
        if text := listing.read():
            return text
        environment = os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
        text = subprocess.check_output(
            [TOOLS / "cuobjdump", *arguments], env=environment, text=True
        )
        listing.write(text)
        return text


@functools.cache
def kernels_of(family, arch):
    listing = cuobjdump("-sass", "-arch", arch, fatbins()[family])
    kernels = {}
    for image in re.split(r"\n\s*code for ", listing)[1:]:
        if image.split()[0] != arch:
            continue
        for function in image.split("Function : ")[1:]:
            lines = re.findall(
                r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d )?\s*([\w.]+)([^;]*);", function
            )
            kernels[function.split()[0]] = [
                Instruction(int(a, 16), op, rest.strip()) for a, op, rest in lines
            ]
    return kernels


def loops(code):
    """Each stretch that a branch jumps back over."""
    branches = [it for it in code if re.fullmatch(r"BRA(\.U)?", it.opcode)]
    jumps = [(int(it.operands.split()[-1], 16), it.address) for it in branches]
    return [
        [it for it in code if start <= it.address <= end] for start, end in jumps if start < end
    ]


def loop_with(code, pattern):
    """The shortest loop that holds the most of these instructions."""
    return max(loops(code), key=lambda loop: (count(loop, pattern), -len(loop)))


def count(code, pattern):
    return sum(1 for it in code if re.match(pattern, it.opcode))


@functools.cache
def resources_of(family):
    """Registers, stack and the like, by architecture and kernel."""
    usage = {}
    for image in cuobjdump("-res-usage", fatbins()[family]).split("arch = ")[1:]:
        for name, line in re.findall(r"Function (\w+):\n(.*)", image):
            usage[image.split()[0], name] = {k: int(v) for k, v in re.findall(r"(\w+):(\d+)", line)}
    return usage
