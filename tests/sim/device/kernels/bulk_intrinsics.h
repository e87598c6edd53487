// Host versions of kernels/bulk_intrinsics.h. A load lands only when it is waited for, and not at
// the first try.
#pragma once

#include "kernels/intrinsics.h"

namespace gpuproof {
namespace sim_bulk {

struct Load {
  Quad* to;
  const Quad* from;
  u32 quads;
  const u64* barrier;
  int tries;
  bool is_lost;
};
inline Load pending;

}  // namespace sim_bulk

inline void begin_bulk_load(void* shared, const Quad* from, u32 bytes, const u64* barrier) {
  constexpr int kIllegalInstruction = 715;
  if (sim::running.architecture < 90 || bytes % sizeof(Quad) != 0) sim::trap(kIllegalInstruction);
  sim::require_alignment(shared, sizeof(Quad));
  sim::require_alignment(barrier, sizeof(u64));
  sim_bulk::pending = {static_cast<Quad*>(shared),
                       from,
                       bytes / u32{sizeof(Quad)},
                       barrier,
                       0,
                       sim::fault_on_this_sm("bulk", "do-nothing") != nullptr};
}

inline bool try_await_bulk_load(const u64* barrier) {
  sim_bulk::Load& load = sim_bulk::pending;
  if (barrier != load.barrier || load.tries++ == 0) return false;
  if (load.is_lost) return false;
  for (u32 i = 0; i < load.quads; ++i) load.to[i] = load_quad(load.from + i);
  if (sim::fault_on_this_sm("bulk", "flip-bit") != nullptr) load.to[load.quads - 1].w ^= 0x100;
  return true;
}

inline void bulk_store(Quad* to, const void* shared, u32 bytes) {
  for (u32 i = 0; i < bytes / sizeof(Quad); ++i)
    store_quad(to + i, static_cast<const Quad*>(shared)[i]);
}

}  // namespace gpuproof
