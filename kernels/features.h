// Known-answer kernels for the ways in which data reaches an SM. validate/sm_data_paths.cpp has
// their host references.
#pragma once

#include "kernels/units.h"

namespace gpuproof {
namespace kernels {

/// The input is a seed, and the number of words of shared memory that the launch has.
GPUPROOF_KERNEL(features, unit_all_shared, UnitArguments);

constexpr u32 kTexelsPerThread = 4;
constexpr u32 kTexels = kUnitThreads * kTexelsPerThread;
struct TextureArguments {
  UnitArguments unit;
  u64 texture;  ///< over the input, with a Quad for a texel
};
GPUPROOF_KERNEL(features, unit_texture, TextureArguments);

/// The input is a Quad for each thread, for each stage of a pipeline.
constexpr u32 kCopyStages = 2;
GPUPROOF_KERNEL(features_sm80, unit_async_copy, UnitArguments);

/// The answer is the input.
constexpr u32 kBulkUnitQuads = 256;
GPUPROOF_KERNEL(features_sm90, unit_bulk_copy, UnitArguments);

/// An H100 has an even number of SMs in each GPC, so clusters of two can reach them all.
constexpr u32 kClusterBlocks = 2;
constexpr u32 kClusterSharedBytes = 2 * kUnitThreads * sizeof(u32);
GPUPROOF_KERNEL(features_sm90, unit_cluster, UnitArguments);

/// A change to any one word changes the result.
GPUPROOF_SHARED_FUNCTION u32 fold_quad(u32 state, Quad quad) {
  return (((state * 31 + quad.x) * 31 + quad.y) * 31 + quad.z) * 31 + quad.w;
}

}  // namespace kernels
}  // namespace gpuproof
