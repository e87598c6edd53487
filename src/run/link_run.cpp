// Steps that take several GPUs run one at a time, so that each has its links to itself.
#include <algorithm>
#include <set>
#include <utility>

#include "record/host_limits.h"
#include "record/metric.h"
#include "record/queries.h"
#include "run/rounds.h"
#include "run/step_runner.h"
#include "run/steps.h"
#include "verdict/verdict.h"
#include "worker/registry.h"

namespace gpuproof::run {
namespace {

constexpr const char* kMulticastCheck = "peer.multicast";

/// Why a GPU can have no links tested, as a check without an id.
std::optional<Check> find_obstacle(const Supervisor& supervisor, const Device& device) {
  if (supervisor.record.stack.cuda_failure) return check_not_started("");
  if (device.mig_index)
    return skipped_check("", SkipReason::not_applicable, "a MIG instance has no peers");
  if (supervisor.limits.stopped()) return stopped_check("");
  const bool has_wrong_data = std::ranges::any_of(device.checks, [](const Check& check) {
    return check.status == Status::fail &&
           (check_family(check.id) == "copy" || check.id == "kernel.native");
  });
  const bool is_blocked =
      std::ranges::count(device.checks, SkipReason::blocked, &Check::skip_reason) > 0;
  if (device.checks.front().status != Status::pass || (device.health && device.health->lost) ||
      is_blocked || has_wrong_data)
    return skipped_check("", SkipReason::blocked, "the GPU does not work by itself");
  return std::nullopt;
}

/// Whether a check that took no further than `reach` has failed. A library's failure may be the
/// library's own.
bool has_failed_within(Reach reach, const Device& device) {
  return std::ranges::any_of(device.checks, [&](const Check& check) {
    if (check.status != Status::fail || check.id == verdict::kSustainedSpeedCheck) return false;
    const Step& step = worker::step_named(check.id);
    return step.reach <= reach && step.library.empty();
  });
}

void put_check(Device& device, const Check& check) {
  Check* earlier = find_by_id(device.checks, check.id);
  (earlier != nullptr ? *earlier : device.checks.emplace_back()) = check;
}

/// For the GPU at that place among those that the step ran on.
void put_outcome(Device& device, const Outcome& outcome, std::size_t place) {
  Check& check = device.checks.emplace_back(outcome.check);
  const bool has_its_own = place < outcome.metrics_by_gpu.size();
  const std::vector<Metric>& metrics =
      has_its_own ? outcome.metrics_by_gpu[place] : outcome.metrics;
  if (has_its_own && check.status == Status::pass) check.detail = describe_metrics(metrics);
  device.metrics.insert(device.metrics.end(), metrics.begin(), metrics.end());
  for (const Curve& curve : outcome.curves)
    (device.curves ? *device.curves : device.curves.emplace()).push_back(curve);
}

/// Why CUDA did not start, if the GPUs that the worker saw can be why.
std::optional<FailedStep> start_failure_of(const worker::WorkerResult& result) {
  const auto failure = result.failure();
  const bool counts = failure && failure->phase == Phase::starting_cuda && failure->cause &&
                      failure->cause != FailureCause::gpu_not_listed && !comes_from_host(failure);
  return counts ? failure : std::nullopt;
}

class LinkRun {
 public:
  LinkRun(Supervisor& supervisor, const Group& gpus, const ProgressListener& listener,
          TimeSlice time_slice)
      : supervisor_(supervisor),
        gpus_(gpus),
        runner_(supervisor),
        listener_(listener),
        time_slice_(std::move(time_slice)) {
    // Both directions of a pair come together, so that a worker which sees only the two does for
    // both.
    for (std::size_t first = 0; first < gpus.size(); ++first) {
      for (std::size_t second = first + 1; second < gpus.size(); ++second) {
        pairs_.push_back({{gpus[first], gpus[second]}});
        pairs_.push_back({{gpus[second], gpus[first]}});
      }
    }
  }

  void run_pairs(const std::vector<const Step*>& steps, int rounds) {
    const int total = rounds * static_cast<int>(pairs_.size());
    for (int done = 0; done < total; ++done) {
      Pair& pair = pairs_[done % pairs_.size()];
      if (&pair == pairs_.data()) runner_.retire_worker();
      listener_(
          {{"links", device_label(*pair.gpus.front()) + " to " + device_label(*pair.gpus.back()),
            done, total}});
      for (const Step* step : steps) {
        Rounds& so_far = pair.rounds[step->id];
        if (!so_far.wants_more()) continue;
        Outcome outcome = run(*step, pair.gpus);
        // A load's time starts anew at each heartbeat.
        if (outcome.check.status == Status::pass)
          outcome.check.seconds = std::max(outcome.check.seconds, time_slice_.seconds);
        if (outcome.peer_access) pair.peer_access = outcome.peer_access;
        so_far.add(outcome);
      }
    }
    record_links(steps);
  }

  /// A GPU that has failed would spoil it for all, so it is left out. What one of a library's
  /// collectives has shown holds for its others, each of which could cost as many deadlines.
  void run_on_all(const Step& step, int rounds) {
    if (std::exchange(library_, step.library) != step.library || step.library.empty()) {
      spoilers_.clear();
      failed_step_.clear();
    }
    const auto has_failed = [](const Check& check) {
      return check.status == Status::fail && check.cause != FailureCause::library_required;
    };
    Group able = sound_gpus();
    Outcome outcome = failed_step_.empty()
                          ? run_rounds(step, able, rounds)
                          : Outcome{skipped_check(step.id, SkipReason::blocked,
                                                  "not tried after " + failed_step_ + " failed")};
    if (has_failed(outcome.check)) {
      retest_alone(able);
      const bool has_bad_gpu = able != sound_gpus() || find_cause(step, able, outcome.check);
      if (has_bad_gpu) {
        able = sound_gpus();
        outcome = run_rounds(step, able, rounds);
      }
    }
    if (has_failed(outcome.check)) failed_step_ = step.id;
    for (Device* device : gpus_) {
      if (const auto place = std::ranges::find(able, device); place != able.end()) {
        put_outcome(*device, outcome, place - able.begin());
      } else if (find_by_id(device->checks, step.id) == nullptr) {
        device->checks.push_back(
            skipped_check(step.id, SkipReason::not_applicable, "left out after its failure"));
      }
    }
  }

  /// A GPU that has died explains why CUDA did not start on all.
  void finish() {
    if (dead_.empty()) supervisor_.record.stack.joint_cuda_failure = joint_failure_;
  }

 private:
  struct Pair {
    Group gpus;
    std::optional<bool> peer_access{};
    std::map<std::string, Rounds> rounds{};
  };

  Group sound_gpus() {
    Group sound = gpus_;
    std::erase_if(sound, [&](const Device* device) {
      return spoilers_.contains(device) || has_given_up(*device) ||
             has_failed_within(Reach::pair, *device);
    });
    return sound;
  }

  Outcome run_rounds(const Step& step, const Group& gpus, int rounds) {
    if (gpus.size() < 2)
      return {skipped_check(step.id, SkipReason::not_applicable, "no other GPU can be its peer")};
    Rounds so_far;
    std::vector<Rounds> by_gpu;
    for (int round = 0; round < rounds && so_far.wants_more(); ++round) {
      listener_({{"links", step.id, round, rounds}});
      const Outcome outcome = run(step, gpus);
      so_far.add(outcome);
      const auto& own = outcome.metrics_by_gpu;
      by_gpu.resize(std::max(by_gpu.size(), own.size()));
      for (std::size_t place = 0; place < by_gpu.size(); ++place)
        by_gpu[place].add({outcome.check, place < own.size() ? own[place] : std::vector<Metric>{}});
      runner_.retire_worker();
    }
    Outcome combined = so_far.combined();
    for (const Rounds& own : by_gpu) combined.metrics_by_gpu.push_back(own.combined().metrics);
    return combined;
  }

  /// Tries each GPU by itself, once, and says whether one failed. A GPU may have died since its own
  /// checks, or those may have been left out.
  bool retest_alone(const Group& gpus) {
    bool has_found_one = false;
    for (Device* device : gpus) {
      if (!retested_.insert(device).second) continue;
      runner_.retire_worker();
      StepRunner alone(supervisor_);
      for (const char* id : {kContextCheck, "copy.pageable", "copy.device", "speed.dram"}) {
        const Check check = alone.run(worker::step_named(id), {device}, {device}, Effort::brief)
                                .message.outcome.check;
        if (check.status == Status::pass) continue;
        if (check.status == Status::fail) {
          put_check(*device, check);
          dead_.insert(device);
          has_found_one = true;
        }
        break;
      }
    }
    return has_found_one;
  }

  /// For a collective that failed on GPUs which work alone. Says whether one GPU is the cause.
  bool find_cause(const Step& step, const Group& gpus, Check failure) {
    if (!step.library.empty()) {
      const Check multicast = run_rounds(worker::step_named(kMulticastCheck), gpus, 1).check;
      if (multicast.status == Status::fail) {
        for (Device* device : gpus) put_check(*device, multicast);
        return false;
      }
    }
    Device* spoiler = find_spoiler(step, gpus);
    if (spoiler == nullptr) return false;
    failure.detail += "; it passes without this GPU";
    put_check(*spoiler, failure);
    spoilers_.insert(spoiler);
    return true;
  }

  /// The one GPU without which the step passes, and with which it fails beside different partners.
  /// It grows a group that works, so that few tries can cost a whole deadline.
  Device* find_spoiler(const Step& step, const Group& gpus) {
    if (gpus.size() < 3) return nullptr;
    const auto gives = [&](Status status, const Group& some) {
      return run_rounds(step, some, 1).check.status == status;
    };
    std::vector<Group> seeds = {{gpus[0], gpus[1]}, {gpus[gpus.size() - 2], gpus.back()}};
    if (gpus.size() == 3) seeds.push_back({gpus[0], gpus[2]});
    const auto seed =
        std::ranges::find_if(seeds, [&](const Group& pair) { return gives(Status::pass, pair); });
    if (seed == seeds.end()) return nullptr;
    Group good = *seed;
    Device* suspect = nullptr;
    for (Device* device : gpus) {
      if (std::ranges::count(good, device) > 0) continue;
      good.push_back(device);
      if (gives(Status::pass, good)) continue;
      if (suspect != nullptr) return nullptr;
      suspect = device;
      good.pop_back();
    }
    const bool is_confirmed = suspect != nullptr && gives(Status::fail, {good[0], suspect}) &&
                              gives(Status::fail, {good[1], suspect});
    return is_confirmed ? suspect : nullptr;
  }

  Outcome run(const Step& step, const Group& gpus) {
    if (supervisor_.limits.stopped()) return {stopped_check(step.id)};
    if (gpus.size() == 2 && breakdowns_[gpus.front()].contains(gpus.back()))
      return {skipped_check(step.id, SkipReason::blocked, "not tried after a breakdown")};
    for (const Device* device : gpus) {
      if (!has_given_up(*device)) continue;
      return {skipped_check(step.id, SkipReason::blocked,
                            "not tried after a breakdown on " + device_label(*device))};
    }
    const worker::WorkerResult result = run_in_worker(step, gpus);
    const Outcome& outcome = result.message.outcome;
    const auto start_failure = start_failure_of(result);
    if (outcome.check.status == Status::fail && (step.reach == Reach::pair || start_failure)) {
      // One that was tried before may have died since.
      if (result.has_broken_down()) {
        for (const Device* device : gpus) retested_.erase(device);
      }
      if (retest_alone(gpus)) return outcome;
      if (start_failure) {
        joint_failure_ = start_failure;
        return {skipped_check(step.id, SkipReason::not_started,
                              "CUDA does not start on these GPUs together")};
      }
    }
    if (step.reach == Reach::pair) {
      const bool broke_down = outcome.check.skip_reason != SkipReason::host_limit &&
                              result.ending != worker::Ending::stopped && result.has_broken_down();
      note(gpus.front(), gpus.back(), broke_down);
      note(gpus.back(), gpus.front(), broke_down);
    }
    return outcome;
  }

  /// Making contexts is slow, so one worker sees all the GPUs for as long as that goes well. If
  /// CUDA does not start so, as with one dead GPU, each pair gets a worker that sees no others.
  worker::WorkerResult run_in_worker(const Step& step, const Group& gpus) {
    Group visible = gpus_;
    std::erase_if(visible, [&](const Device* device) { return dead_.contains(device); });
    if (step.reach == Reach::pair && !keeps_pairs_apart_ && visible.size() > gpus.size()) {
      worker::WorkerResult result = runner_.run(step, gpus, visible, Effort::brief, time_slice_);
      if (result.message.outcome.check.phase != Phase::starting_cuda) return result;
      keeps_pairs_apart_ = true;
      joint_failure_ = start_failure_of(result);
    }
    return runner_.run(step, gpus, gpus, Effort::brief, time_slice_);
  }

  void note(const Device* own, const Device* partner, bool broke_down) {
    if (broke_down) {
      breakdowns_[own].insert(partner);
    } else {
      breakdowns_[own].clear();
      have_worked_.insert(own);
    }
  }

  /// Each further try may cost a whole deadline, so a GPU is given up when work has broken down
  /// with three partners in a row, or with two that have worked with others.
  bool has_given_up(const Device& device) {
    const std::set<const Device*>& partners = breakdowns_[&device];
    const auto has_worked = [&](const Device* partner) { return have_worked_.contains(partner); };
    return dead_.contains(&device) || partners.size() >= 3 ||
           std::ranges::count_if(partners, has_worked) >= 2;
  }

  void record_links(const std::vector<const Step*>& steps) {
    std::ranges::sort(pairs_, {}, &Pair::gpus);
    std::vector<GpuLink>& links = supervisor_.record.links.emplace();
    for (const Pair& pair : pairs_) {
      const Device& from = *pair.gpus.front();
      const Device& to = *pair.gpus.back();
      GpuLink link = {from.uuid, to.uuid, supervisor_.nvml.topology(from, to), pair.peer_access};
      for (const Step* step : steps) {
        const Outcome outcome = pair.rounds.at(step->id).combined();
        link.checks.push_back(outcome.check);
        link.metrics.insert(link.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());
      }
      links.push_back(link);
    }
    verdict::mark_odd_links(supervisor_.record);
    for (const Device* device : gpus_) {
      if (has_failed_within(Reach::gpu, *device)) verdict::excuse_links_of(*device, links);
    }
    for (const Step* step : steps) {
      for (Device* device : gpus_)
        verdict::sum_up_links(supervisor_.record, step->id, step->metrics, *device);
    }
  }

  Supervisor& supervisor_;
  Group gpus_;
  StepRunner runner_;
  const ProgressListener& listener_;
  TimeSlice time_slice_;  // of a load, on each link
  std::vector<Pair> pairs_;
  bool keeps_pairs_apart_ = false;
  std::map<const Device*, std::set<const Device*>> breakdowns_;
  std::set<const Device*> have_worked_;
  std::set<const Device*> retested_;
  std::set<const Device*> dead_;  // that failed the retest
  // Of the collectives of one library.
  std::string library_;
  std::set<const Device*> spoilers_;
  std::string failed_step_;
  std::optional<FailedStep> joint_failure_;
};

}  // namespace

void run_links(Supervisor& supervisor, const std::vector<Step>& steps, int rounds,
               const ProgressListener& listener, const TimeSlice& time_slice) {
  Record& record = supervisor.record;
  if (record.devices.size() < 2) return;
  Group able;
  std::map<Device*, Check> obstacles;
  for (Device& device : record.devices) {
    if (const auto obstacle = find_obstacle(supervisor, device)) {
      obstacles[&device] = *obstacle;
    } else {
      able.push_back(&device);
    }
  }
  if (able.size() == 1)
    obstacles[able.front()] =
        skipped_check("", SkipReason::not_applicable, "no other GPU can be its peer");

  std::vector<const Step*> for_pairs;
  std::vector<const Step*> for_all;
  for (const Step& step : steps) {
    if (step.reach == Reach::gpu) continue;
    if (!is_selected(step, record.request)) {
      for (Device& device : record.devices) device.checks.push_back(excluded_check(step.id));
      continue;
    }
    (step.reach == Reach::pair ? for_pairs : for_all).push_back(&step);
    for (const auto& [device, obstacle] : obstacles)
      device->checks.emplace_back(obstacle).id = step.id;
  }
  if (able.size() < 2) return;
  LinkRun run(supervisor, able, listener, time_slice);
  if (!for_pairs.empty()) run.run_pairs(for_pairs, rounds);
  for (const Step* step : for_all) run.run_on_all(*step, rounds);
  run.finish();
}

void try_gpus_together(Supervisor& supervisor) {
  Group able;
  for (Device& device : supervisor.record.devices) {
    if (!find_obstacle(supervisor, device)) able.push_back(&device);
  }
  if (able.size() < 2) return;
  supervisor.record.stack.joint_cuda_failure = start_failure_of(
      StepRunner(supervisor)
          .run(worker::step_named(kContextCheck), {able.front()}, able, Effort::brief));
}

}  // namespace gpuproof::run
