#include "kernels/bulk_intrinsics.h"
#include "kernels/feature_intrinsics.h"
#include "kernels/features.h"
#include "kernels/pattern.h"
#include "kernels/unit_frame.h"

namespace gpuproof {
namespace kernels {

extern "C" __global__ void unit_bulk_copy(UnitArguments args) {
  constexpr u32 kMostTries = 1 << 22;  // a load that never comes leaves the answer poisoned
  struct alignas(128) Staging {
    Quad tile[kBulkUnitQuads];
    u64 barrier;
  };
  __shared__ Staging shared;
  run_unit(args, [&](u32* answer) {
    if (threadIdx.x != 0) return;
    begin_bulk_load(shared.tile, reinterpret_cast<const Quad*>(args.input), sizeof shared.tile,
                    &shared.barrier);
#pragma unroll 1
    for (u32 tries = 0; tries < kMostTries; ++tries) {
      if (!try_await_bulk_load(&shared.barrier)) continue;
      bulk_store(reinterpret_cast<Quad*>(answer), shared.tile, sizeof shared.tile);
      return;
    }
  });
}

// Each block reads the next one's shared memory, and writes to it. A word carries the rank of its
// writer, so an access that stays within the block gives a wrong answer. No barrier is conditional.
extern "C" __global__ void unit_cluster(UnitArguments args) {
  run_unit(args, [&](u32* answer) {
    u32* offered = dynamic_shared_words();
    u32* received = offered + kUnitThreads;
    const u32 rank = cluster_rank();
    const u32 next = (rank + 1) % kClusterBlocks;
    const u32 previous = (rank + kClusterBlocks - 1) % kClusterBlocks;
    offered[threadIdx.x] = args.input[threadIdx.x] + rank;
    received[threadIdx.x] = 0;
    sync_cluster();
    const u32 read = load_from_block(next, &offered[kUnitThreads - 1 - threadIdx.x]) - next;
    store_to_block(next, &received[threadIdx.x], scramble(read) + rank);
    sync_cluster();  // which also keeps a block alive while its memory is in use
    answer[threadIdx.x] = load_shared(&received[threadIdx.x]) - previous;
  });
}

}  // namespace kernels
}  // namespace gpuproof
