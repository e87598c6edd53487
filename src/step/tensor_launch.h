// A tensor kernel with one exact problem, for checks and benchmarks.
#pragma once

#include "step/tensor_problem.h"

namespace gpuproof {

class TensorLaunch {
 public:
  /// Throws Skip if the GPU lacks the instruction, or this build its kernel.
  TensorLaunch(StepContext& context, const TensorKind& kind, u32 waves = 1);

  Grid grid() const { return grid_; }
  void launch(u32 iterations) const;
  void poison_answers() const { answers_.fill(kPoison); }
  /// `iterations` are those of the last launch. Throws Failure if a block did not finish.
  void add_answers(SmTally& tally, u32 iterations) const;

 private:
  const TensorKind& kind_;
  Function<kernels::TensorArguments> function_;
  Grid grid_;
  u32 seed_;
  DeviceBuffer<u32> input_;
  DeviceBuffer<u32> answers_;
  DeviceBuffer<kernels::BlockPlace> places_;
};

}  // namespace gpuproof
