// Operands of a matrix multiply that sweep a whole format: either sign, any significand, every
// exponent, and subnormals. The host and the GPU can each produce any one of them.
//
// Each k has a level. A's numbers lie near it and B's as far on the other side of one, so the terms
// of a sum are of one size: none overflows, and none hides another's error. Each row of A and
// column of B is then scaled, which takes the sums from underflow to far above one.
#pragma once

#include "kernels/numbers.h"

namespace gpuproof {
namespace kernels {

struct Sweep {
  Format format;    ///< with no exponent, two's complement
  u32 unused_bits;  ///< at the end of the fraction, as TF32 has
  u32 seed;
};

enum class Side : u32 { a, b };

/// Rows and columns that leave this remainder by four hold only normal numbers. Some sums are so
/// certain to have a tight error bound.
constexpr u32 kNormalLine = 1;

/// E4M3 has no infinity, so its last exponent holds numbers too.
GPUPROOF_SHARED_FUNCTION u32 top_exponent(Format format) {
  return (1U << format.exponent_bits) - (format.exponent_bits == 4 ? 1 : 2);
}

GPUPROOF_SHARED_FUNCTION int below(u32 limit, u32 random) {
  return static_cast<int>(static_cast<u64>(random) * limit >> 32);
}

/// Two of the largest make 2^84 in FP32, and 2^682 in FP64.
GPUPROOF_SHARED_FUNCTION int scale_of_line(Format format, u32 random) {
  const u32 top = top_exponent(format);
  const u32 down = format.exponent_bits < 8 ? top / 2 : top / 3;
  const u32 up = format.exponent_bits < 8 ? top / 2 : top / 6;
  return below(down + up + 1, random) - static_cast<int>(down);
}

/// The code of number `k` in a row of A or a column of B.
GPUPROOF_SHARED_FUNCTION u64 swept_code(Sweep sweep, Side side, u32 line, u32 k) {
  const Format format = sweep.format;
  const u32 of_line = pattern_word(sweep.seed, 1 + 2 * line + static_cast<u32>(side));
  const u32 random = pattern_word(of_line, k);
  if (format.exponent_bits == 0) return random >> (32 - 8 * format.bytes);

  // Steps of the golden ratio spread even eight levels evenly.
  const int top = static_cast<int>(top_exponent(format));
  const int level = below(top_exponent(format) + 1, scramble(sweep.seed) + k * kPatternStep);
  const int scale = line % 4 == kNormalLine ? 4 : scale_of_line(format, of_line);
  int exponent = (side == Side::a ? level : top - level) + scale - static_cast<int>(random & 3);
  if (exponent > top) exponent = top;

  const u64 one = 1ULL << format.fraction_bits;
  const u64 fraction =
      (static_cast<u64>(random) << 32 | scramble(random)) >> (64 - format.fraction_bits);
  u64 size = exponent > 0     ? static_cast<u64>(exponent) * one + fraction
             : exponent > -60 ? (one + fraction) >> (1 - exponent)
                              : 0;
  const u64 sign = one << format.exponent_bits;
  if (size == sign - 1) --size;  // E4M3's NaN
  return ((random & 4) != 0 ? sign : 0) | size >> sweep.unused_bits << sweep.unused_bits;
}

}  // namespace kernels
}  // namespace gpuproof
