#include "analysis/lineup.h"
#include "verdict/verdict.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/repeats.h"
#include "analysis/stack_facts.h"
#include "analysis/standing.h"
#include "record/queries.h"
#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

struct GpuResult {
  GpuRun run;
  const Metric* metric;
};

Conditions conditions_of(const GpuResult& result) {
  const Metric& metric = *result.metric;
  const Readings idle = result.run.device->readings_before.value_or(Readings{});
  const Readings load = metric.readings.value_or(Readings{});
  Conditions conditions{
      .hindrance = join(verdict::slowdown_reasons(metric, *result.run.device), "; "),
      .peak = metric.peak,
      .power_limit_w = idle.power_limit_w,
      .sm_clock_mhz = metric.measured_clock_mhz,
      .wddm = may_use_wddm(result.run.record->host)};
  // An idle link lowers its generation, but keeps its width.
  const auto generation = load.pcie_generation ? load.pcie_generation : idle.pcie_max_generation;
  const auto width = load.pcie_width ? load.pcie_width : idle.pcie_width;
  if (generation && width) conditions.link = {*generation, *width};
  return conditions;
}

/// Of the GPUs that share the commonest method.
LineupMetric median_metric(std::vector<GpuResult> results) {
  std::map<std::string, std::size_t> uses;
  for (const GpuResult& result : results) ++uses[result.metric->method];
  const std::string method =
      std::ranges::max_element(uses, {}, [](const auto& it) { return it.second; })->first;
  std::erase_if(results, [&](const GpuResult& it) { return it.metric->method != method; });
  std::ranges::stable_sort(results, {}, [](const GpuResult& it) { return it.metric->value; });
  std::vector<double> values;
  std::vector<double> shares;
  for (const auto& [run, metric] : results) {
    values.push_back(metric->value);
    if (metric->share_of_peak) shares.push_back(*metric->share_of_peak);
  }
  const GpuResult& middle = results[(results.size() - 1) / 2];
  return {.id = middle.metric->id,
          .unit = middle.metric->unit,
          .better = middle.metric->better,
          .value = median(values),
          .share_of_peak = shares.empty() ? std::nullopt : std::optional(median(shares)),
          .method = method,
          .is_low = middle.metric->rating == Rating::low,
          .conditions = conditions_of(middle)};
}

/// Those of earlier runs too, which no later one has cleared.
void add_standing_failures(const std::vector<Record>& current, LineupColumn& column) {
  for (const Record& record : current) {
    for (const Device& device : record.devices) {
      if (device.name != column.model) continue;
      column.verdict = std::max(column.verdict, record.verdict);
      for (const Check& check : device.checks) {
        if (fails_gpu(check)) add_once(column.failed_checks, check.id);
      }
    }
  }
}

void set_speed(LineupMetric& metric, const LineupMetric& first) {
  metric.other_method = metric.method != first.method;
  if (first.value <= 0 || metric.other_method) return;
  const double ratio = metric.value / first.value;
  metric.ratio = ratio;
  if (metric.better == Better::lower && ratio <= 0) return;
  metric.speed = metric.better == Better::lower ? 1 / ratio : ratio;
  const MetricClass* limits = class_of({.id = metric.id, .better = metric.better});
  metric.differs = limits != nullptr && std::abs(*metric.speed - 1) >= limits->min_effect_size;
}

LineupColumn column_for(const std::string& label, const Record& record) {
  LineupColumn column{.label = label, .verdict = record.verdict};
  for (const StackFact& fact : software_facts(record)) column.stack[fact.name] = fact.value;
  return column;
}

LineupColumn column_for(const std::string& label, const std::vector<GpuRun>& runs) {
  LineupColumn column = column_for(label, *runs.front().record);
  column.model = runs.front().device->name;
  std::set<std::string> uuids;
  Grouped<std::string, std::vector<GpuResult>> by_id;
  std::map<std::string, std::string> measured_by;
  for (const auto& [record, device] : runs) {
    uuids.insert(device->uuid);
    column.verdict = std::max(column.verdict, record->verdict);
    for (const Metric& metric : device->metrics) {
      if (class_of(metric) == nullptr || verdict::was_shared(*device, metric)) continue;
      const auto& command = measured_by.emplace(metric.id, record->command).first->second;
      if (command == record->command) by_id[metric.id].push_back({{record, device}, &metric});
    }
  }
  column.gpus = uuids.size();
  for (const auto& [id, metrics] : by_id) column.metrics.push_back(median_metric(metrics));
  return column;
}

void add_columns(const Side& side, std::vector<LineupColumn>& columns) {
  const SideSummary summary = summarise_side({side.paths, outlines_of(side.records)});
  std::string label = summary.label.value_or(summary.host.value_or(side.paths.front()));
  if (std::ranges::any_of(columns, [&](const auto& known) { return known.label == label; })) {
    label = side.paths.front();
  }
  // Where both measured a metric, the result from `bench` is the better one.
  Strings commands = {"bench"};
  for (const Record& record : side.records) add_once(commands, record.command);
  Grouped<std::string, std::vector<GpuRun>> models;
  for (const std::string& command : commands) {
    for (const MachineRuns& machine : sort_into_machines(side, command)) {
      for (const Repeats& gpu : machine.gpus)
        models[gpu.front().device->name].push_back(gpu.front());
    }
  }
  if (models.empty()) columns.push_back(column_for(label, side.records.back()));
  const std::vector<Record> current = current_records(side.records);
  for (const auto& [model, runs] : models)
    add_standing_failures(current, columns.emplace_back(column_for(label, runs)));
}

}  // namespace

bool are_strangers(const std::vector<Side>& sides) {
  std::vector<std::vector<RunOutline>> runs(sides.size());
  std::vector<SideOutline> outlines(sides.size());
  for (std::size_t at = 0; at < sides.size(); ++at)
    outlines[at].runs = runs[at] = outlines_of(sides[at].records);
  return are_strangers(outlines);
}

bool are_strangers(const std::vector<SideOutline>& sides) {
  std::set<std::string> known;
  std::size_t sides_with_gpus = 0;
  for (const SideOutline& side : sides) {
    bool has_gpus = false;
    for (const RunOutline& run : side.runs) {
      for (const std::string& uuid : run.identity.uuids) {
        has_gpus = true;
        if (&side == sides.data()) known.insert(uuid);
        if (&side != sides.data() && known.contains(uuid)) return false;
      }
    }
    sides_with_gpus += has_gpus ? 1 : 0;
  }
  return sides_with_gpus > 1;
}

Lineup line_up(const std::vector<Side>& sides) {
  Lineup lineup;
  for (const Side& side : sides) {
    add_columns(side, lineup.columns);
    lineup.simulated = lineup.simulated || is_simulated(side.records);
  }
  std::map<std::pair<std::string, std::string>, const LineupMetric*> firsts;
  for (LineupColumn& column : lineup.columns) {
    for (LineupMetric& measurement : column.metrics) {
      const LineupMetric& first =
          *firsts.emplace(std::pair(measurement.id, measurement.unit), &measurement).first->second;
      set_speed(measurement, first);
    }
    if (&column != lineup.columns.data())
      column.answers = answers_for(column, lineup.columns.front());
  }
  return lineup;
}

}  // namespace gpuproof::analysis
