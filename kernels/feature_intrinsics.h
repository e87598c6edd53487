// The inline assembly of textures, cp.async and clusters. The simulator has a header of the same
// name.
#pragma once

#include "kernels/intrinsics.h"

namespace gpuproof {

/// tex1Dfetch<uint4>.
GPUPROOF_INTRINSIC Quad fetch_texel(u64 texture, u32 index) {
  Quad quad;
  asm volatile("tex.1d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%5}];"
               : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w)
               : "l"(texture), "r"(index));
  return quad;
}

#if __CUDA_ARCH__ >= 800

GPUPROOF_INTRINSIC u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

GPUPROOF_INTRINSIC void begin_copy_from_l2(Quad* shared, const Quad* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(shared_address(shared)), "l"(from)
               : "memory");
}

/// Copies the first `bytes` through L1, and makes the rest zero.
GPUPROOF_INTRINSIC void begin_padded_copy(Quad* shared, const Quad* from, u32 bytes) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(shared)), "l"(from), "r"(bytes)
               : "memory");
}

/// Makes a group of the copies that this thread has begun since the last.
GPUPROOF_INTRINSIC void commit_copies() {
  asm volatile("cp.async.commit_group;" : : : "memory");
}

/// Waits for all but this thread's latest `kPending` groups.
template <int kPending>
GPUPROOF_INTRINSIC void await_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

#endif

#if __CUDA_ARCH__ >= 900

GPUPROOF_INTRINSIC u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// It releases and acquires, as cooperative groups' cluster sync does.
GPUPROOF_INTRINSIC void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" : : : "memory");
}

GPUPROOF_INTRINSIC u32 address_in_block(u32 rank, const u32* shared) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(shared)), "r"(rank));
  return address;
}

/// `shared` names the place by this block's own copy of it.
GPUPROOF_INTRINSIC u32 load_from_block(u32 rank, const u32* shared) {
  u32 word;
  asm volatile("ld.shared::cluster.u32 %0, [%1];"
               : "=r"(word)
               : "r"(address_in_block(rank, shared))
               : "memory");
  return word;
}

GPUPROOF_INTRINSIC void store_to_block(u32 rank, const u32* shared, u32 word) {
  asm volatile("st.shared::cluster.u32 [%0], %1;"
               :
               : "r"(address_in_block(rank, shared)), "r"(word)
               : "memory");
}

#endif

}  // namespace gpuproof
