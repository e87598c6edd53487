#include "kernels/arithmetic.h"
#include "kernels/conversion_intrinsics.h"
#include "kernels/loop_frame.h"
#include "kernels/mixed.h"

namespace gpuproof {
namespace kernels {
namespace {

using Values = float[kMixedValues];

__device__ float two_to_the(int exponent) {
  return real_from_bits(static_cast<u32>(127 + exponent) << 23);
}

/// Every lane gets the same bits, since each step's two operands only change places.
template <class Combine>
__device__ float over_warp(float value, Combine combine) {
#pragma unroll
  for (u32 mask = 16; mask != 0; mask /= 2)
    value = combine(value, real_from_bits(warp_read_xor(bits_of(value), mask)));
  return value;
}

__device__ float sum_over_row(float sum) {
  return over_warp(sum, [](float a, float b) { return exact_add(a, b); });
}

__device__ void softmax(Values& out, const Values& row, float scale) {
  const auto larger = [](float a, float b) { return a > b ? a : b; };
  float largest = row[0];
#pragma unroll
  for (u32 i = 1; i < kMixedValues; ++i) largest = larger(largest, row[i]);
  largest = over_warp(largest, larger);
  float sum = 0;
#pragma unroll
  for (u32 i = 0; i < kMixedValues; ++i) {
    out[i] = approximate_exp2(exact_multiply(exact_add(row[i], -largest), scale));
    sum = exact_add(sum, out[i]);
  }
  const float factor = approximate_reciprocal(sum_over_row(sum));
#pragma unroll
  for (u32 i = 0; i < kMixedValues; ++i) out[i] = exact_multiply(out[i], factor);
}

/// The scale cancels, and is there to move the exponents.
__device__ void normalise(Values& out, const Values& row, float scale) {
  float squares = 0;
#pragma unroll
  for (u32 i = 0; i < kMixedValues; ++i) {
    out[i] = exact_multiply(row[i], scale);
    squares = exact_fma(out[i], out[i], squares);
  }
  const float factor =
      approximate_rsqrt(exact_multiply(sum_over_row(squares), 1.0F / (32 * kMixedValues)));
#pragma unroll
  for (u32 i = 0; i < kMixedValues; ++i) out[i] = exact_multiply(out[i], factor);
}

/// The special functions and the integer unit, on a positive number of any exponent.
__device__ u32 fold_any_number(u32 folded, u32 random) {
  const float any = real_from_bits((1 + multiply_high(random, 253)) << 23 | (random & 0x7fffff));
  folded = fold(folded, bits_of(approximate_log2(any)));
  folded = fold(folded, bits_of(approximate_reciprocal(any)));
  folded = fold(folded, bits_of(approximate_rsqrt(any)));
  return multiply_add(folded, random | 1, count_ones(random) + count_leading_zeros(random));
}

}  // namespace

extern "C" __global__ void mixed_units(MixedArguments args) {
  __shared__ u32 bins[kMixedThreads];
  note_first_sm(args.places);
  MixedEvidence* const of_block = args.evidence + blockIdx.x * kMixedThreads;
  MixedEvidence& own = of_block[threadIdx.x];
  bins[threadIdx.x] = 0;
  own.tokens = 0;
  sync_block();

  const u32 seed = *args.seed;
  const u32 lane = threadIdx.x % 32;
  u32 iteration = 0;
  u32 folded = 0;
  u32 bin = 0;
  Values probabilities = {};
  Values normalised = {};
  run_loop(args.iterations, [&] {
    const u32 of_row = row_random(seed, iteration++, threadIdx.x / 32);
    Values row;
#pragma unroll
    for (u32 i = 0; i < kMixedValues; ++i)
      row[i] = real_from_whole(whole_number(of_row, 32 * i + lane));
    softmax(probabilities, row, two_to_the(logit_exponent(of_row)));
    // The mean square goes from 2^-84 to 2^106, and the FP16 results from subnormal to 2^9.
    normalise(normalised, row, two_to_the(static_cast<int>((of_row >> 4) % 96) - 64));
    const float gain = two_to_the(static_cast<int>(of_row >> 16 & 31) - 23);
    bin = bin_of(of_row, lane);
#pragma unroll
    for (u32 i = 0; i < kMixedValues; ++i) {
      folded = fold(fold(folded, bits_of(probabilities[i])), bits_of(normalised[i]));
      folded = fold(folded, bits_of(through_half(exact_multiply(normalised[i], gain))));
    }
    // Whole numbers, whose sums do not depend on the order.
    atomic_add(&bins[bin], whole_from_real(exact_multiply(probabilities[0], two_to_the(30))));
    if ((lane + iteration) % kLanesPerToken == 0) atomic_add(&of_block[bin].tokens, 1U);
    folded = fold_any_number(folded, pattern_word(of_row, 32 * kMixedValues + lane));
  });
  sync_block();
  own.folded = fold(folded, bins[threadIdx.x]);
  own.bin = bin;
  own.probability = bits_of(probabilities[0]);
  own.normalised = bits_of(normalised[0]);
  note_last_sm(args.places);
}

}  // namespace kernels
}  // namespace gpuproof
