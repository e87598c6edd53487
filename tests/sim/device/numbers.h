// The narrow formats, decoded apart from the product's own code so that the two check each other.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace sim {

inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

/// A binary format with a sign bit, in the low bits of `code`. All ones in the exponent is NaN, but
/// in E4M3 only with all ones in the fraction.
inline double decode(unsigned code, int exponent_bits, int fraction_bits) {
  const unsigned fraction = code & ((1U << fraction_bits) - 1);
  const unsigned exponent = code >> fraction_bits & ((1U << exponent_bits) - 1);
  if (exponent == (1U << exponent_bits) - 1 && (exponent_bits != 4 || fraction == 7)) return NAN;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const double size = (exponent == 0 ? fraction : fraction + (1U << fraction_bits)) *
                      power_of_two(static_cast<int>(std::max(exponent, 1U)) - bias - fraction_bits);
  return (code >> (exponent_bits + fraction_bits) & 1) != 0 ? -size : size;
}

/// To nearest, ties to even, on the bits of the double.
inline unsigned encode(double value, int exponent_bits, int fraction_bits) {
  if (std::isnan(value)) return (1U << (exponent_bits + fraction_bits)) - 1;
  const unsigned sign = std::signbit(value) ? 1U << (exponent_bits + fraction_bits) : 0;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  if (std::abs(value) < power_of_two(1 - bias)) {
    return sign | static_cast<unsigned>(
                      std::lrint(std::abs(value) * power_of_two(bias - 1 + fraction_bits)));
  }
  const int dropped = 52 - fraction_bits;
  const auto bits = std::bit_cast<std::uint64_t>(std::abs(value) * power_of_two(bias - 1023));
  return sign | static_cast<unsigned>(
                    (bits + (1ULL << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped);
}

inline double decode_half(unsigned code) {
  return decode(code, 5, 10);
}

inline unsigned encode_half(double value) {
  return encode(value, 5, 10);
}

inline float round_to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
}

/// Tensor cores cut their sums off toward zero.
inline float add_truncating(float sum, double product) {
  const auto bits = std::bit_cast<std::uint64_t>(sum + product);
  return static_cast<float>(std::bit_cast<double>(bits & ~0x1fffffffULL));
}

}  // namespace sim
