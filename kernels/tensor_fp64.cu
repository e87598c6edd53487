// See CUTLASS's SM80_8x8x4_F64F64F64F64_TN and SM90_16x8x4_F64F64F64F64_TN.
#include "kernels/mma_intrinsics.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

struct TwoRows {
  double upper, lower;
};

/// This lane's one value of the eight rows or columns from `first` on.
__device__ double load_value(const u32* lines, u32 first) {
  const u32* words = lines + (first + line_of_lane()) * kDepthWords + threadIdx.x % 4 * 2;
  return real_from_bits(static_cast<u64>(words[1]) << 32 | words[0]);
}

}  // namespace

extern "C" __global__ void mma_fp64(TensorArguments args) {
  run_mma<double>(
      args, [](const u32* a) { return TwoRows{load_value(a, 0), load_value(a, 8)}; },
      [&](u32 tile) { return load_value(args.b, 8 * tile); },
      [](double* d, TwoRows a, double b) { multiply_fp64(d, a.upper, a.lower, b); });
}

}  // namespace kernels
}  // namespace gpuproof
