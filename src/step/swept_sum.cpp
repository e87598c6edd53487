#include "step/swept_sum.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace gpuproof {
namespace {

double least_normal_of(kernels::Format format) {
  return std::ldexp(1.0, 2 - (1 << (format.exponent_bits - 1)));
}

}  // namespace

double value_of(kernels::Format format, u64 code) {
  if (format.exponent_bits == 0) {
    const u32 unused = 64 - 8 * format.bytes;
    return static_cast<double>(static_cast<std::int64_t>(code << unused) >> unused);
  }
  const u64 exponent = code >> format.fraction_bits & ((1U << format.exponent_bits) - 1);
  const u64 fraction = code << (64 - format.fraction_bits) >> 12;
  const u64 rebiased = std::max<u64>(exponent, 1) + 1024 - (1U << (format.exponent_bits - 1));
  double size = std::bit_cast<double>(rebiased << 52 | fraction);
  if (exponent == 0) size -= std::bit_cast<double>(rebiased << 52);
  return (code >> (format.exponent_bits + format.fraction_bits) & 1) != 0 ? -size : size;
}

kernels::Sweep sweep_of(Operation operation, kernels::Format format, u32 seed) {
  // TF32 is stored as FP32. With its last 13 bits set, the largest numbers could round to infinity.
  return {format, operation == Operation::tensor_tf32 ? 13U : 0U, seed};
}

double roundoff_of(Operation operation) {
  // With room to spare: tensor cores keep about 22 bits of each term, and 13 for FP8.
  return operation == Operation::tensor_fp8    ? 0x1p-10
         : operation == Operation::tensor_int8 ? 0
         : operation == Operation::gemm_fp64   ? 0x1p-50
         : operation == Operation::fp32        ? 0x1p-22
                                               : 0x1p-18;
}

SweptSum swept_sum(Operation operation, kernels::Format format, std::span<const double> a,
                   std::span<const double> b) {
  const double least = format.exponent_bits == 0 ? 0 : least_normal_of(format);
  const bool is_fp8 = operation == Operation::tensor_fp8;
  SweptSum sum;
  double squares = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    const double left = std::abs(a[k]);
    const double right = std::abs(b[k]);
    const double size = std::max(left, least) * std::max(right, least);
    sum.value += a[k] * b[k];
    sum.magnitude += size;
    if (is_fp8) squares += size * size;
    if (std::min(left, right) < least) sum.underflow += left * right;
  }
  const auto roundings = static_cast<double>(a.size() + 1);
  sum.underflow += roundings * (format.bytes == 8 ? std::numeric_limits<double>::min()
                                                  : double{std::numeric_limits<float>::min()});
  double rounding = roundings * roundoff_of(operation) * sum.magnitude;
  // For a long FP8 sum the worst case is larger than the sum, and zero would pass. So it is held to
  // half the size that such a sum tends to have: eight times what `bench` allows.
  if (is_fp8) rounding = std::min(rounding, (std::sqrt(squares) + std::abs(sum.value)) / 2);
  sum.tolerance = rounding + sum.underflow;
  return sum;
}

}  // namespace gpuproof
