// Matrices of small whole numbers, whose product is exact on any tensor core, and checksums of that
// product which the host can predict without multiplying the matrices. Then matrices that sweep a
// format, and digests of their product which only a repeat can predict.
#pragma once

#include "kernels/pattern.h"
#include "kernels/swept_numbers.h"

namespace gpuproof {
namespace kernels {

constexpr u32 kChecksumThreads = 256;

/// Number `place` of the four in a random word: any sign, and a size of up to 7 bits.
GPUPROOF_SHARED_FUNCTION int small_number(u32 random, u32 place, u32 bits) {
  const u32 byte = random >> (8 * place);
  const int size = static_cast<int>(byte & ((1U << bits) - 1));
  return (byte & 0x80) != 0 ? -size : size;
}

/// Odd, so that no single error can leave a checksum unchanged.
GPUPROOF_SHARED_FUNCTION u32 row_weight(u32 seed, u32 row) {
  return (pattern_word(seed, row / 4) | 1) * (2 * (row % 4) + 1);
}

/// One thread for each Quad of FP16 numbers.
struct SmallNumberArguments {
  Quad* data;
  u32 seed;
  u32 bits;
};
GPUPROOF_KERNEL(checksums, fill_small_numbers, SmallNumberArguments);

/// One warp for each column of FP32 numbers: their sum by `row_weight`, modulo 2^32.
struct ChecksumArguments {
  const Quad* columns;
  u32* sums;
  u32 rows;
  u32 seed;
};
GPUPROOF_KERNEL(checksums, sum_columns, ChecksumArguments);

/// One thread for each Quad of a square matrix, whose lines run along k.
struct SweptArguments {
  Quad* data;
  u32 lines;
  Sweep sweep;
  Side side;
};
GPUPROOF_KERNEL(checksums, fill_swept_numbers, SweptArguments);

/// What a column's Quad adds to its digest. One wrong word always changes that.
GPUPROOF_SHARED_FUNCTION u32 digest_of(Quad quad, u32 index) {
  const u32 key = 4 * index * kPatternStep;
  return scramble(quad.x + key) + scramble(quad.y + key + kPatternStep) +
         scramble(quad.z + key + 2 * kPatternStep) + scramble(quad.w + key + 3 * kPatternStep);
}

/// One warp for each column, of any format.
struct DigestArguments {
  const Quad* columns;
  u32* digests;
  u32 quads_per_column;
};
GPUPROOF_KERNEL(checksums, digest_columns, DigestArguments);

}  // namespace kernels
}  // namespace gpuproof
