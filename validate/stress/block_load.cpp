#include "validate/stress/block_load.h"

#include <algorithm>
#include <span>
#include <utility>

namespace gpuproof::validate {

using kernels::BlockPlace;

BlockBatches::BlockBatches(StepContext& context, BlockLoad load, CUstream stream, Check& check)
    : context_(context),
      load_(std::move(load)),
      stream_(stream),
      check_(check),
      input_(context.gpu, load_.make_problem(0, 1).input.size()),
      results_(context.gpu, answer_words() + load_.grid.blocks * sizeof(BlockPlace) / sizeof(u32)),
      slots_{make_slot(), make_slot()} {}

void BlockBatches::prepare(int slot, Batch batch) {
  Slot& own = slots_.at(slot);
  own.known = load_.make_problem(batch.seed, batch.size);
  own.iterations = batch.size;
  std::ranges::copy(own.known.input, own.input.words().begin());
  std::ranges::fill(own.results.words(), kPoison);
}

double BlockBatches::enqueue(int slot) {
  const Driver& driver = context_.gpu.driver;
  const Slot& own = slots_.at(slot);
  driver.copy_to_device(input_.address(), own.input.words().data(), input_.bytes(), stream_);
  driver.set_words(results_.address(), kPoison, results_.size(), stream_);
  auto* places = reinterpret_cast<BlockPlace*>(results_.data() + answer_words());
  const double work = load_.launch({stream_, load_.grid, own.known.input, input_.data(),
                                    results_.data(), places, own.iterations});
  driver.copy_to_host(own.results.words().data(), results_.address(), results_.bytes(), stream_);
  return work;
}

void BlockBatches::check(int slot) {
  const Slot& own = slots_.at(slot);
  const std::span<const u32> results = own.results.words();
  const auto* places = reinterpret_cast<const BlockPlace*>(&results[answer_words()]);
  tally_.add(own.known, {places, load_.grid.blocks}, results.first(answer_words()));
  // A rerun starts from a clean tally.
  if (tally_.has_wrong_answers())
    std::exchange(tally_, {}).conclude(context_.gpu, check_, load_.unit);
}

std::string sustain(StepContext& context, Pacer& pacer, const BlockLoad& load, double until) {
  BlockBatches batches(context, load);
  Pipeline(context, batches).run_until(pacer, until);
  return batches.conclude();
}

std::string replay_one_of(StepContext& context, const LoadInput& input,
                          const std::vector<BlockLoad>& phases) {
  Strings names;
  for (const BlockLoad& load : phases) names.push_back(load.phase);
  Pacer pacer(context, "TFLOP/s", false);
  std::string detail = sustain(context, pacer, phases[find_replayed_phase(input, names)]);
  pacer.finish();
  return detail;
}

}  // namespace gpuproof::validate
