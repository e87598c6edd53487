#include "analysis/digest.h"
#include "verdict/verdict.h"

#include <algorithm>

#include "analysis/fleet_network.h"
#include "record/queries.h"

namespace gpuproof::analysis {
namespace {

std::string model_of(const Device& device) {
  std::string name = device.name.empty() ? "unknown model" : device.name;
  if (!device.mig_index || !device.attributes) return name;
  return fmt::format("{}, MIG with {}", name, counted(device.attributes->sm_count, "SM"));
}

bool explains_itself(const Device& device, const Metric& metric) {
  return metric.low_reason && (metric.note || !verdict::slowdown_reasons(metric, device).empty());
}

std::string hindrance_of(const Device& device, const Metric& metric) {
  // Its peers may yet show what its own readings did not.
  if (explains_itself(device, metric)) return *metric.low_reason;
  if (device.readings_before && has_reduced_power_limit(*device.readings_before)) {
    return describe_power_limit(*device.readings_before);
  }
  const auto& readings = metric.readings ? metric.readings : device.readings_before;
  Strings reasons = readings ? readings->throttle_reasons.value_or(Strings{}) : Strings{};
  // Healthy GPUs reach their power cap too.
  std::erase(reasons, "power-cap");
  return reasons.empty() ? "" : "throttled by " + join_as_prose(reasons);
}

Measurement measurement_of(const Device& device, const Metric& metric) {
  Measurement measurement{
      .value = metric.value,
      .share_of_peak = static_cast<float>(metric.share_of_peak.value_or(0)),
      .sm_clock_mhz = static_cast<float>(metric.measured_clock_mhz.value_or(0)),
      .workload = metric.workload ? static_cast<std::uint32_t>(stable_hash(*metric.workload)) : 0,
      .is_low = metric.rating == Rating::low && verdict::is_low(metric, device),
      .has_own_peak = metric.share_of_peak && !metric.note && device.sharing != Sharing::mig &&
                      device.sharing != Sharing::virtual_gpu};
  const auto& blamed = explains_itself(device, metric) ? metric.readings : device.readings_before;
  measurement.blames_power_limit = blamed && has_reduced_power_limit(*blamed);
  if (const auto& load = metric.readings) {
    if (measurement.sm_clock_mhz == 0)
      measurement.sm_clock_mhz = static_cast<float>(load->sm_clock_mhz.value_or(0));
    measurement.memory_clock_mhz = static_cast<std::uint16_t>(load->memory_clock_mhz.value_or(0));
    measurement.temperature_c = static_cast<std::uint8_t>(load->temperature_c.value_or(0));
    measurement.pcie_generation = static_cast<std::uint8_t>(load->pcie_generation.value_or(0));
    measurement.pcie_width = static_cast<std::uint8_t>(load->pcie_width.value_or(0));
  } else if (const auto& idle = device.readings_before) {
    // An idle link lowers its generation, but keeps its width.
    measurement.temperature_c = static_cast<std::uint8_t>(idle->temperature_c.value_or(0));
    measurement.pcie_generation = static_cast<std::uint8_t>(idle->pcie_max_generation.value_or(0));
    measurement.pcie_width = static_cast<std::uint8_t>(idle->pcie_width.value_or(0));
  }
  return measurement;
}

void add_extent(const Record& record, Digest& digest) {
  digest.request = record.request;
  digest.cut_short = record.stopped_by || record.unfinished.value_or(false);
  digest.effort = record.request.rounds.value_or(0);
  if (const auto duration = record.request.duration_seconds)
    digest.effort = digest.cut_short
                        ? std::clamp(record.seconds, std::min(1.0, *duration), *duration)
                        : *duration;
  digest.ran_frameworks = record.facts && record.facts->frameworks_run;
  digest.has_spec = record.acceptance.has_value();
  Strings boards;
  for (const Device& device : record.devices)
    add_once(boards, device.parent_uuid.value_or(device.uuid));
  for (const OtherDevice& other : record.other_devices) {
    if (other.reason == LeftOut::unreachable) ++digest.gpus_unreachable;
    if (other.reason != LeftOut::unreachable) add_once(boards, other.uuid);
  }
  digest.gpus_present = static_cast<int>(boards.size());
  if (!record.links) return;
  for (const GpuLink& link : *record.links) {
    for (const Check& check : link.checks) add_once(digest.link_checks, check.id);
  }
}

GpuDigest digest_of_gpu(const Record& record, const Device& device) {
  GpuDigest gpu{name_gpu(record, device), model_of(device), device.verdict,
                verdict::was_busy(device)};
  if (device.readings_before) {
    gpu.power_limit_w = static_cast<float>(device.readings_before->power_limit_w.value_or(0));
  }
  gpu.pci_bus_id = device.pci_bus_id;
  gpu.parent_uuid = device.parent_uuid.value_or("");
  gpu.has_health = device.health.has_value();
  gpu.passes.reserve(device.checks.size());
  for (const Check& check : device.checks) {
    if (check.status == Status::pass || check.status == Status::warn) {
      gpu.passes.push_back(
          {stable_hash(check.id), static_cast<float>(check.seconds), check.status == Status::warn});
    }
    if (check.memory) gpu.tested_bytes = std::max(gpu.tested_bytes, check.memory->tested_bytes);
    if (verdict_of(check, record.request.strict) != Verdict::pass) gpu.problems.push_back(check);
    if (fails_gpu(check)) gpu.verdict = Verdict::fail;
  }
  return gpu;
}

}  // namespace

const PassedCheck* GpuDigest::passed(const std::string& id) const {
  const auto found = std::ranges::find(passes, stable_hash(id), &PassedCheck::id);
  return found == passes.end() ? nullptr : &*found;
}

void Digester::add_measurements(const Record& record, const Device& device, GpuDigest& gpu) {
  gpu.measurements.reserve(device.metrics.size());
  for (const Metric& metric : device.metrics) {
    const MetricClass* limits = class_of(metric);
    if (limits == nullptr || metric.shared == true || metric.experimental == true) continue;
    if (is_advisory_result(device, metric.id)) continue;
    Measurement& measurement = gpu.measurements.emplace_back(measurement_of(device, metric));
    const std::string hindrance = hindrance_of(device, metric);
    const std::string key =
        record.command + ' ' + metric.id + ' ' + metric.unit + ' ' + metric.method;
    const std::lock_guard lock(mutex_);
    Series& series = series_[key];
    if (series.limits == nullptr) {
      series = {record.command, metric.id, metric.unit, metric.better, limits, metric.method};
      series.is_users = metric.also.has_value();
    }
    measurement.series = &series;
    if (!hindrance.empty()) measurement.hindrance = &*hindrances_.insert(hindrance).first;
  }
}

Digest Digester::digest(const Record& record, const std::string& path) {
  Digest result = digest_of_checks(record, path);
  result.network = digest_of_network(record);
  for (std::size_t at = 0; at < record.devices.size(); ++at) {
    add_measurements(record, record.devices[at], result.gpus[at]);
    const std::lock_guard lock(mutex_);
    result.gpus[at].hashes = sample_hashes(record, record.devices[at], hash_series_);
  }
  return result;
}

Digest digest_of_checks(const Record& record, const std::string& path) {
  Digest result{path,           identify(record), record.command,   record.started_at,
                record.label,   record.verdict,   record.simulated, software_facts(record),
                record.findings};
  std::erase_if(result.findings, [](const Finding& it) { return it.severity == Severity::info; });
  for (const Device& device : record.devices) result.gpus.push_back(digest_of_gpu(record, device));
  add_extent(record, result);
  return result;
}

}  // namespace gpuproof::analysis
