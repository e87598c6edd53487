// Host versions of kernels/feature_intrinsics.h. A copy spoils its target when it begins, and lands
// only when its own thread waits for its group.
#pragma once

#include <vector>

#include "kernels/intrinsics.h"

namespace gpuproof {
namespace sim_features {

constexpr int kIllegalAddress = 700;
constexpr int kIllegalInstruction = 715;

struct Copy {
  Quad* to;
  const Quad* from;
  u32 bytes;
  u64 group;
};
struct Copies {
  std::vector<Copy> pending;
  u64 groups = 0;  ///< that have been committed
};

inline Copies& own_copies() {
  static Copies of_threads[1024];
  if (sim::running.architecture < 80) sim::trap(kIllegalInstruction);
  return of_threads[sim::running.thread_index.x];
}

inline u32 flipped_if_faulty(const char* place, u32 word) {
  return sim::fault_on_this_sm(place, "flip-bit") != nullptr ? word ^ 0x100 : word;
}

inline u32& word_in_block(u32 rank, const u32* shared) {
  if (sim::fault_on_this_sm("cluster", "alias") != nullptr) rank = sim::running.cluster_rank;
  return static_cast<u32*>(sim::shared_memory_of(rank))[shared - dynamic_shared_words()];
}

}  // namespace sim_features

inline Quad fetch_texel(u64 texture, u32 index) {
  if (!sim::textures.contains(texture)) {
    sim::trap(sim_features::kIllegalAddress);
    return {};
  }
  const sim::Texture& bound = sim::textures.at(texture);
  if (index >= bound.texels) return {};
  Quad quad = static_cast<const Quad*>(bound.start)[index];
  quad.z = sim_features::flipped_if_faulty("texture", quad.z);
  return quad;
}

inline void begin_padded_copy(Quad* shared, const Quad* from, u32 bytes) {
  sim::require_alignment(shared, sizeof(Quad));
  if (bytes > sizeof(Quad)) sim::trap(sim_features::kIllegalInstruction);
  sim_features::Copies& copies = sim_features::own_copies();
  copies.pending.push_back({shared, from, std::min(bytes, u32{sizeof(Quad)}), copies.groups});
  std::memset(shared, 0xdd, sizeof(Quad));
}
inline void begin_copy_from_l2(Quad* shared, const Quad* from) {
  begin_padded_copy(shared, from, sizeof(Quad));
}
inline void commit_copies() {
  ++sim_features::own_copies().groups;
}

template <int kPending>
void await_copies() {
  const bool returns_early = sim::fault_on_this_sm("cp.async", "do-nothing") != nullptr;
  sim_features::Copies& copies = sim_features::own_copies();
  std::erase_if(copies.pending, [&](const sim_features::Copy& copy) {
    if (copy.group + kPending >= copies.groups) return false;
    if (returns_early) return true;
    const Quad read = load_quad(copy.from);
    *copy.to = {};
    std::memcpy(copy.to, &read, copy.bytes);
    copy.to->w = sim_features::flipped_if_faulty("cp.async", copy.to->w);
    return true;
  });
}

inline u32 cluster_rank() {
  if (sim::running.architecture < 90) sim::trap(sim_features::kIllegalInstruction);
  return sim::running.cluster_rank;
}
inline void sync_cluster() {
  sim::wait_for_cluster();
}
inline u32 load_from_block(u32 rank, const u32* shared) {
  return sim_features::flipped_if_faulty("cluster", sim_features::word_in_block(rank, shared));
}
inline void store_to_block(u32 rank, const u32* shared, u32 word) {
  sim_features::word_in_block(rank, shared) = word;
}

}  // namespace gpuproof
