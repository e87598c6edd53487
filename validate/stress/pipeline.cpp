#include "validate/stress/pipeline.h"

#include <algorithm>
#include <cmath>

namespace gpuproof::validate {

Pipeline::Pipeline(StepContext& context, Batches& batches)
    : context_(context),
      gpu_(context.gpu),
      batches_(batches),
      slots_{{{gpu_.make_event(), gpu_.make_event()}, {gpu_.make_event(), gpu_.make_event()}}} {
  const auto input = replayed_input(context);
  if (!input) return;
  find_replayed_phase(*input, {batches.phase()});
  if (input->size > batches.largest_size()) {
    throw Skip(SkipReason::blocked, fmt::format("the input's size is {}, and {} takes at most {}",
                                                input->size, input->phase, batches.largest_size()));
  }
  replayed_ = {input->seed, input->size};
}

void Pipeline::run_until(Pacer& pacer, double share) {
  run(pacer, [&](double seconds) { return pacer.is_past(share, seconds); });
}

void Pipeline::run(Pacer& pacer, const std::function<bool(double)>& is_done) {
  double seconds = std::isinf(seconds_per_unit_) ? calibrate(pacer) : 0;
  if (!pacer.is_measuring() && seconds > 0 && is_done(seconds)) return;
  pacer.start_clock();

  int slot = 0;
  enqueue(slot, pacer.launch_seconds());
  while (!is_done(seconds)) {
    enqueue(1 - slot, pacer.launch_seconds());
    seconds = collect(slot, pacer, true);
    slot = 1 - slot;
  }
  collect(slot, pacer, true);
}

double Pipeline::calibrate(Pacer& pacer) {
  constexpr int kMostTries = 8;
  double seconds = 0;
  for (int tries = 0; tries < kMostTries && seconds < pacer.launch_seconds() / 2 &&
                      slots_.front().batch.size < batches_.largest_size();
       ++tries) {
    enqueue(0, pacer.launch_seconds());
    seconds = collect(0, pacer, false);
  }
  return seconds;
}

void Pipeline::run_once(Pacer& pacer, double seconds) {
  if (std::isinf(seconds_per_unit_)) calibrate(pacer);
  enqueue(0, seconds);
  collect(0, pacer, true);
}

void Pipeline::enqueue(int slot, double seconds) {
  Slot& own = slots_.at(slot);
  const auto size =
      static_cast<u32>(std::clamp<double>(seconds / seconds_per_unit_, 1, batches_.largest_size()));
  own.batch = replayed_.value_or(Batch{batches_.draw_seed(context_), size});
  batches_.prepare(slot, own.batch);
  gpu_.driver.event_record(own.began.get(), gpu_.stream());
  own.work = batches_.enqueue(slot);
  gpu_.driver.event_record(own.ended.get(), gpu_.stream());
  // Under WDDM, work waits on the host until something asks after it.
  gpu_.driver.event_query.succeeds(own.ended.get());
}

double Pipeline::collect(int slot, Pacer& pacer, bool counts) {
  const Slot& own = slots_.at(slot);
  gpu_.driver.event_synchronize(own.ended.get());
  const double seconds = gpu_.seconds_between(own.began.get(), own.ended.get());
  check_or_rerun(gpu_, gpu_.stream(), batches_, slot, own.batch, context_.outcome.check);
  pacer.add(seconds, counts ? own.work : 0);
  if (seconds > 0) seconds_per_unit_ = seconds / own.batch.size;
  return seconds;
}

}  // namespace gpuproof::validate
