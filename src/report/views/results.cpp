// The table of verify and stress.
#include <algorithm>
#include <array>
#include <utility>

#include "catalog/metrics.h"
#include "record/metric.h"
#include "report/views/health.h"
#include "report/views/run_sections.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

Row check_cells(const Record& record, const std::string& id) {
  Row cells;
  for (const Device& device : record.devices) {
    const Check* check = find_by_id(device.checks, id);
    Cell cell = status_cell(check);
    if (check != nullptr && check->status == Status::pass && check->sms &&
        check->sms->reached < check->sms->total) {
      cell.text += fmt::format(" {}/{}", check->sms->reached, check->sms->total);
    }
    cells.push_back(cell);
  }
  return cells;
}

bool is_for_other_gpus(const Record& record, const std::string& id) {
  return std::ranges::all_of(record.devices, [&](const Device& device) {
    const Check* check = find_by_id(device.checks, id);
    return check != nullptr && check->skip_reason == SkipReason::not_applicable;
  });
}

/// A family whose checks all came out alike takes one row, and those that these GPUs lack another.
void add_check_rows(const Record& record, Table& table) {
  Grouped<std::pair<std::string, bool>, Strings> families;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (check.skip_reason != SkipReason::excluded && !is_absent_and_optional(check))
        add_once(families[{check_family(check.id), is_for_other_gpus(record, check.id)}], check.id);
    }
  }
  for (const auto& [family, ids] : families) {
    Table rows;
    for (const std::string& id : ids) rows.push_back(check_cells(record, id));
    const bool alike = ids.size() > 1 && std::equal(rows.begin() + 1, rows.end(), rows.begin());
    for (std::size_t i = 0; i < (alike ? 1 : ids.size()); ++i) {
      rows[i].insert(rows[i].begin(),
                     {alike ? fmt::format("{}.* ({})", family.first, ids.size()) : ids[i]});
      table.push_back(rows[i]);
    }
  }
}

/// The narrow table has each share of the peak below its value.
void add_metric_rows(const MetricRow& row, Section& section) {
  Row wide = {{row.id.ends_with(row.unit) ? row.id : row.id + " " + row.unit}};
  Row narrow = wide;
  Row shares = {{"  of peak", Tone::faint}};
  for (const Metric* metric : row.metrics) {
    wide.push_back(narrow.emplace_back(metric_cell(metric)));
    shares.emplace_back();
    if (metric == nullptr) continue;
    add_shared_footnote(*metric, section);
    if (!metric->share_of_peak) continue;
    shares.back() = {format_share(*metric->share_of_peak), Tone::faint};
    wide.back().text += fmt::format(" ({} of peak)", shares.back().text);
  }
  section.table.push_back(wide);
  section.narrow_table.push_back(narrow);
  if (wide != narrow) section.narrow_table.push_back(shares);
}

constexpr std::array kLoadRows = {"memory tested", "  of the free", "  rounds", "hottest",
                                  "lowest clock"};

Row load_cells(const Device& device) {
  Row cells(kLoadRows.size(), status_cell(nullptr));
  for (const Check& check : device.checks) {
    if (!check.memory) continue;
    cells[0] = {byte_size(check.memory->tested_bytes)};
    cells[1] = {format_share(share_tested(*check.memory))};
    cells[2] = {std::to_string(check.memory->rounds)};
    break;
  }
  if (!device.health) return cells;
  const LoadReadings& load = device.health->load;
  if (load.peak_temperature_c) cells[3] = {fmt::format("{} C", *load.peak_temperature_c)};
  if (load.lowest_sm_clock_mhz) cells[4] = {fmt::format("{} MHz", *load.lowest_sm_clock_mhz)};
  return cells;
}

void add_load_rows(const Record& record, Table& table) {
  bool is_first = true;
  for (std::size_t i = 0; i < kLoadRows.size(); ++i) {
    Row row = heading_of({kLoadRows[i]});
    bool is_known = false;
    for (const Device& device : record.devices)
      is_known |= row.emplace_back(load_cells(device)[i]) != status_cell(nullptr);
    if (!is_known) continue;
    if (std::exchange(is_first, false)) table.emplace_back();
    table.push_back(row);
  }
}

}  // namespace

double share_tested(const MemoryCoverage& memory) {
  return static_cast<double>(memory.tested_bytes) /
         static_cast<double>(std::max<std::uint64_t>(memory.free_bytes, 1));
}

std::vector<MetricRow> metric_rows(const Record& record) {
  std::vector<MetricRow> rows;
  const auto add = [&](const Device& device) {
    for (const Metric& metric : device.metrics) {
      MetricRow* row = find_by_id(rows, metric.id);
      if (row == nullptr) row = &rows.emplace_back(MetricRow{metric.id, metric.unit});
      row->metrics.resize(record.devices.size());
      row->metrics[&device - record.devices.data()] = &metric;
    }
  };
  // The GPU with the most metrics gives the order, since another may have lost some.
  const Device* fullest = nullptr;
  for (const Device& device : record.devices) {
    if (fullest == nullptr || device.metrics.size() > fullest->metrics.size()) fullest = &device;
  }
  if (fullest != nullptr) add(*fullest);
  for (const Device& device : record.devices) add(device);
  // Speeds come before what only describes the run.
  std::ranges::stable_partition(
      rows, [](const MetricRow& row) { return metric_info(row.id).family != MetricFamily::run; });
  return rows;
}

Cell metric_cell(const Metric* metric, double factor) {
  if (metric == nullptr) return status_cell(nullptr);
  const double value = metric->value * factor;
  const bool is_count = metric->better == Better::neither && !metric->also;
  return {(is_count ? fmt::format("{:.0f}", value) : format_value(value)) +
              (metric->shared == true ? "~" : ""),
          metric->rating == Rating::low ? Tone::warning : Tone::plain};
}

void add_shared_footnote(const Metric& metric, Section& section) {
  if (metric.shared == true && section.notices.empty())
    section.notices.push_back(
        {Tone::faint, "~ ", "measured while others were using the GPU, so not fit to compare"});
}

Section results_section(const Record& record, bool with_metrics) {
  Section section{.title = with_metrics ? "Results" : "Checks",
                  .table = {gpu_heading(record)},
                  .layout = Layout::matrix,
                  .hides_title = true};
  add_check_rows(record, section.table);
  if (!record.devices.empty()) {
    Row& health = section.table.emplace_back(heading_of({"health"}));
    for (const Device& device : record.devices) health.push_back(health_cell(record, device));
  }
  if (!with_metrics) return section;
  const std::vector<MetricRow> rows = metric_rows(record);
  if (!rows.empty()) section.table.emplace_back();
  section.narrow_table = section.table;
  for (const MetricRow& row : rows) add_metric_rows(row, section);
  if (record.command == "stress") {
    add_load_rows(record, section.table);
    add_load_rows(record, section.narrow_table);
  }
  return section;
}

}  // namespace gpuproof::report
