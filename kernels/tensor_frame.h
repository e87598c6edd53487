#pragma once

#include "kernels/arithmetic.h"
#include "kernels/loop_frame.h"
#include "kernels/tensor.h"
#include "kernels/tensor_intrinsics.h"

namespace gpuproof {
namespace kernels {

/// Turns -0 into +0, without the FP32 unit, whose faults would be blamed on the tensor cores.
__device__ inline u32 comparable_bits(float sum) {
  return bits_of(sum) == 0x80000000U ? 0 : bits_of(sum);
}
__device__ inline u32 comparable_bits(u32 sum) {
  return sum;
}
__device__ inline u32 comparable_bits(double sum) {
  return bits_of(sum) == 1ULL << 63 ? 0 : fold(0, bits_of(sum));
}

template <class Sum, u32 kCount>
__device__ void note_first_product(const TensorArguments& args, const Sum (&d)[kCount]) {
  if (args.evidence != nullptr)
    args.evidence[thread_in_grid()].first_product = comparable_bits(d[kSampledElement]);
}

template <class Sum, u32 kCount>
__device__ void store_folded(const TensorArguments& args, u32 over_iterations,
                             const Sum (&d)[kCount]) {
  u32 folded = over_iterations;
#pragma unroll
  for (u32 i = 0; i < kCount; ++i) folded = fold(folded, comparable_bits(d[i]));
  if (args.evidence == nullptr) {
    args.folded[thread_in_grid()] = folded;
  } else {
    u32 largest = 0;
#pragma unroll
    for (u32 i = 0; i < kCount; ++i) {
      const u32 size = comparable_bits(d[i]) & 0x7fffffffU;
      largest = size > largest ? size : largest;
    }
    TensorEvidence& evidence = args.evidence[thread_in_grid()];
    evidence.folded = folded;
    evidence.over_iterations = over_iterations;
    evidence.largest = largest;
  }
  note_last_sm(args.places);
}

/// The work of an mma.sync kernel, whose `add_product(a)` adds the product with all of B to `d`.
template <class Sum, u32 kCount, class Fragment, class AddProduct>
__device__ void add_by_turns(const TensorArguments& args, const Sum (&d)[kCount], const Fragment& a,
                             const Fragment& negated_a, AddProduct add_product) {
  add_product(a);
  note_first_product(args, d);
  u32 over_iterations = 0;
  run_loop(args.iterations, [&] {
#pragma unroll
    for (u32 pair = 0; pair < kMmaPairsPerIteration; ++pair) {
      add_product(negated_a);
      add_product(a);
    }
    over_iterations += comparable_bits(d[0]);
  });
  store_folded(args, over_iterations, d);
}

/// The row of A or the column of B, among eight, of which this lane holds a part.
__device__ inline u32 line_of_lane() {
  return threadIdx.x % 32 / 4;
}

// Counted in words, the fragments of all the m16n8 shapes are alike, but for FP64's.

__device__ inline Quad fragment_of_a(const u32* a) {
  const u32* first = a + line_of_lane() * kDepthWords + threadIdx.x % 4;
  return {first[0], first[8 * kDepthWords], first[4], first[8 * kDepthWords + 4]};
}

__device__ inline Pair fragment_of_b(const u32* b, u32 tile) {
  const u32* first = b + (8 * tile + line_of_lane()) * kDepthWords + threadIdx.x % 4;
  return {first[0], first[4]};
}

/// `multiply(d, a, b)` adds the product of two fragments to four elements of D. `load_a(a)` and
/// `load_b(tile)` give this lane's fragments.
template <class Sum, class LoadA, class LoadB, class Multiply>
__device__ void run_mma(const TensorArguments& args, LoadA load_a, LoadB load_b,
                        Multiply multiply) {
  note_first_sm(args.places);
  using FragmentA = decltype(load_a(args.a));
  const FragmentA a = load_a(args.a);
  const FragmentA negated_a = load_a(args.negated_a);
  decltype(load_b(0U)) b[kMmaTiles];
  Sum d[4 * kMmaTiles] = {};
#pragma unroll
  for (u32 tile = 0; tile < kMmaTiles; ++tile) b[tile] = load_b(tile);
  add_by_turns(args, d, a, negated_a, [&](const FragmentA& left) {
#pragma unroll
    for (u32 tile = 0; tile < kMmaTiles; ++tile) multiply(d + 4 * tile, left, b[tile]);
  });
}

template <class Sum, class Multiply>
__device__ void run_mma(const TensorArguments& args, Multiply multiply) {
  run_mma<Sum>(
      args, [](const u32* a) { return fragment_of_a(a); },
      [&](u32 tile) { return fragment_of_b(args.b, tile); }, multiply);
}

}  // namespace kernels
}  // namespace gpuproof
