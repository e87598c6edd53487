#include "run/runs.h"

#include <algorithm>

#include "record/replay.h"
#include "run/steps.h"
#include "run/stress_runner.h"
#include "util/usage_error.h"
#include "verdict/verdict.h"
#include "worker/registry.h"

namespace gpuproof::run {
namespace {

void check_memory_size(const Record& record) {
  const auto wanted = record.request.memory_bytes;
  for (const Device& device : record.devices) {
    const auto total = device.readings_before.value_or(Readings{}).memory_total_bytes;
    if (wanted && total && *wanted > *total) {
      throw UsageError(fmt::format(
          "--memory asks for {}, and {} has {} in all. A share such as 90% fits every GPU.",
          byte_size(*wanted), device_label(device), byte_size(*total)));
    }
  }
}

bool loads_only_links(const Request& request) {
  return std::ranges::none_of(worker::stress_steps(), [&](const Step& step) {
    return step.weight > 0 && is_selected(step, request);
  });
}

/// The record as it stands. While the links are still to come, no GPU has passed.
Record record_so_far(Supervisor& supervisor) {
  Record record = supervisor.snapshot();
  for (const Step& step : worker::stress_steps()) {
    if (step.reach == Reach::gpu || record.devices.size() < 2 || !is_selected(step, record.request))
      continue;
    for (Device& device : record.devices) device.checks.push_back(unfinished_check(step.id));
  }
  return record;
}

/// Links are loaded one at a time, so their time comes after the duration and takes no heat from
/// it.
TimeSlice time_slice_of_a_link(const Record& record, const worker::Limits& limits) {
  constexpr double kShareOfDuration = 0.05;
  constexpr double kMostSeconds = 300;
  double seconds = record.request.duration_seconds.value();
  if (!loads_only_links(record.request)) {
    seconds = std::min(kShareOfDuration * seconds, kMostSeconds);
    if (limits.deadline) seconds = std::min(seconds, -seconds_since(*limits.deadline) / 2);
  }
  const auto gpus = static_cast<double>(record.devices.size());
  return {.seconds = seconds / std::max(gpus * (gpus - 1), 1.0),
          .seconds_per_heartbeat = std::min(1.0, limits.step_seconds / 4),
          .replay = record.request.replay.value_or("")};
}

}  // namespace

std::vector<Step> stress_checks() {
  std::vector<Step> steps = worker::stress_steps();
  steps.push_back(
      {.id = verdict::kSustainedSpeedCheck,
       .summary = "The loads' speed against their start, the GPU's peak and its neighbours"});
  return steps;
}

void run_stress(Record& record, const worker::Limits& limits, const ProgressListener& listener,
                const std::function<void(Record)>& save) {
  check_selection(stress_checks(), record.request);
  Supervisor supervisor(record, limits);
  check_memory_size(record);
  if (record.devices.size() == 1 && loads_only_links(record.request))
    throw UsageError("only the links between GPUs were chosen, and this run has one GPU.");
  save(record);

  // Early deaths are the likeliest, so the first saves come closest together.
  const Instant began = Clock::now();
  Instant next_save = seconds_from_now(1);
  std::vector<std::optional<std::string>> reasons(record.devices.size());
  supervisor.run_on_each_gpu(
      [&](GpuRunner& runner) {
        reasons.at(&runner.device - record.devices.data()) = StressRunner(runner).run();
      },
      [&](const std::vector<Progress>& progress) {
        listener(progress);
        if (Clock::now() < next_save || limits.stopped()) return;
        save(record_so_far(supervisor));
        next_save = seconds_from_now(std::clamp(seconds_since(began) / 10, 1.0, 5.0));
      });
  // A link can take the machine down, and what the GPUs have shown should outlive that.
  if (record.devices.size() > 1 && !limits.stopped()) save(record_so_far(supervisor));
  run_links(supervisor, worker::stress_steps(), 1, listener, time_slice_of_a_link(record, limits));
  explain_replays_of_links(record);
  supervisor.finish();
  verdict::compare_with_neighbours(record, reasons);
}

}  // namespace gpuproof::run
