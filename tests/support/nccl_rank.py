"""One rank of whichever NCCL the loader finds. It prints the value of each line that it reads."""

import ctypes as c
import json
import sys
import time

cuda, nccl = c.CDLL("libcuda.so.1"), c.CDLL("libnccl.so.2")
nccl.ncclGetLastError.restype = c.c_char_p
WORDS, BYTES, UINT32, SUM = c.c_size_t(1 << 18), c.c_size_t(1 << 20), 3, 0
context, stream, start, end, comm, given, summed = (c.c_void_p() for _ in range(7))


class Id(c.Structure):
    _fields_ = (("bytes", c.c_ubyte * 128),)


def make_id():
    made = Id()
    assert nccl.ncclGetUniqueId(c.byref(made)) == 0
    return bytes(made).hex()


def join(text, rank, size):
    """With the config of NCCL 2.14, not to block."""
    config = (c.c_uint * 6)(24, 0, 0xCAFEBEEF, 21400, 0)
    made = Id.from_buffer_copy(bytes.fromhex(text))
    return nccl.ncclCommInitRankConfig(c.byref(comm), size, made, rank, config)


def status():
    value = c.c_int()
    nccl.ncclCommGetAsyncError(comm, c.byref(value))
    return value.value


def wait(is_done):
    limit = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < limit
        time.sleep(0.002)


def settle():
    wait(lambda: status() != 7)
    return status()


def all_reduce(word):
    cuda.cuMemsetD32Async(given, word, WORDS, stream)
    cuda.cuEventRecord(start, stream)
    returned = nccl.ncclAllReduce(given, summed, WORDS, UINT32, SUM, comm, stream)
    settle()
    cuda.cuEventRecord(end, stream)
    query()
    return returned


def query():
    """A simulated event is never ready the first few times."""
    return [cuda.cuEventQuery(end) for _ in range(5)][-1]


def finish():
    """The different words of the sum, and its speed in GB/s."""
    wait(lambda: query() == 0)
    words, milliseconds = (c.c_uint * WORDS.value)(), c.c_float()
    cuda.cuMemcpyDtoHAsync_v2(words, summed, BYTES, stream)
    cuda.cuStreamSynchronize(stream)
    cuda.cuEventElapsedTime(c.byref(milliseconds), start, end)
    return sorted(
        set(memoryview(words).cast("B").cast("I"))
    ), BYTES.value / milliseconds.value / 1e6


def last_error():
    return nccl.ncclGetLastError(None).decode()


cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(c.byref(stream), 1)
for event, buffer in ((start, given), (end, summed)):
    cuda.cuEventCreate(c.byref(event), 0)
    cuda.cuMemAlloc_v2(c.byref(buffer), BYTES)
for line in sys.stdin:
    print("=", json.dumps(eval(line)), flush=True)
