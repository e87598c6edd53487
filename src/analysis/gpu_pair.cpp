#include "analysis/judge.h"
#include "record/queries.h"
#include "verdict/verdict.h"

#include <algorithm>

#include "analysis/stack_facts.h"
#include "record/names.h"

namespace gpuproof::analysis {
namespace {

bool has_run(const Check* check) {
  return check != nullptr && check->status != Status::skip && check->status != Status::error;
}

/// From best to worst.
int rank(const Check& check) {
  if (check.status == Status::pass) return 0;
  if (check.status == Status::warn) return 1;
  return check.status == Status::fail ? 3 : 2;
}

/// A fault that comes and goes counts against the new side, and does not clear it.
const Check* pick_check(const Repeats& repeats, const std::string& id, bool worst) {
  const Check* picked = nullptr;
  for (const GpuRun& run : repeats) {
    const Check* check = find_by_id(run.device->checks, id);
    if (check == nullptr || check->skip_reason == SkipReason::excluded) continue;
    if (picked == nullptr ||
        (worst ? rank(*check) > rank(*picked) : rank(*check) < rank(*picked))) {
      picked = check;
    }
  }
  return picked;
}

bool any_matches(const Strings& patterns, const std::string& id) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return glob_matches(pattern, id) || glob_matches(pattern + ".*", id);
  });
}

/// A finished run lists each check of its build, even those that it skipped.
bool is_unknown_to_new_build(const GpuPair& pair, const Check& check) {
  const auto& [base, old] = pair.before.front();
  const auto& [next, now] = pair.after.front();
  return !check.also && are_from_other_builds(*base, *old, *next, *now) &&
         !next->unfinished.value_or(false) && !next->stopped_by && !now->checks.empty() &&
         has_run(&check) && find_by_id(now->checks, check.id) == nullptr;
}

/// The id of the user's command that gave the check or the metric on the old side.
std::optional<std::string> command_behind(const GpuPair& pair, const std::string& id) {
  for (const GpuRun& run : pair.before) {
    if (!run.record->request.also) continue;
    if (has_command(run.record->request, id)) return id;
    if (const Metric* metric = find_by_id(run.device->metrics, id)) return metric->also;
  }
  return std::nullopt;
}

/// A record does not say which check takes which metric. But if a check that was asked for did not
/// give its metric, that check has changed its status, and is held against the run.
bool is_left_out(const GpuPair& pair, const std::string& id) {
  const Request& request = pair.after.front().record->request;
  if (const auto command = command_behind(pair, id)) return !has_command(request, *command);
  if (any_matches(request.skip, id)) return true;
  const Check* own = find_by_id(pair.after.front().device->checks, id);
  if (own != nullptr && is_advisory(*own)) return true;
  // `bench` has a check of a kernel only to go with the user's commands, if they are all it runs.
  if (own == nullptr && pair.before.front().record->request.also && check_family(id) == "kernel")
    return true;
  const auto is_unknown = [&](const Check& check) { return is_unknown_to_new_build(pair, check); };
  if (own == nullptr && std::ranges::any_of(pair.before.front().device->checks, is_unknown)) {
    return true;
  }
  if (any_matches(request.only, id)) return false;
  for (const Check& check : pair.after.front().device->checks) {
    if (check.skip_reason == SkipReason::excluded &&
        has_run(pick_check(pair.before, check.id, false))) {
      return true;
    }
  }
  return !request.only.empty() && request.only != pair.before.front().record->request.only;
}

/// The latest run that has the metric, and the rounds of those that measured it in the same way.
struct Pooled {
  const Metric* metric = nullptr;
  std::vector<double> rounds{};
  bool busy = false;
};

Pooled pool(const Repeats& repeats, const std::string& id) {
  Pooled pooled;
  // Runs on an idle GPU go first, and the others are used only if there is none.
  for (const bool busy : {false, true}) {
    for (const GpuRun& run : repeats) {
      const Metric* metric = find_by_id(run.device->metrics, id);
      if (metric == nullptr || verdict::was_shared(*run.device, *metric) != busy) continue;
      if (pooled.metric == nullptr) pooled = {metric, {}, busy};
      if (metric->workload != pooled.metric->workload || metric->unit != pooled.metric->unit ||
          metric->method != pooled.metric->method) {
        continue;
      }
      pooled.rounds.insert(pooled.rounds.end(), metric->rounds.begin(), metric->rounds.end());
      if (metric->rounds.empty()) pooled.rounds.push_back(metric->value);
    }
    if (pooled.metric != nullptr) break;
  }
  return pooled;
}

std::optional<std::string> find_obstacle(const Pooled& before, const Pooled& after) {
  if (before.metric == nullptr || after.metric == nullptr) return std::nullopt;
  if (before.busy || after.busy) return "others were using the GPU";
  if (before.metric->unit != after.metric->unit || before.metric->better != after.metric->better) {
    return "measured in another unit";
  }
  if (before.metric->workload == after.metric->workload) return std::nullopt;
  return before.metric->method == after.metric->method ? "measured at another size"
                                                       : kMethodChanged;
}

std::optional<double> gross_if_method_changed(const MetricClass& limits, const Metric* before,
                                              const Metric* after) {
  if (before == nullptr || after == nullptr || before->method == after->method) return std::nullopt;
  return gross_across_methods(limits, after->id, before->method, after->method);
}

template <class Item>
Strings ids_in(const GpuPair& pair, std::vector<Item> Device::* items) {
  Strings ids;
  for (const Repeats* repeats : {&pair.before, &pair.after}) {
    for (const GpuRun& run : *repeats) {
      for (const Item& item : run.device->*items) add_once(ids, item.id);
    }
  }
  return ids;
}

}  // namespace

std::vector<CheckChange> GpuPair::check_changes(Strings& left_out) const {
  const auto status = [](const Check* check) { return check ? name_of(check->status) : "absent"; };
  std::vector<CheckChange> changes;
  for (const std::string& id : ids_in(*this, &Device::checks)) {
    const Check* old = pick_check(before, id, false);
    const Check* now = pick_check(after, id, true);
    if (now == nullptr && !has_run(old)) continue;
    if (now == nullptr &&
        (find_by_id(after.front().device->checks, id) != nullptr || is_left_out(*this, id))) {
      add_once(left_out, id);
      continue;
    }
    const bool fails = now != nullptr && now->status == Status::fail;
    if (!fails && (old == nullptr || status(old) == status(now))) continue;
    const bool failed = old != nullptr && old->status == Status::fail;
    const bool counts = !is_advisory(now != nullptr ? *now : *old);
    changes.push_back(
        {.id = id,
         .before = status(old),
         .after = status(now),
         .regressed = counts && ((fails && !failed) || (has_run(old) && !has_run(now))),
         .detail = now != nullptr && now->status != Status::pass ? now->detail : ""});
  }
  return changes;
}

std::vector<MetricPair> GpuPair::metric_pairs(const Thresholds& thresholds,
                                              Strings& left_out) const {
  const bool stack_changed = !setup_changes(*before.front().record, before.front().device,
                                            *after.front().record, after.front().device)
                                  .empty();
  std::vector<MetricPair> pairs;
  for (const std::string& id : ids_in(*this, &Device::metrics)) {
    Pooled old = pool(before, id);
    Pooled now = pool(after, id);
    const Metric* metric = now.metric != nullptr ? now.metric : old.metric;
    const MetricClass* limits = class_of(*metric);
    if (limits == nullptr) continue;
    if (now.metric == nullptr && is_left_out(*this, id)) {
      add_once(left_out, id);
      continue;
    }
    pairs.push_back({metric, with_thresholds(*limits, id, thresholds), std::move(old.rounds),
                     std::move(now.rounds), find_obstacle(old, now), stack_changed,
                     gross_if_method_changed(*limits, old.metric, now.metric)});
  }
  return pairs;
}

}  // namespace gpuproof::analysis
