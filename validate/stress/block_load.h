// Load from one of our own kernels: each launch has fresh input, each block's answer is held
// against the host's or the other blocks', and each block says on which SM it ran.
#pragma once

#include <array>
#include <span>

#include "step/sm_tally.h"
#include "validate/stress/pipeline.h"

namespace gpuproof::validate {

struct BlockLaunch {
  CUstream stream;
  Grid grid;
  std::span<const u32> host_input;
  const u32* input;
  u32* answers;
  kernels::BlockPlace* places;
  u32 iterations;
};

struct BlockLoad {
  std::string phase{};
  std::string unit{};  ///< for messages: "the FP32 unit"
  Grid grid{};
  u32 words_per_thread = 1;  ///< of the answer
  u32 most_iterations = 0;
  std::function<KnownAnswer(u32 seed, u32 iterations)> make_problem{};
  /// Returns the operations in the launch.
  std::function<double(const BlockLaunch&)> launch{};
};

class BlockBatches : public Batches {
 public:
  /// Wrong answers are noted in `check`.
  BlockBatches(StepContext& context, BlockLoad load, CUstream stream, Check& check);
  BlockBatches(StepContext& context, BlockLoad load)
      : BlockBatches(context, std::move(load), context.gpu.stream(), context.outcome.check) {}

  std::string phase() const override { return load_.phase; }
  void prepare(int slot, Batch batch) override;
  double enqueue(int slot) override;
  void check(int slot) override;
  u32 largest_size() const override { return load_.most_iterations; }

  /// The check's detail.
  std::string conclude() const { return tally_.conclude(context_.gpu, check_, load_.unit); }

 private:
  struct Slot {
    PinnedWords input;
    PinnedWords results;
    KnownAnswer known{};
    u32 iterations = 0;
  };
  std::size_t answer_words() const { return load_.grid.size() * load_.words_per_thread; }
  Slot make_slot() const {
    return {{context_.gpu, input_.size()}, {context_.gpu, results_.size()}};
  }

  StepContext& context_;
  BlockLoad load_;
  CUstream stream_;
  Check& check_;
  DeviceBuffer<u32> input_;
  DeviceBuffer<u32> results_;  // the answers, and then the places
  std::array<Slot, kSlots> slots_;
  SmTally tally_;
};

/// Runs the load until that share of the time slice has passed, and returns the check's detail.
std::string sustain(StepContext& context, Pacer& pacer, const BlockLoad& load, double until = 1);

/// Spends the time slice on the replayed input, in whichever of these phases it is for.
std::string replay_one_of(StepContext& context, const LoadInput& input,
                          const std::vector<BlockLoad>& phases);

}  // namespace gpuproof::validate
