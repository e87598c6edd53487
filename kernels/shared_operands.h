// A and B in shared memory, as wgmma and tcgen05 read them.
#pragma once

#include "kernels/tensor.h"
#include "kernels/tensor_intrinsics.h"

namespace gpuproof {
namespace kernels {

// Without swizzling, both read cores of 8 rows by 16 bytes. The two cores that make up 8 whole rows
// lie side by side here.
constexpr u32 kCoreBytes = 128;

template <u32 kRows, u32 kColumns>
struct alignas(kCoreBytes) SharedOperands {
  Quad a[2 * kRows];
  Quad negated_a[2 * kRows];
  Quad b[2 * kColumns];
};

/// By the whole block. Returns the matrix descriptor.
template <u32 kThreads, u32 kQuads>
__device__ u64 stage(Quad (&shared)[kQuads], const u32* rows) {
  for (u32 index = threadIdx.x; index < kQuads; index += kThreads) {
    const u32 row = index / 2;
    shared[row / 8 * 16 + index % 2 * 8 + row % 8] =
        load_quad(reinterpret_cast<const Quad*>(rows) + index);
  }
  return matrix_descriptor(shared, kCoreBytes, 2 * kCoreBytes);
}

}  // namespace kernels
}  // namespace gpuproof
