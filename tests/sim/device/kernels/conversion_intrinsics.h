// Host versions of kernels/conversion_intrinsics.h. They take the special-function unit's time, and
// have a fault of their own.
#pragma once

#include "kernels/intrinsics.h"
#include "machine/faults.h"

namespace sim {

template <class Number>
Number converted(Number result) {
  running.work[static_cast<std::size_t>(Unit::special)] += 1;
  const Fault* fault = fault_at("conversion", "flip-bit", running.gpu);
  if (fault == nullptr || (fault->sm >= 0 && std::cmp_not_equal(fault->sm, running.sm)))
    return result;
  return std::bit_cast<Number>(std::bit_cast<std::uint32_t>(result) ^ 0x100);
}

}  // namespace sim

namespace gpuproof {

inline float real_from_whole(int number) {
  return sim::converted(static_cast<float>(number));
}
inline u32 whole_from_real(float value) {
  return sim::converted(value > 0 ? static_cast<u32>(std::llrint(std::min(value, 0x1p31F))) : 0U);
}
inline float through_half(float value) {
  return sim::converted(static_cast<float>(sim::decode_half(sim::encode_half(value))));
}

}  // namespace gpuproof
