// The inline assembly of tcgen05, whose sums are in tensor memory: 128 lanes of 512 columns on each
// SM, with the lane in the upper half of an address. The simulator has a header of the same name.
#pragma once

#include "kernels/feature_intrinsics.h"

namespace gpuproof {

// By a whole warp

/// True in one lane, and in the same one each time.
GPUPROOF_INTRINSIC bool is_elected() {
  u32 elected;
  asm volatile(
      "{\n"
      ".reg .pred elected;\n"
      "elect.sync _|elected, 0xffffffff;\n"
      "selp.u32 %0, 1, 0, elected;\n"
      "}"
      : "=r"(elected));
  return elected != 0;
}

/// The block's only allocation. It waits for the SM's other blocks to free enough columns.
GPUPROOF_INTRINSIC void allocate_tensor_memory(u32* shared_result, u32 columns) {
  asm volatile(
      "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;\n"
      "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
      :
      : "r"(shared_address(shared_result)), "r"(columns)
      : "memory");
}

GPUPROOF_INTRINSIC void free_tensor_memory(u32 address, u32 columns) {
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;"
               :
               : "r"(address), "r"(columns)
               : "memory");
}

/// Each thread reads eight columns of its own lane. Warp w reaches only the lanes from 32 w on.
GPUPROOF_INTRINSIC void load_tensor_memory(u32 (&words)[8], u32 address) {
  asm volatile(
      "tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];\n"
      "tcgen05.wait::ld.sync.aligned;"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]), "=r"(words[4]),
        "=r"(words[5]), "=r"(words[6]), "=r"(words[7])
      : "r"(address)
      : "memory");
}

GPUPROOF_INTRINSIC void store_tensor_memory(u32 address, u32 word) {
  asm volatile(
      "tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};\n"
      "tcgen05.wait::st.sync.aligned;"
      :
      : "r"(address), "r"(word)
      : "memory");
}

/// A barrier of the block that also orders its work on tensor memory.
GPUPROOF_INTRINSIC void sync_tensor_memory() {
  __syncwarp();
  asm volatile("tcgen05.fence::before_thread_sync;" : : : "memory");
  __syncthreads();
  asm volatile("tcgen05.fence::after_thread_sync;" : : : "memory");
}

// By one thread

/// The operands of one tcgen05.mma that stay the same throughout a kernel.
struct Tcgen05Product {
  u32 instruction;                  ///< its descriptor
  u32 d, scales_of_a, scales_of_b;  ///< in tensor memory
  u64 b;
};

#define GPUPROOF_TCGEN05_MMA(name, kind, scales)                                                 \
  GPUPROOF_INTRINSIC void name(const Tcgen05Product& product, u64 a, bool accumulates) {         \
    asm volatile(                                                                                \
        "{\n"                                                                                    \
        ".reg .pred accumulate;\n"                                                               \
        "setp.ne.u32 accumulate, %4, 0;\n"                                                       \
        "tcgen05.mma.cta_group::1.kind::" kind " [%0], %1, %2, %3, " scales                      \
        "accumulate;\n"                                                                          \
        "}"                                                                                      \
        :                                                                                        \
        : "r"(product.d), "l"(a), "l"(product.b), "r"(product.instruction),                      \
          "r"(static_cast<u32>(accumulates)), "r"(product.scales_of_a), "r"(product.scales_of_b) \
        : "memory");                                                                             \
  }
GPUPROOF_TCGEN05_MMA(issue_f16, "f16", "")
GPUPROOF_TCGEN05_MMA(issue_tf32, "tf32", "")
GPUPROOF_TCGEN05_MMA(issue_i8, "i8", "")
GPUPROOF_TCGEN05_MMA(issue_f8f6f4, "f8f6f4", "")
GPUPROOF_TCGEN05_MMA(issue_mxf4nvf4, "mxf4nvf4.block_scale.scale_vec::4X", "[%5], [%6], ")

/// An mbarrier, each of whose phases ends with one commit.
GPUPROOF_INTRINSIC void make_commit_barrier(u64* barrier) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "fence.mbarrier_init.release.cluster;"
      :
      : "r"(shared_address(barrier))
      : "memory");
}

/// Ends the barrier's phase when all the products that this thread has issued are done.
GPUPROOF_INTRINSIC void commit_products(u64* barrier) {
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
               :
               : "r"(shared_address(barrier))
               : "memory");
}

/// Waits for a time that the hardware sets, and says whether the phase of that parity has ended.
GPUPROOF_INTRINSIC bool try_await_products(u64* barrier, u32 parity) {
  u32 done;
  asm volatile(
      "{\n"
      ".reg .pred done;\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;\n"
      "selp.u32 %0, 1, 0, done;\n"
      "}"
      : "=r"(done)
      : "r"(shared_address(barrier)), "r"(parity)
      : "memory");
  return done != 0;
}

}  // namespace gpuproof
