#include "run/gpu_runner.h"

#include "catalog/metrics.h"
#include "record/host_limits.h"
#include "record/metric.h"
#include "record/queries.h"
#include "run/steps.h"
#include "verdict/verdict.h"

namespace gpuproof::run {
namespace {

constexpr int kMostHangsInARow = 3;

void add_hashes(const std::vector<OutputHash>& hashes, Device& device) {
  for (const OutputHash& hash : hashes) {
    std::vector<OutputHash>& known = device.hashes ? *device.hashes : device.hashes.emplace();
    if (OutputHash* earlier = find_by_id(known, hash.id)) {
      *earlier = with_earlier(hash, *earlier);
    } else {
      known.push_back(hash);
    }
  }
}

}  // namespace

GpuRunner::GpuRunner(Supervisor& run_supervisor, Device& own_device)
    : supervisor(run_supervisor), device(own_device), progress_{device_label(device)} {
  if (supervisor.record.stack.cuda_failure) obstacle_ = check_not_started("");
}

Outcome GpuRunner::run(const Step& step, Effort effort) {
  if (step.reads_under_load) effort = std::max(effort, Effort::quick);
  return carry_out(step, effort, {}, {});
}

Outcome GpuRunner::run(const Step& step, const TimeSlice& time_slice,
                       const HeartbeatListener& listener) {
  return carry_out(step, Effort::brief, time_slice, listener);
}

std::optional<Check> GpuRunner::obstacle() const {
  if (obstacle_ || !supervisor.limits.stopped()) return obstacle_;
  return stopped_check("");
}

Outcome GpuRunner::carry_out(const Step& step, Effort effort, const TimeSlice& time_slice,
                             const HeartbeatListener& listener) {
  Outcome outcome;
  if (const std::optional<Check> check = obstacle()) {
    outcome.check = *check;
  } else if (const auto failure = supervisor.nvml_failure_of(device)) {
    outcome.check = {.status = Status::fail,
                     .detail = "NVML counts this GPU but cannot reach it: " + failure->message,
                     .cause = FailureCause::gpu_unreachable};
    judge_lack_of_context(outcome.check);
  } else if (const auto why = why_no_second_worker(supervisor.record.host, device);
             why && step.needs_second_worker) {
    outcome.check = skipped_check(step.id, SkipReason::not_applicable, *why);
  } else {
    load_readings_.reset();
    const auto attendant = [&](const worker::WorkerMessage& message) { attend(message, listener); };
    const worker::WorkerResult result =
        step.needs_second_worker
            ? step_runner_.run_with_second_worker(step, device)
            : step_runner_.run(step, {&device}, {&device}, effort, time_slice, attendant);
    outcome = result.message.outcome;
    judge(result, is_advisory(step, supervisor.record.request), outcome.check);
  }
  if (is_advisory(step, supervisor.record.request)) outcome.check.advisory = true;
  if (step.experimental) {
    for (Metric& metric : outcome.metrics) metric.experimental = true;
  }
  outcome.check.id = step.id;
  has_failed_ |= outcome.check.status == Status::fail;
  if (!device.image) device.image = outcome.image;
  if (outcome.check.status == Status::pass) add_hashes(outcome.hashes, device);
  learn_from(outcome.metrics);
  return outcome;
}

void GpuRunner::learn_from(std::vector<Metric>& metrics) {
  for (Metric& metric : metrics) {
    verdict::add_readings(metric, device, load_readings_);
    if (verdict::is_throttled(metric, device)) metric.throttled_rounds = {0};
    // Only page-locked copies keep the link busy enough for it to be read at its fastest.
    if (!device.health || metric_info(metric.id).family != MetricFamily::pinned_copy) continue;
    std::optional<double>& bandwidth = device.health->load.host_bandwidth;
    bandwidth = std::max(bandwidth.value_or(0), metric.value);
  }
}

void GpuRunner::attend(const worker::WorkerMessage& message, const HeartbeatListener& listener) {
  const worker::MessageKind kind = message.kind;
  if (kind != worker::MessageKind::under_load && kind != worker::MessageKind::heartbeat) return;
  const std::optional<Readings> readings = supervisor.nvml.read(device);
  // A heartbeat without a rate may come when the GPU has no work.
  if (kind == worker::MessageKind::under_load || message.heartbeat.rate > 0) {
    load_readings_ = readings;
    if (readings && device.health) add_sample(device.health->load, *readings);
  }
  if (kind == worker::MessageKind::heartbeat) listener(message.heartbeat, readings);
}

void GpuRunner::judge(const worker::WorkerResult& result, bool advisory, Check& check) {
  // These say nothing of the GPU.
  if (result.ending == worker::Ending::stopped || comes_from_host(result.failure())) return;
  if (result.failure() && !step_runner_.has_started() && !advisory) {
    start_failure_ = result.failure();
    check.detail = "the GPU is accessible, but CUDA does not start on it: " + check.detail;
  }
  if (!advisory)
    hangs_in_a_row_ = result.ending == worker::Ending::timed_out ? hangs_in_a_row_ + 1 : 0;
  if (hangs_in_a_row_ == kMostHangsInARow) {
    obstacle_ = skipped_check("", SkipReason::blocked,
                              fmt::format("not tried after {} hangs in a row", kMostHangsInARow));
  }
  if (!result.message.has_context) judge_lack_of_context(check);
}

/// No later step could fare better, and a GPU that has failed need not be blamed twice.
void GpuRunner::judge_lack_of_context(Check& check) {
  const auto skip = [&](SkipReason reason, const std::string& why) {
    check.status = Status::skip;
    check.skip_reason = reason;
    check.detail = why + ": " + check.detail;
  };
  // The code for a refusal by the compute mode differs between drivers.
  const std::string mode = device.attributes ? device.attributes->compute_mode : "default";
  if (check.status != Status::skip && has_failed_) {
    skip(SkipReason::blocked, "no new context");
  } else if (check.status == Status::fail &&
             (mode == "prohibited" || (mode == "exclusive" && device.sharing == Sharing::shared))) {
    skip(SkipReason::busy, fmt::format("the GPU is in {} mode", mode));
  }
  obstacle_ = check.status == Status::skip
                  ? check
                  : skipped_check("", SkipReason::blocked, "there is no context");
  obstacle_->seconds = 0;
}

void GpuRunner::set_progress(const std::string& step, int done, int total,
                             const std::string& readings) {
  const std::scoped_lock lock(progress_mutex_);
  progress_ = {progress_.label, step, done, total, readings};
}

Progress GpuRunner::progress() const {
  const std::scoped_lock lock(progress_mutex_);
  return progress_;
}

void GpuRunner::finish() {
  retire_worker();
  if (has_failed_) supervisor.nvml.update_health(device);
  const Progress last = progress();
  set_progress("", last.total, last.total, last.readings);
}

}  // namespace gpuproof::run
