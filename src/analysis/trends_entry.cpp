// What a history keeps of each record.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/estimate.h"
#include "analysis/trends.h"
#include "util/time.h"
#include "verdict/verdict.h"

namespace gpuproof::analysis {
namespace {

std::optional<double> standard_error_of_median(const Metric& metric) {
  if (metric.rounds.size() < 2) return std::nullopt;
  const auto rounds = static_cast<double>(metric.rounds.size());
  const double error =
      std::sqrt(sample_variance(metric.rounds) * std::numbers::pi / 2 / rounds) / metric.value;
  return std::isfinite(error) ? std::optional(error) : std::nullopt;
}

void add_error_counters(const Record& record, const Device& device, HistoryEntry::Gpu& gpu) {
  if (!device.health) return;
  const HealthCounters& counters =
      device.health->after ? *device.health->after : device.health->before;
  const auto add = [&](const char* id, const auto& count) {
    if (count) gpu.counters.emplace_back(id, static_cast<double>(*count));
  };
  add("ecc_corrected", counters.ecc_corrected);
  add("ecc_uncorrected", counters.ecc_uncorrected);
  add("remapped_rows", counters.remapped_rows);
  add("retired_pages", counters.retired_pages);
  add("pcie_replays", counters.pcie_replays);
  std::optional<std::uint64_t> on_links;
  for (const NvLink& link : counters.nvlinks.value_or(std::vector<NvLink>{})) {
    for (const auto& count : {link.crc_errors, link.replays, link.recoveries, link.receive_errors,
                              link.symbol_errors, link.integrity_errors}) {
      if (count) on_links = on_links.value_or(0) + *count;
    }
  }
  add("nvlink_errors", on_links);
  std::optional<std::uint64_t> xids;
  if (device.health->hears_xids) xids = 0;
  for (const Xid& xid : record.xids.value_or(std::vector<Xid>{})) {
    if (xid.during_run && xid.pci_bus_id == device.pci_bus_id) xids = xids.value_or(0) + xid.count;
  }
  add(kXidCounter, xids);
}

HistoryEntry::Gpu history_of_device(const Record& record, const Device& device) {
  HistoryEntry::Gpu gpu;
  for (const Metric& metric : device.metrics) {
    const MetricClass* limits = class_of(metric);
    if (limits == nullptr || !(metric.value > 0) || is_advisory_result(device, metric.id)) continue;
    if (verdict::was_shared(device, metric)) {
      gpu.shared = true;
      continue;
    }
    gpu.results.push_back({metric.id, metric.unit, metric.method, metric.workload.value_or(""),
                           metric.better, limits, metric.value, standard_error_of_median(metric)});
  }
  add_error_counters(record, device, gpu);
  return gpu;
}

Device outline_of_device(const Device& device) {
  Device outline{.uuid = device.uuid,
                 .name = device.name,
                 .index = device.index,
                 .mig_index = device.mig_index,
                 .parent_uuid = device.parent_uuid,
                 .verdict = device.verdict,
                 .attributes = device.attributes,
                 .readings_before = device.readings_before,
                 .image = device.image,
                 .identity = device.identity};
  // all_changes() takes the clocks and the link under load from these.
  for (const char* id : {"fp32.fma", "dram.copy", "h2d.pinned"}) {
    if (const Metric* metric = find_by_id(device.metrics, id)) outline.metrics.push_back(*metric);
  }
  return outline;
}

}  // namespace

HistoryEntry history_entry(const Record& record, const std::string& name) {
  HistoryEntry entry{name,
                     parse_timestamp(record.started_at).value_or(0),
                     {.command = record.command,
                      .verdict = record.verdict,
                      .simulated = record.simulated,
                      .started_at = record.started_at,
                      .seconds = record.seconds,
                      .label = record.label,
                      .tool = record.tool,
                      .request = record.request,
                      .host = {.name = record.host.name, .kernel = record.host.kernel},
                      .stack = record.stack},
                     digest_of_checks(record, name)};
  // A step in the network's speed may come with new firmware.
  if (record.command == "network") entry.outline.host.network = record.host.network;
  for (const Device& device : record.devices) {
    entry.outline.devices.push_back(outline_of_device(device));
    entry.gpus.push_back(history_of_device(record, device));
  }
  return entry;
}

}  // namespace gpuproof::analysis
