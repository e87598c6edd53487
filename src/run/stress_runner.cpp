#include "run/stress_runner.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "record/metric.h"
#include "record/queries.h"
#include "record/replay.h"
#include "run/second_try.h"
#include "run/steps.h"
#include "validate/stress/loads.h"
#include "verdict/verdict.h"
#include "worker/registry.h"

namespace gpuproof::run {
namespace {

// Long enough for the hottest loads to bring a heat sink to its final temperature.
constexpr double kLongestCycle = 300;
constexpr double kSecondsBetweenCounters = 5;
// Loads go by the GPU's clock where that is ahead. A burn-in may lose no more than this by it.
constexpr double kMostSecondsAheadOfHost = 20;

std::vector<verdict::LoadSpeed> speeds_of(const std::list<LoadHistory>& loads,
                                          const Device& device) {
  std::vector<verdict::LoadSpeed> speeds;
  for (const LoadHistory& load : loads) {
    if (load.step.metrics.empty()) continue;
    speeds.push_back({load.step.id, find_by_id(device.metrics, load.step.metrics.front()),
                      load.step.judged_by_speed, load.retained_speed()});
  }
  return speeds;
}

}  // namespace

Check unfinished_check(const std::string& id) {
  return skipped_check(id, SkipReason::interrupted, "the run had not ended when this was saved");
}

StressRunner::StressRunner(GpuRunner& runner)
    : runner_(runner),
      device_(runner.device),
      request_(runner.supervisor.record.request),
      duration_(request_.duration_seconds.value()),
      timeline_(duration_) {
  for (const Step& step : std::span(worker::stress_steps()).subspan(1)) {
    if (step.reach == Reach::gpu && is_selected(step, request_)) loads_.emplace_back(step);
  }
}

std::optional<std::string> StressRunner::run() {
  show("starting", {}, {});
  context_check_ = runner_.run(worker::stress_steps().front(), Effort::brief).check;

  const double cycles = std::max(std::ceil(duration_ / kLongestCycle), 2.0);
  for (std::uint32_t cycle = 0; (std::exchange(is_gpu_clock_ahead_, false) || cycle < cycles) &&
                                std::ranges::any_of(loads_, &LoadHistory::wants_more);
       ++cycle) {
    // A GPU too slow for the duration still gets one whole cycle.
    if (cycle == 0 || elapsed_ < duration_) run_cycle(cycle, duration_ / cycles);
  }
  slowdown_reason_ = find_slowdown_reason();
  write_up(true);
  return slowdown_reason_;
}

/// Memory that others hold slows nothing, so where they do, it is seen whether they work.
std::optional<std::string> StressRunner::find_slowdown_reason() {
  double least_share = 1;
  for (const verdict::LoadSpeed& load : speeds_of(loads_, device_)) {
    if (load.is_gated && load.metric != nullptr)
      least_share = std::min(least_share, load.metric->share_of_peak.value_or(1));
  }
  if (const auto slowdown_reason = lasting_reason(runner_, least_share)) return slowdown_reason;
  if (device_.sharing == Sharing::unknown)
    return "it is not known whether others are using the GPU";
  if (may_use_wddm(runner_.supervisor.record.host)) return look_for_others(runner_);
  if (is_working(device_.readings_before.value_or(Readings{})) ||
      10 * heartbeats_with_newcomers_ > heartbeats_) {
    device_.sharing = Sharing::shared;
    return "others are using the GPU";
  }
  return device_.sharing == Sharing::shared ? look_for_others(runner_) : std::nullopt;
}

void StressRunner::run_cycle(std::uint32_t cycle, double seconds) {
  const auto weight_from = [&](auto first) {
    int weight = 0;
    for (; first != loads_.end(); ++first) weight += first->wants_more() ? first->step.weight : 0;
    return weight;
  };
  for (auto load = loads_.begin(); load != loads_.end(); ++load) {
    if (!load->wants_more()) continue;
    // One that overran takes from those after it, but no more than half of theirs.
    const double end = std::min((cycle + 1) * seconds, duration_);
    const double per_weight =
        std::max((end - elapsed_) / weight_from(load), seconds / 2 / weight_from(loads_.begin()));
    run_time_slice(*load, {.seconds = per_weight * load->step.weight,
                           .seconds_per_heartbeat = std::min(
                               {duration_ / 100, 1.0, runner_.supervisor.limits.step_seconds / 4}),
                           .cycle = cycle,
                           .memory_share = request_.memory_share,
                           .memory_bytes = request_.memory_bytes,
                           .resident_bytes = resident_bytes(),
                           .replay = request_.replay.value_or("")});
  }
}

/// Under WDDM, what CUDA calls free may count memory that other programs hold.
std::optional<std::uint64_t> StressRunner::resident_bytes() {
  if (!may_use_wddm(runner_.supervisor.record.host)) return std::nullopt;
  const Readings now = runner_.supervisor.nvml.read(device_).value_or(Readings{});
  const std::uint64_t total =
      now.memory_total_bytes.value_or(device_.attributes.value_or(DeviceAttributes{}).memory_bytes);
  return total -
         std::min(total, now.memory_used_bytes.value_or(0) + now.memory_reserved_bytes.value_or(0));
}

/// A load that was left out, or that has gone wrong, does not run beside another either.
LoadHistory* StressRunner::find_companion() {
  for (const char* id : {validate::kTensorLoad, validate::kFp32Load}) {
    for (LoadHistory& load : loads_) {
      if (load.step.id == id && load.wants_more()) return &load;
    }
  }
  return nullptr;
}

void StressRunner::run_time_slice(LoadHistory& load, TimeSlice time_slice) {
  const Instant began = Clock::now();
  const double began_at = elapsed_;
  LoadHistory* companion = find_companion();
  if (companion != nullptr) time_slice.companion = companion->step.id;
  Outcome outcome =
      runner_.run(load.step, time_slice, [&](const Heartbeat& heartbeat, const auto& readings) {
        const std::chrono::duration<double> by_host = std::chrono::system_clock::now() - began_;
        // The calendar can be set back, and the time under load cannot.
        elapsed_ = std::min(began_at + heartbeat.seconds,
                            std::max(elapsed_, by_host.count() + kMostSecondsAheadOfHost));
        is_gpu_clock_ahead_ |= elapsed_ < began_at + heartbeat.seconds;
        hear(load, heartbeat, readings);
      });
  outcome.check.seconds = std::max(elapsed_ - began_at, seconds_since(began));
  if (companion != nullptr && outcome.companion_check)
    add_outcome(*companion, {*outcome.companion_check});
  add_outcome(load, std::move(outcome));
  write_up(false);
}

void StressRunner::add_outcome(LoadHistory& load, Outcome outcome) {
  const bool has_failed = outcome.check.status == Status::fail;
  // One input, of a size that suited another moment, gives no speed to judge.
  if (request_.replay) outcome.metrics.clear();
  if (request_.replay && outcome.check.status == Status::pass)
    outcome.check.detail = "on the replayed input alone: " + outcome.check.detail;
  explain_replay(runner_.supervisor.record, {&device_}, outcome.check);
  if (has_failed) {
    outcome.check.detail +=
        fmt::format(" (after {:.0f} s{})", elapsed_,
                    temperature_ ? fmt::format(", at {} C", *temperature_) : "");
    runner_.supervisor.nvml.update_health(device_);
  }
  load.add(outcome);
  if (has_failed) timeline_.add({.seconds = elapsed_, .load = load.step.id, .errors = errors()});
}

void StressRunner::hear(LoadHistory& load, const Heartbeat& heartbeat,
                        const std::optional<Readings>& readings) {
  const Readings known = readings.value_or(Readings{});
  temperature_ = known.temperature_c;
  ++heartbeats_;
  const unsigned processes_before =
      device_.readings_before.value_or(Readings{}).compute_processes.value_or(0);
  if (known.compute_processes > processes_before + 1) ++heartbeats_with_newcomers_;
  timeline_.add({elapsed_, load.step.id, known.temperature_c, known.power_w, known.sm_clock_mhz,
                 load.add(heartbeat, readings), errors(),
                 known.throttle_reasons.value_or(Strings{})});
  if (heartbeat.rate > 0) show(load.step.id, {elapsed_, heartbeat.rate, heartbeat.unit}, known);
  if (elapsed_ - health_read_at_ >= kSecondsBetweenCounters) {
    health_read_at_ = elapsed_;
    runner_.supervisor.nvml.update_health(device_);
  }
  write_up(false);
}

void StressRunner::show(const std::string& load, const Heartbeat& heartbeat,
                        const Readings& readings) {
  const auto or_dash = [](const auto& value) {
    return value ? fmt::format("{:.0f}", static_cast<double>(*value)) : "-";
  };
  runner_.set_progress(
      load, static_cast<int>(std::min(heartbeat.seconds, duration_)), static_cast<int>(duration_),
      fmt::format("{:>3} C {:>4} W {:>4} MHz {:>13}  {}", or_dash(readings.temperature_c),
                  or_dash(readings.power_w), or_dash(readings.sm_clock_mhz),
                  heartbeat.rate > 0 ? format_value(heartbeat.rate) + " " + heartbeat.unit : "",
                  counted(errors(), "error")));
}

std::uint64_t StressRunner::errors() const {
  std::uint64_t count = 0;
  for (const LoadHistory& load : loads_) count += load.errors();
  return count;
}

void StressRunner::write_up(bool has_ended) {
  const bool was_stopped = runner_.supervisor.limits.stopped() && elapsed_ < duration_;
  device_.checks = {context_check_};
  device_.metrics.clear();
  auto load = loads_.begin();
  for (const Step& step : std::span(worker::stress_steps()).subspan(1)) {
    if (step.reach != Reach::gpu) continue;
    if (load == loads_.end() || &load->step != &step) {
      device_.checks.push_back(excluded_check(step.id));
      continue;
    }
    Outcome outcome = load->has_run() ? load->combined() : Outcome{{step.id}};
    if (outcome.check.status == Status::pass && (!has_ended || was_stopped)) {
      const Check skipped = has_ended ? stopped_check(step.id) : unfinished_check(step.id);
      std::tie(outcome.check.status, outcome.check.skip_reason, outcome.check.detail) =
          std::tie(skipped.status, skipped.skip_reason, skipped.detail);
    }
    device_.checks.push_back(outcome.check);
    device_.metrics.insert(device_.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());

    ++load;
  }
  if (!request_.replay) add_power();
  consult_reference_checks(worker::stress_steps(), device_);
  const Step speed{verdict::kSustainedSpeedCheck};
  // It costs no time, so only --skip leaves it out.
  device_.checks.push_back(
      !is_selected(speed, {.skip = request_.skip}) ? excluded_check(speed.id)
      : !has_ended                                 ? unfinished_check(speed.id)
      : was_stopped
          ? stopped_check(speed.id)
          : verdict::judge_sustained_speed(device_, speeds_of(loads_, device_), slowdown_reason_));
  device_.timeline = timeline_.points();
  runner_.publish();
}

void StressRunner::add_power() {
  const auto add = [&](const char* id, std::optional<double> watts, const std::string& what) {
    if (!watts) return;
    Metric power =
        measured(id, "W", Better::neither, *watts, what + ", against the default power limit");
    power.method = "full-width";
    set_peak(power, device_.readings_before.value_or(Readings{}).default_power_limit_w);
    device_.metrics.push_back(power);
  };
  std::optional<double> most;
  for (const LoadHistory& load : loads_) most = std::max(most, load.power_w());
  add("sustained.power", most, "the highest mean of any load");
  add("sustained.mean_power", timeline_.mean_power_w(), "the mean over all the time under load");
}

}  // namespace gpuproof::run
