// Block-scaled mma.sync. See CUTLASS's SM120_16x8x32_TN_VS and SM120_16x8x64_TN_VS.
#include "kernels/mma_intrinsics.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

struct ScaledColumn {
  Pair values;
  u32 scales;
};

template <void (*kMultiply)(float*, Quad, Pair, u32, u32)>
__device__ void run_scaled_mma(const TensorArguments& args) {
  // An even lane gives the scales of its upper row, and an odd lane those of its lower one.
  const u32 scales_of_a = args.metadata[line_of_lane() + threadIdx.x % 2 * 8];
  const u32* scales_of_b = args.metadata + 16 + line_of_lane();
  run_mma<float>(
      args, [](const u32* a) { return fragment_of_a(a); },
      [&](u32 tile) { return ScaledColumn{fragment_of_b(args.b, tile), scales_of_b[8 * tile]}; },
      [&](float* d, Quad a, ScaledColumn b) { kMultiply(d, a, b.values, scales_of_a, b.scales); });
}

}  // namespace

extern "C" __global__ void mma_mxfp8(TensorArguments args) {
  run_scaled_mma<multiply_mxfp8>(args);
}

extern "C" __global__ void mma_mxfp4(TensorArguments args) {
  run_scaled_mma<multiply_mxfp4>(args);
}

extern "C" __global__ void mma_nvfp4(TensorArguments args) {
  run_scaled_mma<multiply_nvfp4>(args);
}

}  // namespace kernels
}  // namespace gpuproof
