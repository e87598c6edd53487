#include "validate/stress/batches.h"

#include <algorithm>

#include "step/sm_tally.h"

namespace gpuproof::validate {
namespace {

bool is_wrong_again(const Gpu& gpu, CUstream stream, Batches& batches, int slot, Batch batch) {
  batches.prepare(slot, batch);
  batches.enqueue(slot);
  gpu.driver.stream_synchronize(stream);
  try {
    batches.check(slot);
  } catch (const Failure&) {
    return true;
  } catch (const OutsideBound&) {
    return true;
  }
  return false;
}

}  // namespace

void check_or_rerun(const Gpu& gpu, CUstream stream, Batches& batches, int slot, Batch batch,
                    Check& check) {
  constexpr int kReruns = 5;
  try {
    batches.check(slot);
  } catch (const Failure&) {
    // The record is of the first mismatch, whatever the reruns note.
    Check first = check;
    Replay& replay = first.replay.emplace();
    replay.input = LoadInput{check.id, batches.phase(), batch.seed, batch.size}.text();
    for (; replay.reruns < kReruns; ++replay.reruns) {
      check = first;
      if (is_wrong_again(gpu, stream, batches, slot, batch)) ++replay.wrong_reruns;
    }
    check = first;
    throw;
  }
}

std::optional<LoadInput> replayed_input(const StepContext& context) {
  return LoadInput::parse(context.settings.time_slice.replay);
}

std::size_t find_replayed_phase(const LoadInput& input, const Strings& phases) {
  const auto found = std::ranges::find(phases, input.phase);
  if (found != phases.end()) return static_cast<std::size_t>(found - phases.begin());
  throw Skip(SkipReason::blocked, fmt::format("the input is for {}, and here this load has only {}",
                                              input.phase, join_as_prose(phases)));
}

}  // namespace gpuproof::validate
