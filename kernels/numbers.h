// Seeded floating-point numbers for the libraries' benchmarks, whose operands are too large to make
// on the host. The host can work out any one of them.
#pragma once

#include "kernels/pattern.h"

namespace gpuproof {
namespace kernels {

struct Format {
  u32 bytes;
  u32 exponent_bits;
  u32 fraction_bits;
};

/// The code of number `index`: any sign and fraction, and a size from 1/16 to 1.
GPUPROOF_SHARED_FUNCTION u64 number_code(Format format, u32 seed, u64 index) {
  const u32 random = pattern_word(seed, index);
  const u64 exponent = (1U << (format.exponent_bits - 1)) - 2 - (random & 3);
  const u64 sign = random >> 2 & 1;
  const u64 fraction =
      (static_cast<u64>(random) << 32 | random * 0x9e3779b9U) >> (64 - format.fraction_bits);
  return (sign << format.exponent_bits | exponent) << format.fraction_bits | fraction;
}

constexpr u32 kNumberThreads = 256;

/// One thread for each Quad.
struct NumberArguments {
  Quad* data;
  u64* finite_quads;
  u32 quads;
  Format format;
  u32 seed;
};
GPUPROOF_KERNEL(numbers, fill_numbers, NumberArguments);
/// Adds the number of Quads without an infinity or a NaN, which poison is, to `finite_quads`.
GPUPROOF_KERNEL(numbers, count_finite, NumberArguments);

/// Adds the number of Quads in which no word is `poison` to `written`. One thread for each Quad.
struct WrittenArguments {
  const Quad* data;
  u64* written;
  u32 quads;
  u32 poison;
};
GPUPROOF_KERNEL(numbers, count_written, WrittenArguments);

/// A square sparse matrix that joins each cell of a grid to itself and its 26 neighbours.
struct Stencil {
  u32 rows;
  u32 side;  ///< of a layer of the grid
};
constexpr u32 kStencilPoints = 27;

/// The rows at either end repeat their nearest whole one, so each has 27 ascending columns.
GPUPROOF_SHARED_FUNCTION u32 stencil_column(Stencil stencil, u32 entry) {
  const u32 row = entry / kStencilPoints;
  const u32 point = entry % kStencilPoints;
  const u32 reach = (stencil.side + 1) * stencil.side + 1;
  const u32 last = stencil.rows - 1 - reach;
  const u32 centre = row < reach ? reach : row > last ? last : row;
  return centre - reach + (point / 9 * stencil.side + point / 3 % 3) * stencil.side + point % 3;
}

/// Writes its CSR indices. One thread for each entry.
struct StencilArguments {
  int* row_starts;
  int* columns;
  Stencil stencil;
};
GPUPROOF_KERNEL(numbers, fill_stencil, StencilArguments);

}  // namespace kernels
}  // namespace gpuproof
