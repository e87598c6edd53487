#include "verdict/spec/evidence.h"
#include "record/queries.h"

#include <algorithm>

#include "record/metric.h"
#include "record/names.h"
#include "record/rails.h"

#include "verdict/verdict.h"

namespace gpuproof::verdict {
namespace {

GpuEvidence evidence_of_gpu(const Device& device, std::vector<MetricKind>& kinds) {
  GpuEvidence gpu{.uuid = device.uuid.empty() ? device_label(device) : device.uuid,
                  .label = device_label(device),
                  .model = device.name,
                  .vbios = device.identity ? device.identity->vbios.value_or("") : "",
                  .verdict = device.verdict,
                  .busy = was_busy(device)};
  gpu.board = device.parent_uuid.value_or(gpu.uuid);
  for (const Check& check : device.checks) {
    if (fails_gpu(check)) gpu.verdict = Verdict::fail;
    if (const auto& swept = check.memory; swept && swept->free_bytes > 0) {
      gpu.memory_share = std::max(gpu.memory_share, static_cast<double>(swept->tested_bytes) /
                                                        static_cast<double>(swept->free_bytes));
    }
    if (check.skip_reason == SkipReason::excluded) {
      gpu.excluded.push_back(check.id);
    } else if (check.status != Status::pass && check.status != Status::warn) {
      gpu.stopped[check.id] = check.status == Status::skip ? check.detail : check.id + " failed";
    }
  }
  gpu.metrics.reserve(device.metrics.size());
  for (const Metric& metric : device.metrics) {
    const MetricKind* kind = find_by_id(kinds, metric.id);
    if (kind == nullptr)
      kind = &kinds.emplace_back(MetricKind{metric.id, metric.unit, metric.better, metric.also});
    gpu.metrics.push_back({metric.value, metric.share_of_peak.value_or(0),
                           static_cast<std::uint32_t>(kind - kinds.data()),
                           was_shared(device, metric), doubt_about(metric).has_value()});
  }
  return gpu;
}

NicEvidence evidence_of_nics(const HostNetwork& network) {
  NicEvidence nics{.gpudirect = network.gpudirect ? name_of(*network.gpudirect) : ""};
  for (const RdmaPort* port : gpu_ports(network)) {
    add_once(nics.firmware, port->firmware.value_or(""));
    if (port->state != PortState::active) {
      nics.idle_ports.push_back(port_name(*port));
      continue;
    }
    const double gbps = 8 * port_bandwidth(*port).value_or(0);
    if (++nics.active_ports > 1 && gbps >= nics.least_gbps) continue;
    nics.least_gbps = gbps;
    nics.slowest_port = port_name(*port);
  }
  return nics;
}

const MetricEvidence* metric_in(const GpuRuns::Entry& entry, const std::string& id) {
  for (const MetricEvidence& metric : entry.gpu->metrics) {
    if (entry.run->kinds[metric.kind].id == id) return &metric;
  }
  return nullptr;
}

/// Why the result is no evidence; empty if it is.
std::string flaw_of(const RunEvidence& run, const MetricEvidence& metric) {
  if (!run.ended) return run.command + " did not finish";
  if (metric.shared) return "others were using the GPU";
  return metric.doubted ? "the result is more than this GPU can do" : "";
}

std::string flaw_of(const GpuRuns::Entry& entry, const Strings& may_skip) {
  const std::string& command = entry.run->command;
  if (entry.gpu->verdict == Verdict::fail) return command + " failed";
  if (!entry.run->ended) return command + " did not finish";
  if (entry.gpu->verdict != Verdict::pass) return command + " was unproven";
  if (entry.gpu->busy) return "others were using the GPU during " + command;
  Strings skipped = entry.gpu->excluded;
  std::erase_if(skipped, [&](const std::string& id) { return contains(may_skip, id); });
  if (skipped.empty()) return "";
  return fmt::format(
      "{} left out {}", command,
      skipped.size() > 2 ? counted(skipped.size(), "check") : join_as_prose(skipped));
}

}  // namespace

RunEvidence evidence_of(const Record& record) {
  RunEvidence run{.command = record.command,
                  .ended = record.unfinished != true && !record.stopped_by,
                  .driver = record.stack.driver_version.value_or(""),
                  .duration_seconds = record.request.duration_seconds.value_or(0)};
  for (const Device& device : record.devices)
    run.gpus.push_back(evidence_of_gpu(device, run.kinds));
  // `network` fails a node for its NIC, and blames no GPU.
  if (record.command == "network") {
    for (GpuEvidence& gpu : run.gpus) gpu.verdict = std::max(gpu.verdict, record.verdict);
  }
  if (const auto nccl = record.stack.libraries.find("nccl"); nccl != record.stack.libraries.end())
    run.nccl = nccl->second.version.value_or("");
  if (record.host.network) run.nics = evidence_of_nics(*record.host.network);
  for (const OtherDevice& other : record.other_devices) {
    if (other.reason == LeftOut::not_accessible || other.reason == LeftOut::not_selected)
      run.left_alone.push_back(other.uuid);
  }
  return run;
}

std::string GpuRuns::text(std::string GpuEvidence::* member) const {
  for (const Entry& entry : entries) {
    if (!(entry.gpu->*member).empty()) return entry.gpu->*member;
  }
  return "";
}

std::vector<GpuRuns::Result> GpuRuns::results(const std::string& id) const {
  std::vector<Result> found;
  Strings commands;
  for (const Entry& entry : entries) {
    // `doctor` times the link only to wake it.
    if (entry.run->command == "doctor" || contains(commands, entry.run->command)) continue;
    const MetricEvidence* metric = metric_in(entry, id);
    if (metric == nullptr || !flaw_of(*entry.run, *metric).empty()) continue;
    commands.push_back(entry.run->command);
    found.push_back({&entry.run->kinds[metric->kind], metric});
    if (entry.run->command == "bench") break;
  }
  return found;
}

std::string GpuRuns::why_no_result(const std::string& id,
                                   const std::vector<MetricSource>& sources) const {
  for (const Entry& entry : entries) {
    const auto source = std::ranges::find(sources, entry.run->command, &MetricSource::command);
    if (source == sources.end()) continue;
    if (const MetricEvidence* metric = metric_in(entry, id)) return flaw_of(*entry.run, *metric);
    if (contains(entry.gpu->excluded, source->check)) return "left out by --only or --skip";
    const auto stopped = entry.gpu->stopped.find(source->check);
    return stopped != entry.gpu->stopped.end() ? stopped->second
                                               : source->command + " gave no result";
  }
  Strings commands;
  for (const MetricSource& source : sources) commands.push_back(source.command);
  return fmt::format("no {} record", join(commands, " or "));
}

std::vector<GpuRuns::Entry> GpuRuns::passes(const std::string& command,
                                            const Strings& may_skip) const {
  std::vector<Entry> found;
  for (const Entry& entry : entries) {
    if (entry.run->command != command) continue;
    if (entry.gpu->verdict == Verdict::fail) break;
    if (flaw_of(entry, may_skip).empty()) found.push_back(entry);
  }
  return found;
}

std::string GpuRuns::why_no_pass(const std::string& command, const Strings& may_skip) const {
  for (const Entry& entry : entries) {
    if (entry.run->command == command) return flaw_of(entry, may_skip);
  }
  return fmt::format("no {} record", command);
}

double GpuRuns::stress_seconds(const Strings& may_skip) const {
  double longest = 0;
  for (const Entry& entry : passes("stress", may_skip))
    longest = std::max(longest, entry.run->duration_seconds);
  return longest;
}

double GpuRuns::stress_memory_share(const Strings& may_skip, double seconds) const {
  double most = 0;
  for (const Entry& entry : passes("stress", may_skip)) {
    if (entry.run->duration_seconds >= seconds) most = std::max(most, entry.gpu->memory_share);
  }
  return most;
}

NodeEvidence::NodeEvidence(const Runs& runs) {
  if (runs.empty()) return;
  Strings present = runs.front()->left_alone;
  for (const GpuEvidence& gpu : runs.front()->gpus) present.push_back(gpu.uuid);
  Strings tested_boards;
  for (const std::string& uuid : present) {
    GpuRuns own;
    for (const RunEvidence* run : runs) {
      const auto gpu = std::ranges::find(run->gpus, uuid, &GpuEvidence::uuid);
      if (gpu != run->gpus.end()) own.entries.push_back({run, &*gpu});
    }
    if (own.entries.empty()) continue;
    add_once(tested_boards, own.entries.front().gpu->board);
    gpus.push_back(std::move(own));
  }
  std::ranges::stable_sort(
      gpus, {}, [](const GpuRuns& gpu) { return std::pair(gpu.label().size(), gpu.label()); });
  boards = tested_boards.size();
  untested = present.size() - gpus.size();
  for (const RunEvidence* run : runs) {
    if (driver.empty()) driver = run->driver;
    if (nccl.empty()) nccl = run->nccl;
    if (!nics) nics = run->nics;
  }
}

}  // namespace gpuproof::verdict
