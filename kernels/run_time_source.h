// The kernel that NVRTC compiles. The product holds it as text, and the simulator, which defines
// the macro otherwise, compiles the same tokens. KERNEL and SALT are given with -D, and are new
// each time, so that only a real compilation gives the right answer.
#pragma once

#ifndef GPUPROOF_RUN_TIME_SOURCE
#define GPUPROOF_RUN_TIME_SOURCE(...) constexpr const char* kRunTimeSource = #__VA_ARGS__;
#endif

namespace gpuproof {

struct RunTimeArguments {
  const float* input;
  float* reals;
  unsigned* words;
  unsigned count;
};

// NOLINTBEGIN(misc-definitions-in-headers): one file of the simulator compiles it
// clang-format off
GPUPROOF_RUN_TIME_SOURCE(
  struct Arguments {
    const float* input;
    float* reals;
    unsigned* words;
    unsigned count;
  };

  template <unsigned kFactor>
  __device__ unsigned salted(unsigned word) {
    return (word ^ SALT) * kFactor;
  }

  extern "C" __global__ void KERNEL(Arguments args) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= args.count) return;
    const float x = args.input[index];
    args.reals[index] = expf(x) * x + sqrtf(x * x + 1);
    args.words[index] = salted<0x9e3779b9U>(__float_as_uint(x)) + index;
  }
)
// clang-format on
// NOLINTEND(misc-definitions-in-headers)

}  // namespace gpuproof
