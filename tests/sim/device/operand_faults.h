// Faults that strike only one number format, or only operands in one band of exponents.
#pragma once

#include <cmath>
#include <string_view>

#include "machine/scenario.h"

namespace sim {

/// The scenario's fault at that place which names a format or exponents; null if there is none.
inline const Fault* narrowed_fault(std::string_view place) {
  for (const Fault& fault : scenario().faults) {
    if (fault.at == place && (!fault.format.empty() || !fault.exponents.empty())) return &fault;
  }
  return nullptr;
}

/// What it adds to the product of two numbers: a thousandth, as small as errors in the field can
/// be.
inline double error_in_product(const Fault& fault, std::string_view format, double a, double b) {
  const auto is_in_band = [&](double operand) {
    return fault.exponents.empty() ||
           (operand != 0 && std::ilogb(operand) >= fault.exponents.front() &&
            std::ilogb(operand) <= fault.exponents.back());
  };
  const bool strikes =
      (fault.format.empty() || fault.format == format) && (is_in_band(a) || is_in_band(b));
  return strikes ? a * b * 0x1p-10 : 0;
}

}  // namespace sim
