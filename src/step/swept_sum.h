// The host's reference for a sum of products whose operands may be anywhere in their format.
#pragma once

#include <span>

#include "catalog/peaks.h"
#include "kernels/swept_numbers.h"

namespace gpuproof {

/// Of any finite code. With no exponent, the format is two's complement.
double value_of(kernels::Format format, u64 code);

/// The sweep of a format as that operation reads it.
kernels::Sweep sweep_of(Operation operation, kernels::Format format, u32 seed);

struct SweptSum {
  double value = 0;
  /// The sum of the terms' sizes. A tensor core aligns terms by their operands' exponents, so an
  /// operand counts as no less than the least normal number.
  double magnitude = 0;
  /// The error that does not scale with that: sums that underflow, and subnormal operands, may be
  /// flushed to zero.
  double underflow = 0;
  /// How far a right result can be from `value`, in whatever order it was added up.
  double tolerance = 0;
};

/// The relative error that one term may add. For tensor cores it is loose, since their rounding is
/// not documented.
double roundoff_of(Operation operation);

SweptSum swept_sum(Operation operation, kernels::Format format, std::span<const double> a,
                   std::span<const double> b);

}  // namespace gpuproof
