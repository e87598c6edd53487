#include "kernels/shared_operands.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

template <class Sum>
using Accumulators = Sum[4 * kWgmmaTiles];

template <class Sum, class Multiply>
__device__ void run_wgmma(const TensorArguments& args, Multiply multiply) {
  __shared__ SharedOperands<64, 8 * kWgmmaTiles> shared;
  note_first_sm(args.places);
  const u64 a = stage<kWgmmaThreads>(shared.a, args.a);
  const u64 negated_a = stage<kWgmmaThreads>(shared.negated_a, args.negated_a);
  const u64 b = stage<kWgmmaThreads>(shared.b, args.b);
  publish_to_tensor_cores();
  sync_block();

  // `= {}` would be a loop that is too long to unroll, and would put the sums in local memory.
  Accumulators<Sum> d;
#pragma unroll
  for (u32 i = 0; i < 4 * kWgmmaTiles; ++i) d[i] = 0;
  begin_group_multiplies(d);
  multiply(d, a, b);
  await_group_multiplies(d);
  note_first_product(args, d);
  u32 over_iterations = 0;
  // While one block waits here, the SM's other blocks keep the tensor cores busy.
  run_loop(args.iterations, [&] {
    begin_group_multiplies(d);
#pragma unroll
    for (u32 pair = 0; pair < kWgmmaPairsPerIteration; ++pair) {
      multiply(d, negated_a, b);
      multiply(d, a, b);
    }
    await_group_multiplies(d);
    over_iterations += comparable_bits(d[0]);
  });
  store_folded(args, over_iterations, d);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kWgmmaThreads) wgmma_fp16(TensorArguments args) {
  run_wgmma<float>(args,
                   [](Accumulators<float>& d, u64 a, u64 b) { group_multiply_fp16(d, a, b); });
}

extern "C" __global__ void __launch_bounds__(kWgmmaThreads) wgmma_bf16(TensorArguments args) {
  run_wgmma<float>(args,
                   [](Accumulators<float>& d, u64 a, u64 b) { group_multiply_bf16(d, a, b); });
}

extern "C" __global__ void __launch_bounds__(kWgmmaThreads) wgmma_tf32(TensorArguments args) {
  run_wgmma<float>(args,
                   [](Accumulators<float>& d, u64 a, u64 b) { group_multiply_tf32(d, a, b); });
}

extern "C" __global__ void __launch_bounds__(kWgmmaThreads) wgmma_fp8(TensorArguments args) {
  run_wgmma<float>(args, [](Accumulators<float>& d, u64 a, u64 b) { group_multiply_fp8(d, a, b); });
}

extern "C" __global__ void __launch_bounds__(kWgmmaThreads) wgmma_int8(TensorArguments args) {
  run_wgmma<u32>(args, [](Accumulators<u32>& d, u64 a, u64 b) { group_multiply_int8(d, a, b); });
}

}  // namespace kernels
}  // namespace gpuproof
