// The inline assembly of bulk asynchronous copies, from sm_90 on. The simulator has a header of the
// same name.
#pragma once

#include "kernels/feature_intrinsics.h"

namespace gpuproof {

// PTX 8.6 lets a copy name its own block's shared memory, which later GPUs do without a cluster.
#if __CUDA_ARCH__ >= 1000
#define GPUPROOF_BULK_TARGET "shared::cta"
#else
#define GPUPROOF_BULK_TARGET "shared::cluster"
#endif

/// Makes `barrier` a new mbarrier, whose first phase ends when the bytes are in shared memory.
GPUPROOF_INTRINSIC void begin_bulk_load(void* shared, const Quad* from, u32 bytes, u64* barrier) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n"
      "fence.proxy.async.shared::cta;\n"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %3;\n"
      "cp.async.bulk." GPUPROOF_BULK_TARGET
      ".global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];"
      :
      : "r"(shared_address(barrier)), "r"(shared_address(shared)), "l"(from), "r"(bytes)
      : "memory");
}

/// Waits for a time that the hardware sets, and says whether they have come.
GPUPROOF_INTRINSIC bool try_await_bulk_load(u64* barrier) {
  u32 done;
  asm volatile(
      "{\n"
      ".reg .pred done;\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;\n"
      "selp.u32 %0, 1, 0, done;\n"
      "}"
      : "=r"(done)
      : "r"(shared_address(barrier))
      : "memory");
  return done != 0;
}

/// Returns when the shared memory has been read.
GPUPROOF_INTRINSIC void bulk_store(Quad* to, const void* shared, u32 bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;\n"
      "cp.async.bulk.wait_group.read 0;"
      :
      : "l"(to), "r"(shared_address(shared)), "r"(bytes)
      : "memory");
}

}  // namespace gpuproof
