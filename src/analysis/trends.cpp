#include "analysis/trends.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "analysis/levels.h"
#include "analysis/standing.h"
#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

/// What judging a MetricHistory takes besides.
struct SeriesNoise {
  const MetricClass* limits = nullptr;
  std::vector<double> standard_errors{};
};

struct GpuTrace {
  GpuHistory history{};
  std::vector<std::pair<const Record*, const Device*>> setups{};  ///< of each run
  std::vector<SeriesNoise> noises{};                              ///< of each metric
  std::unordered_map<std::string, std::size_t> positions{};       ///< of the metrics
};

void add_result(GpuTrace& trace, const Record& record, const HistoryEntry::Result& result) {
  const bool quick = record.request.quick.value_or(false);
  const std::string key = result.id + '\n' + record.command + '\n' + result.unit + '\n' +
                          result.method + '\n' + result.workload + (quick ? "\nq" : "\n");
  std::vector<MetricHistory>& metrics = trace.history.metrics;
  const auto [known, is_new] = trace.positions.try_emplace(key, metrics.size());
  if (is_new) {
    metrics.push_back({result.id, record.command, result.unit, result.better, result.method,
                       result.workload, quick});
    trace.noises.push_back({result.limits});
  }
  metrics[known->second].runs.push_back(trace.history.runs.size() - 1);
  metrics[known->second].values.push_back(result.value);
  if (result.standard_error)
    trace.noises[known->second].standard_errors.push_back(*result.standard_error);
}

void add_count(GpuHistory& gpu, const char* id, double count) {
  CounterHistory* counter = find_by_id(gpu.counters, id);
  if (counter == nullptr) counter = &gpu.counters.emplace_back(CounterHistory{id});
  const double before = counter->values.empty() ? count : counter->values.back();
  const bool starts_afresh = counter->id == kXidCounter || count < before;
  const double rise = starts_afresh ? count : count - before;
  counter->runs.push_back(gpu.runs.size() - 1);
  counter->values.push_back(count);
  counter->increase += rise;
  if (rise > 0) counter->last_rise = counter->runs.back();
}

/// The latest comes first, and stands for the others of its kind.
void add_network_failure(const Digest& run, const Finding& finding,
                         std::vector<NetworkFailure>& failures) {
  const auto is_same = [&](const NetworkFailure& it) {
    return it.host == run.identity.host && it.id == finding.id;
  };
  if (std::ranges::none_of(failures, is_same))
    failures.push_back({run.identity.host, run.started_at, finding.id, finding.summary, run.path});
}

/// By the positions of the run and of the GPU in it.
std::set<std::pair<std::size_t, std::size_t>> failures_that_stand(
    const std::vector<const HistoryEntry*>& runs, std::vector<NetworkFailure>& of_network) {
  std::vector<Digest> digests;
  digests.reserve(runs.size());
  for (const HistoryEntry* run : runs) digests.push_back(run->checks);
  const FailureLedger ledger(digests);
  std::set<std::pair<std::size_t, std::size_t>> standing;
  for (const MachineRecords& machine : ledger.machines()) {
    for (const Failure& failure : ledger.standing(machine)) {
      const Digest& run = digests[failure.record];
      if (run.command == "network" && failure.gpu == nullptr && failure.finding != nullptr)
        add_network_failure(run, *failure.finding, of_network);
      const std::vector<GpuDigest>& gpus = run.gpus;
      for (std::size_t at = 0; at < gpus.size(); ++at) {
        if (failure.gpu != nullptr ? failure.gpu == &gpus[at] : gpus[at].verdict == Verdict::fail)
          standing.emplace(failure.record, at);
      }
    }
  }
  return standing;
}

void add_run(GpuTrace& trace, const HistoryEntry& entry, std::size_t position, bool still_fails) {
  const Record& record = entry.outline;
  const Device& device = record.devices[position];
  GpuHistory& gpu = trace.history;
  gpu.gpu = name_gpu(record, device);
  gpu.model = device.name;
  if (still_fails) gpu.standing_failures.push_back(gpu.runs.size());
  gpu.runs.push_back({record.started_at, record.command, device.verdict, record.label, entry.name,
                      entry.gpus[position].shared, entry.time});
  trace.setups.emplace_back(&record, &device);
  for (const auto& result : entry.gpus[position].results) add_result(trace, record, result);
  for (const auto& [id, count] : entry.gpus[position].counters) add_count(gpu, id, count);
}

double least_deviation_of(const SeriesNoise& noise, std::size_t runs) {
  const MetricClass& limits = *noise.limits;
  const bool shows_its_noise = runs >= kRunsThatShowNoise;
  const double drift = shows_its_noise ? limits.drift : limits.busy_drift.value_or(limits.drift);
  if (!noise.standard_errors.empty()) return std::hypot(drift, median(noise.standard_errors));
  return shows_its_noise ? drift : std::max(drift, limits.min_effect_size / 3);
}

/// Levels are logarithms of speed, whichever way the metric points.
double value_at_level(const MetricHistory& metric, double level) {
  return std::exp(metric.better == Better::higher ? level : -level);
}

/// Other work on a host slows a run or two, so a level of the host's takes three, unless it is
/// gross.
void drop_brief_levels(std::vector<Segment>& segments, const MetricClass& limits) {
  constexpr std::size_t kFewestRuns = 3;
  if (!limits.host_timed && !limits.busy_drift) return;
  const Segment longest = std::ranges::max(segments, {}, &Segment::runs);
  std::erase_if(segments, [&](const Segment& it) {
    const double slower = std::expm1(-std::abs(it.end - longest.end));
    return it.runs < kFewestRuns && it.first != longest.first && -slower < limits.gross;
  });
}

void add_shifts(MetricHistory& metric, const Segmentation& fit, const GpuTrace& trace) {
  const auto add = [&](ShiftKind kind, std::size_t from, std::size_t to, double before,
                       double after) {
    const double change = std::expm1(after - before);
    if (std::abs(change) < metric.threshold / 2) return;
    const auto [base, ours] = trace.setups[metric.runs[from]];
    const auto [next, theirs] = trace.setups[metric.runs[to]];
    metric.shifts.push_back({kind, metric.runs[from], metric.runs[to],
                             value_at_level(metric, before), value_at_level(metric, after), change,
                             all_changes(*base, ours, *next, theirs)});
  };
  const Segment* previous = nullptr;
  for (const Segment& it : fit.segments) {
    if (previous != nullptr && fit.tells_apart(it.start - previous->end, *previous, it))
      add(ShiftKind::step, previous->last, it.first, previous->end, it.start);
    add(ShiftKind::slope, it.first, it.last, it.start, it.end);
    previous = &it;
  }
}

void judge_course(MetricHistory& metric, const Segmentation& fit) {
  const Segment& latest = fit.segments.back();
  metric.level = value_at_level(metric, latest.end);
  metric.change = std::expm1(latest.end - fit.segments.front().start);
  double worst = 0;
  for (const Segment& it : fit.segments) {
    const double difference = latest.end - std::max(it.start, it.end);
    // A slope was significant when it was fitted.
    if (&it == &latest || fit.tells_apart(difference, it, latest))
      worst = std::min(worst, std::expm1(difference));
  }
  if (-worst >= metric.threshold) {
    metric.status = Course::regressed;
    metric.change = worst;
  } else if (!metric.shifts.empty()) {
    metric.status = metric.change >= metric.threshold ? Course::improved : Course::changed;
  } else {
    metric.status = metric.values.size() > 1 ? Course::steady : Course::one_run;
  }
}

void judge_series(GpuTrace& trace, std::size_t position, const Thresholds& thresholds,
                  std::size_t all_series) {
  MetricHistory& metric = trace.history.metrics[position];
  const SeriesNoise& noise = trace.noises[position];
  metric.threshold = with_thresholds(*noise.limits, metric.id, thresholds).min_effect_size;
  std::vector<double> levels = metric.values;
  for (double& it : levels) it = metric.better == Better::higher ? std::log(it) : -std::log(it);
  Segmentation fit = segment(levels, least_deviation_of(noise, levels.size()), all_series);
  metric.noise = fit.deviation;
  drop_brief_levels(fit.segments, *noise.limits);
  add_shifts(metric, fit, trace);
  judge_course(metric, fit);
}

/// A new method starts a new series, and must not hide a loss that no method explains.
void judge_across_methods(GpuTrace& trace, std::size_t position) {
  MetricHistory& metric = trace.history.metrics[position];
  if (metric.status == Course::regressed) return;
  for (const MetricHistory& old : trace.history.metrics) {
    if (old.id != metric.id || old.method == metric.method || old.command != metric.command ||
        old.unit != metric.unit || old.workload != metric.workload || old.quick != metric.quick ||
        old.runs.back() >= metric.runs.front())
      continue;
    const double ratio = metric.level / old.level;
    const double change = (metric.better == Better::higher ? ratio : 1 / ratio) - 1;
    const double gross =
        gross_across_methods(*trace.noises[position].limits, metric.id, old.method, metric.method);
    if (-change < std::max(gross, metric.threshold)) continue;
    const auto [base, ours] = trace.setups[old.runs.back()];
    const auto [next, theirs] = trace.setups[metric.runs.front()];
    metric.shifts.insert(metric.shifts.begin(),
                         {ShiftKind::step, old.runs.back(), metric.runs.front(), old.level,
                          metric.level, change, all_changes(*base, ours, *next, theirs)});
    metric.status = Course::regressed;
    metric.change = change;
    return;
  }
}

/// A copy of a file is no second run.
std::vector<const HistoryEntry*> in_order_without_copies(const std::vector<HistoryEntry>& entries) {
  std::vector<const HistoryEntry*> order;
  order.reserve(entries.size());
  for (const HistoryEntry& entry : entries) order.push_back(&entry);
  std::ranges::stable_sort(order, {}, &HistoryEntry::time);
  std::unordered_map<std::string, int> seen;
  std::erase_if(order, [&](const HistoryEntry* entry) {
    const Record& it = entry->outline;
    return seen[fmt::format("{} {} {} {} {} {}", entry->time, it.command, it.request.seed,
                            it.seconds, it.host.name,
                            it.devices.empty() ? "" : it.devices.front().uuid)]++ > 0;
  });
  return order;
}

Verdict verdict_of_history(const GpuHistory& gpu) {
  const auto has = [&](Course course) {
    return std::ranges::count(gpu.metrics, course, &MetricHistory::status);
  };
  if (has(Course::regressed) > 0 || !gpu.standing_failures.empty()) return Verdict::fail;
  return has(Course::one_run) < std::ssize(gpu.metrics) ? Verdict::pass : Verdict::unproven;
}

}  // namespace

History trace_history(const std::vector<HistoryEntry>& entries, const Thresholds& thresholds) {
  const std::vector<const HistoryEntry*> order = in_order_without_copies(entries);
  History history{.records = order.size()};
  std::vector<GpuTrace> traces;
  std::unordered_map<std::string, std::size_t> by_uuid;
  const auto standing = failures_that_stand(order, history.network_failures);
  for (std::size_t run = 0; run < order.size(); ++run) {
    const Record& record = order[run]->outline;
    history.simulated |= record.simulated;
    std::erase(history.hosts_without_gpus, record.host.name);
    if (record.devices.empty()) history.hosts_without_gpus.push_back(record.host.name);
    for (std::size_t at = 0; at < record.devices.size(); ++at) {
      const auto [known, is_new] = by_uuid.try_emplace(record.devices[at].uuid, traces.size());
      add_run(is_new ? traces.emplace_back() : traces[known->second], *order[run], at,
              standing.contains({run, at}));
    }
  }
  std::size_t all_series = 0;
  for (const GpuTrace& trace : traces) all_series += trace.noises.size();
  const bool has_all = !traces.empty() && history.hosts_without_gpus.empty();
  history.verdict = has_all ? Verdict::pass : Verdict::unproven;
  if (!history.network_failures.empty()) history.verdict = Verdict::fail;
  for (GpuTrace& trace : traces) {
    for (std::size_t at = 0; at < trace.noises.size(); ++at)
      judge_series(trace, at, thresholds, all_series);
    for (std::size_t at = 0; at < trace.noises.size(); ++at) judge_across_methods(trace, at);
    trace.history.verdict = verdict_of_history(trace.history);
    history.verdict = std::max(history.verdict, trace.history.verdict);
    history.gpus.push_back(std::move(trace.history));
  }
  return history;
}

}  // namespace gpuproof::analysis
