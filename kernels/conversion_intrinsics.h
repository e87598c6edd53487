// Conversions between formats, rounded to nearest. The simulator has a header of the same name.
#pragma once

#include "kernels/intrinsics.h"

namespace gpuproof {

GPUPROOF_INTRINSIC float real_from_whole(int number) {
  return __int2float_rn(number);
}
GPUPROOF_INTRINSIC u32 whole_from_real(float value) {
  return __float2uint_rn(value);
}

/// To FP16 and back.
GPUPROOF_INTRINSIC float through_half(float value) {
  asm("{\n"
      ".reg .b16 narrow;\n"
      "cvt.rn.f16.f32 narrow, %0;\n"
      "cvt.f32.f16 %0, narrow;\n"
      "}"
      : "+f"(value));
  return value;
}

}  // namespace gpuproof
