// The inline assembly of the mma.sync forms that have operands of their own: Volta's, FP64, sparse
// and block-scaled. The simulator has a header of the same name.
#pragma once

#include "kernels/intrinsics.h"

namespace gpuproof {

/// Four products of 8x4 by 4x8, each by eight lanes. A lane gives one row of A and one column of B,
/// and holds eight sums.
GPUPROOF_INTRINSIC void multiply_fp16_m8n8k4(float* d, Pair a, Pair b) {
  asm volatile(
      "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7},"
      " {%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]),
        "+f"(d[7])
      : "r"(a.x), "r"(a.y), "r"(b.x), "r"(b.y));
}

/// A 16x8 tile with a depth of 4. `upper` is from A's first eight rows.
GPUPROOF_INTRINSIC void multiply_fp64(double* d, double upper, double lower, double b) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6},"
      " {%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(upper), "d"(lower), "d"(b));
#else
  asm volatile(
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(upper), "d"(lower), "d"(b));
#endif
}

/// A 16x8 tile with a depth of 32, of which A has half. The first two lanes of each four give the
/// metadata.
GPUPROOF_INTRINSIC void multiply_sparse_fp16(float* d, Quad a, Quad b, u32 metadata) {
  asm volatile(
      "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0, %1, %2, %3},"
      " {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w),
        "r"(metadata));
}

/// A 16x8 tile with block scaling. The selectors are all 0: the first two lanes of each four give
/// A's scales and the first gives B's, from their low bytes on.
#define GPUPROOF_SCALED_MMA(name, instruction)                                                   \
  GPUPROOF_INTRINSIC void name(float* d, Quad a, Pair b, u32 scales_of_a, u32 scales_of_b) {     \
    asm volatile("mma.sync.aligned." instruction                                                 \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3},"              \
                 " {%10}, {%12, %12}, {%11}, {%12, %12};"                                        \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y), "r"(scales_of_a), \
                   "r"(scales_of_b), "h"(u16{0}));                                               \
  }
GPUPROOF_SCALED_MMA(
    multiply_mxfp8,
    "kind::mxf8f6f4.block_scale.scale_vec::1X.m16n8k32.row.col.f32.e4m3.e4m3.f32.ue8m0")
GPUPROOF_SCALED_MMA(
    multiply_mxfp4,
    "kind::mxf4nvf4.block_scale.scale_vec::2X.m16n8k64.row.col.f32.e2m1.e2m1.f32.ue8m0")
GPUPROOF_SCALED_MMA(
    multiply_nvfp4,
    "kind::mxf4nvf4.block_scale.scale_vec::4X.m16n8k64.row.col.f32.e2m1.e2m1.f32.ue4m3")

}  // namespace gpuproof
