#include "step/tensor_launch.h"

#include <algorithm>

#include "kernels/basic.h"
#include "step/kernel_loop.h"

namespace gpuproof {
namespace {

Function<kernels::TensorArguments> load_or_skip(Gpu& gpu, const TensorKind& kind) {
  if (!kind.exists_on(gpu.capability()))
    throw Skip(SkipReason::not_applicable, "this GPU has no " + kind.instruction());
  if (!gpu.has_image(kind.kernel.family) && gpu.has_image(kernels::identify.family)) {
    throw Skip(SkipReason::build_limit,
               fmt::format("this build has no kernel for {} that runs on {} with this driver",
                           kind.instruction(), Target{gpu.capability()}.name()));
  }
  return gpu.load(kind.kernel);
}

}  // namespace

TensorLaunch::TensorLaunch(StepContext& context, const TensorKind& kind, u32 waves)
    : kind_(kind),
      function_(load_or_skip(context.gpu, kind)),
      grid_{waves * full_wave(context.gpu, function_, kind.shape.block_threads).blocks,
            kind.shape.block_threads},
      seed_(context.fresh_seed()),
      input_(context.gpu, kind.make_problem(seed_, 0).input),
      answers_(context.gpu, grid_.size()),
      places_(context.gpu, grid_.blocks) {}

void TensorLaunch::launch(u32 iterations) const {
  function_.launch(grid_,
                   kind_.arguments(input_.data(), answers_.data(), places_.data(), iterations));
}

void TensorLaunch::add_answers(SmTally& tally, u32 iterations) const {
  const std::vector<u32> answers = answers_.download();
  const auto given_up = std::ranges::count(answers, kernels::kGaveUp) / grid_.threads;
  if (given_up > 0) {
    throw Failure(fmt::format("{} did not finish within {} ms in {} of {} blocks",
                              kind_.instruction(), kernels::kTcgen05MostWaitMs, given_up,
                              grid_.blocks));
  }
  tally.add(kind_.make_problem(seed_, iterations), places_.download(), answers);
}

}  // namespace gpuproof
