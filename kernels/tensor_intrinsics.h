// The inline assembly of mma.sync and wgmma. The simulator has a header of the same name.
#pragma once

#include "kernels/intrinsics.h"

namespace gpuproof {

// mma.sync: d += a b for a 16x8 tile of D, by a whole warp.

#define GPUPROOF_MMA(name, Sum, constraint, instruction)                                  \
  GPUPROOF_INTRINSIC void name(Sum* d, Quad a, Pair b) {                                  \
    asm volatile("mma.sync.aligned." instruction                                          \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
                 : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3]) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));           \
  }

#if __CUDA_ARCH__ >= 800
GPUPROOF_MMA(multiply_fp16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
GPUPROOF_MMA(multiply_bf16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
GPUPROOF_MMA(multiply_tf32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
GPUPROOF_MMA(multiply_int8, u32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
#else
// Turing builds the same tile from smaller shapes.

GPUPROOF_INTRINSIC void multiply_fp16_k8(float* d, u32 upper, u32 lower, u32 b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, "
      "%2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(upper), "r"(lower), "r"(b));
}
GPUPROOF_INTRINSIC void multiply_fp16(float* d, Quad a, Pair b) {
  multiply_fp16_k8(d, a.x, a.y, b.x);
  multiply_fp16_k8(d, a.z, a.w, b.y);
}

GPUPROOF_INTRINSIC void multiply_int8_m8k16(u32* d, u32 a, u32 b) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+r"(d[0]), "+r"(d[1])
               : "r"(a), "r"(b));
}
GPUPROOF_INTRINSIC void multiply_int8(u32* d, Quad a, Pair b) {
  multiply_int8_m8k16(d, a.x, b.x);
  multiply_int8_m8k16(d + 2, a.y, b.x);
  multiply_int8_m8k16(d, a.z, b.y);
  multiply_int8_m8k16(d + 2, a.w, b.y);
}
#endif

#if __CUDA_ARCH__ >= 890
GPUPROOF_MMA(multiply_fp8, float, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32")
#endif

#if __CUDA_ARCH__ >= 900
// Operands in shared memory, for wgmma and tcgen05.

/// For an unswizzled matrix whose rows run along k. The offsets are in bytes, between neighbouring
/// cores along k and across it.
GPUPROOF_INTRINSIC u64 matrix_descriptor(const void* shared, u32 along_k, u32 across_k) {
  const u64 address = __cvta_generic_to_shared(shared) & 0x3ffff;
  return address >> 4 | static_cast<u64>(along_k >> 4) << 16 |
         static_cast<u64>(across_k >> 4) << 32;
}

/// Orders this thread's stores to shared memory before the tensor cores' asynchronous reads.
GPUPROOF_INTRINSIC void publish_to_tensor_cores() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// wgmma: asynchronous, by four warps.

/// Keeps the compiler from moving a use of the sums across this point.
GPUPROOF_INTRINSIC void pin_registers(float (&d)[128]) {
#pragma unroll
  for (u32 i = 0; i < 128; ++i) asm volatile("" : "+f"(d[i]) : : "memory");
}

GPUPROOF_INTRINSIC void pin_registers(u32 (&d)[128]) {
#pragma unroll
  for (u32 i = 0; i < 128; ++i) asm volatile("" : "+r"(d[i]) : : "memory");
}

template <class Sum>
GPUPROOF_INTRINSIC void begin_group_multiplies(Sum (&d)[128]) {
  pin_registers(d);
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}

template <class Sum>
GPUPROOF_INTRINSIC void await_group_multiplies(Sum (&d)[128]) {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" : : : "memory");
  pin_registers(d);
}

#define GPUPROOF_4(c, i) c(d[i]), c(d[(i) + 1]), c(d[(i) + 2]), c(d[(i) + 3])
#define GPUPROOF_16(c, i) \
  GPUPROOF_4(c, i), GPUPROOF_4(c, (i) + 4), GPUPROOF_4(c, (i) + 8), GPUPROOF_4(c, (i) + 12)
#define GPUPROOF_64(c, i) \
  GPUPROOF_16(c, i), GPUPROOF_16(c, (i) + 16), GPUPROOF_16(c, (i) + 32), GPUPROOF_16(c, (i) + 48)

/// d += a b for 64 rows and 256 columns. `options` say that neither operand is negated or
/// transposed, for the formats in which it can be.
#define GPUPROOF_WGMMA(name, Sum, constraint, instruction, options)                            \
  GPUPROOF_INTRINSIC void name(Sum(&d)[128], u64 a, u64 b) {                                   \
    asm volatile(                                                                              \
        "{\n"                                                                                  \
        ".reg .pred accumulate;\n"                                                             \
        "setp.eq.u32 accumulate, 0, 0;\n"                                                      \
        "wgmma.mma_async.sync.aligned." instruction                                            \
        " "                                                                                    \
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13,"                         \
        " %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27,"               \
        " %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41,"               \
        " %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55,"               \
        " %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69,"               \
        " %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83,"               \
        " %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97,"               \
        " %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111,"   \
        " %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125," \
        " %126, %127},"                                                                        \
        " %128, %129, accumulate" options                                                      \
        ";\n"                                                                                  \
        "}"                                                                                    \
        : GPUPROOF_64(constraint, 0), GPUPROOF_64(constraint, 64)                              \
        : "l"(a), "l"(b));                                                                     \
  }
GPUPROOF_WGMMA(group_multiply_fp16, float, "+f", "m64n256k16.f32.f16.f16", ", 1, 1, 0, 0")
GPUPROOF_WGMMA(group_multiply_bf16, float, "+f", "m64n256k16.f32.bf16.bf16", ", 1, 1, 0, 0")
GPUPROOF_WGMMA(group_multiply_tf32, float, "+f", "m64n256k8.f32.tf32.tf32", ", 1, 1")
GPUPROOF_WGMMA(group_multiply_fp8, float, "+f", "m64n256k32.f32.e4m3.e4m3", ", 1, 1")
GPUPROOF_WGMMA(group_multiply_int8, u32, "+r", "m64n256k32.s32.s8.s8", "")
#endif

}  // namespace gpuproof
