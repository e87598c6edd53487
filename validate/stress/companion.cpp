#include "validate/stress/companion.h"

#include <algorithm>
#include <utility>

#include "validate/stress/loads.h"

namespace gpuproof::validate {

Companion::Companion(StepContext& context, Pacer& pacer)
    : context_(context),
      gpu_(context.gpu),
      pacer_(pacer),
      check_{context.settings.time_slice.companion},
      stream_(gpu_.make_stream()),
      fence_(gpu_.make_event()),
      slots_{{{gpu_.make_event(), gpu_.make_event()}, {gpu_.make_event(), gpu_.make_event()}}} {
  if (check_.id.empty()) return;
  BlockLoad load = check_.id == kTensorLoad ? heaviest_load(context.gpu) : fp32_load(context.gpu);
  // A full wave would leave no registers for another kernel's blocks, and the two would take turns.
  const auto sms = static_cast<u32>(gpu_.attributes().sm_count);
  load.grid.blocks = sms * std::max(load.grid.blocks / sms / 2, 1U);
  load.launch = [this, launch_kernel = load.launch](const BlockLaunch& arguments) {
    order_streams(stream_.get(), gpu_.stream());
    return launch_kernel(arguments);
  };
  batches_.emplace(context, std::move(load), stream_.get(), check_);
}

void Companion::start() {
  if (!batches_ || !pacer_.is_measuring()) return;
  bytes_per_second_ = 1e9 * pacer_.stop_measuring();
  context_.doing("with " + check_.id + " beside it");
}

void Companion::accompany(double bytes) {
  // The expected time rests on the speed alone, so that a GPU which runs the two by turns is not
  // given ever longer launches.
  constexpr double kSlowdown = 1.25;
  if (bytes_per_second_ == 0 || context_.outcome.companion_check) return;
  const double seconds = kSlowdown * bytes / bytes_per_second_;
  if (seconds_ahead_ < seconds / 2) launch(seconds);
  seconds_ahead_ -= seconds;
}

std::string Companion::finish() {
  collect(1 - next_slot_);
  return seconds_per_iteration_ ? ", in part beside " + check_.id : "";
}

/// Each launch waits for the other load's work so far, whose further work waits for the launch. Its
/// blocks so meet an empty GPU and spread evenly, and the other load's fill the room that is left.
void Companion::launch(double seconds) {
  constexpr double kLongestLaunch = 0.08;
  seconds = std::clamp(seconds, pacer_.launch_seconds(), kLongestLaunch);
  const int slot = std::exchange(next_slot_, 1 - next_slot_);
  Slot& own = slots_.at(slot);
  const auto iterations = static_cast<u32>(std::clamp<double>(
      seconds / seconds_per_iteration_.value_or(seconds), 1, batches_->largest_size()));
  seconds_ahead_ = iterations * seconds_per_iteration_.value_or(0);
  own.batch = {batches_->draw_seed(context_), iterations};
  batches_->prepare(slot, own.batch);
  order_streams(gpu_.stream(), stream_.get());
  gpu_.driver.event_record(own.began.get(), stream_.get());
  batches_->enqueue(slot);
  gpu_.driver.event_record(own.ended.get(), stream_.get());
  // Under WDDM, work waits on the host until something asks after it.
  gpu_.driver.event_query.succeeds(own.ended.get());
  collect(next_slot_);
}

void Companion::collect(int slot) {
  Slot& own = slots_.at(slot);
  const Batch batch = std::exchange(own.batch, {});
  if (batch.size == 0) return;
  gpu_.driver.event_synchronize(own.ended.get());
  const double seconds = gpu_.seconds_between(own.began.get(), own.ended.get());
  if (seconds > 0) seconds_per_iteration_ = seconds / batch.size;
  if (context_.outcome.companion_check) return;

  const auto give_up = [&](Status status, const std::exception& cause) {
    check_.status = status;
    check_.detail = fmt::format("{}, beside {}", cause.what(), context_.outcome.check.id);
    context_.outcome.companion_check = check_;
    context_.doing("");
  };
  try {
    check_or_rerun(gpu_, stream_.get(), *batches_, slot, batch, check_);
  } catch (const Failure& failure) {
    check_.cause = failure.cause;
    give_up(Status::fail, failure);
  } catch (const OutsideBound& error) {
    give_up(Status::error, error);
  }
}

void Companion::order_streams(CUstream first, CUstream waiting) const {
  gpu_.driver.event_record(fence_.get(), first);
  gpu_.driver.stream_wait(waiting, fence_.get(), 0U);
}

}  // namespace gpuproof::validate
