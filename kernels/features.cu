#include "kernels/feature_intrinsics.h"
#include "kernels/features.h"
#include "kernels/pattern.h"
#include "kernels/unit_frame.h"

namespace gpuproof {
namespace kernels {

extern "C" __global__ void unit_all_shared(UnitArguments args) {
  run_unit(args, [&](u32* answer) {
    u32* words = dynamic_shared_words();
    const u32 seed = args.input[0];
    const u32 count = args.input[1];
    u32 state = 0;
    // The second pass stores the complement, so that every bit holds both values.
#pragma unroll 1
    for (u32 pass = 0; pass < 2; ++pass) {
#pragma unroll 1
      for (u32 index = threadIdx.x; index < count; index += kUnitThreads) {
        words[index] = pattern_word(seed, index) ^ (0U - pass);
      }
      sync_block();
#pragma unroll 1
      for (u32 index = threadIdx.x; index < count; index += kUnitThreads) {
        state = scramble(state + load_shared(&words[count - 1 - index]));
      }
      sync_block();
    }
    answer[threadIdx.x] = state;
  });
}

extern "C" __global__ void unit_texture(TextureArguments args) {
  run_unit(args.unit, [&](u32* answer) {
    u32 state = 0;
#pragma unroll 1
    for (u32 index = threadIdx.x; index < kTexels; index += kUnitThreads) {
      state = fold_quad(scramble(state), fetch_texel(args.texture, index));
    }
    answer[threadIdx.x] = state;
  });
}

}  // namespace kernels
}  // namespace gpuproof
