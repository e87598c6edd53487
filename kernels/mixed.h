// The work between a model's matrix multiplies, which keeps the other units of an SM busy.
//
// In each iteration each warp makes a row of random numbers, takes its softmax and its RMS norm,
// narrows the results, and scatters them into bins. All of that is folded into one word for each
// thread, on which the blocks must agree. The host can work out any one iteration.
#pragma once

#include "kernels/pattern.h"
#include "kernels/units.h"

namespace gpuproof {
namespace kernels {

constexpr u32 kMixedThreads = 256;
constexpr u32 kMixedValues = 4;  ///< of a row, in each lane
/// One lane in so many counts a token in global memory, whose atomics are slower than the rest.
constexpr u32 kLanesPerToken = 8;

GPUPROOF_SHARED_FUNCTION u32 row_random(u32 seed, u32 iteration, u32 warp) {
  return pattern_word(seed, iteration * (kMixedThreads / 32) + warp);
}

/// Of 24 bits with the sign, so that FP32 holds the difference of any two. Lane l has numbers l,
/// l + 32 and so on.
GPUPROOF_SHARED_FUNCTION int whole_number(u32 of_row, u32 index) {
  return static_cast<int>(pattern_word(of_row, index)) >> 8;
}

/// A row's logits are its numbers times two to this: from nearly equal to far enough apart that
/// most weights underflow.
GPUPROOF_SHARED_FUNCTION int logit_exponent(u32 of_row) {
  return -15 - static_cast<int>(of_row & 15);
}

/// A remainder by a divisor that only the run knows, as a hash table or a router takes.
GPUPROOF_SHARED_FUNCTION u32 bin_of(u32 of_row, u32 lane) {
  return pattern_word(~of_row, lane) % (kMixedThreads - (of_row >> 27));
}

struct MixedEvidence {
  u32 folded;
  u32 tokens;  ///< in the bin with the thread's number
  // Of the thread's first value, in the last iteration.
  u32 bin;
  u32 probability;
  u32 normalised;
};

struct MixedArguments {
  const u32* seed;
  MixedEvidence* evidence;
  BlockPlace* places;
  u32 iterations;
};
GPUPROOF_KERNEL(mixed, mixed_units, MixedArguments);

}  // namespace kernels
}  // namespace gpuproof
