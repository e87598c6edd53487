#include "kernels/feature_intrinsics.h"
#include "kernels/features.h"
#include "kernels/pattern.h"
#include "kernels/unit_frame.h"

namespace gpuproof {
namespace kernels {

// As the main loop of a GEMM does, it uses one stage while the next is on its way, and pads the
// ragged edge of a tile with zeros.
extern "C" __global__ void unit_async_copy(UnitArguments args) {
  __shared__ Quad stages[kCopyStages][kUnitThreads];
  run_unit(args, [&](u32* answer) {
    const u32 mine = threadIdx.x;
    const u32 theirs = kUnitThreads - 1 - mine;
    const Quad* from = reinterpret_cast<const Quad*>(args.input) + mine;
    begin_copy_from_l2(&stages[0][mine], from);
    commit_copies();
    begin_padded_copy(&stages[1][mine], from + kUnitThreads, mine % 5 * 4);
    commit_copies();

    await_copies<1>();
    sync_block();
    const u32 state = scramble(fold_quad(0, load_shared(&stages[0][theirs])));
    await_copies<0>();
    sync_block();
    answer[mine] = fold_quad(state, load_shared(&stages[1][theirs]));
  });
}

}  // namespace kernels
}  // namespace gpuproof
