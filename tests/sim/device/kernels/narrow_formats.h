// FP4 and the scales of block-scaled formats, from the PTX ISA's "Alternate Floating-Point Data
// Formats".
#pragma once

#include "kernels/tensor_intrinsics.h"

namespace sim {

/// E2M1 has neither infinity nor NaN.
constexpr Element kFp4 = {4,
                          [](unsigned code) {
                            const unsigned exponent = code >> 1 & 3;
                            const unsigned halves =
                                exponent == 0 ? code & 1 : (2 + (code & 1)) << (exponent - 1);
                            return static_cast<float>(halves) / ((code & 8) != 0 ? -2.0F : 2.0F);
                          },
                          4};

inline double decode_ue8m0(unsigned code) {
  return code == 0xff ? NAN : power_of_two(static_cast<int>(code) - 127);
}

inline double decode_ue4m3(unsigned code) {
  return code >= 0x80 ? NAN : decode(code, 4, 3);
}

}  // namespace sim
