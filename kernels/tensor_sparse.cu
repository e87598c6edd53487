// 2:4 sparsity. See the PTX ISA's "Matrix Fragments for sparse mma.m16n8k32 with .f16", and for
// the metadata, which that only draws, TileLang's mma_sp_layout.py.
#include "kernels/mma_intrinsics.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {

extern "C" __global__ void mma_sparse_fp16(TensorArguments args) {
  // An even lane describes the first half of its two rows, and an odd lane the second.
  const u32* rows = args.metadata + line_of_lane();
  const u32 shift = threadIdx.x % 2 * 16;
  const u32 metadata = (rows[0] >> shift & 0xffff) | rows[8] >> shift << 16;
  run_mma<float>(
      args, [](const u32* a) { return fragment_of_a(a); },
      [&](u32 tile) {
        const u32* first = args.b + (8 * tile + line_of_lane()) * 2 * kDepthWords + threadIdx.x % 4;
        return Quad{first[0], first[4], first[8], first[12]};
      },
      [&](float* d, Quad a, Quad b) { multiply_sparse_fp16(d, a, b, metadata); });
}

}  // namespace kernels
}  // namespace gpuproof
