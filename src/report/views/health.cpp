#include "report/views/health.h"

#include <algorithm>
#include <type_traits>

#include "catalog/xids.h"
#include "doctor/rules/gpu_finding.h"
#include "record/fix.h"
#include "record/metric.h"
#include "record/names.h"
#include "record/queries.h"
#include "report/views/phrases.h"

namespace gpuproof::report {
namespace {

bool is_held_against(const Finding& finding, const Device& device) {
  return finding.devices && contains(*finding.devices, device.uuid);
}

/// The smallest run that should show the failure again. A load, a link and a health finding depend
/// on the other GPUs, so those runs are repeated whole.
std::string command_that_repeats(const Record& record, const Device& device) {
  Request request = record.request;
  Strings failed;
  bool needs_others = record.command == "stress";
  for (const Check& check : device.checks) {
    if (!fails_gpu(check)) continue;
    needs_others |= contains(Strings{"peer", "nccl"}, check_family(check.id));
    failed.push_back(check.id);
  }
  if (!failed.empty() && !needs_others) {
    // A redacted UUID names no GPU, and a lost GPU may have none.
    const bool goes_by_index = (record.redacted || device.uuid.empty()) && device.index;
    request.devices = {goes_by_index ? replace_all(device_label(device), "GPU ", "") : device.uuid};
    if (record.command == "verify" && !contains(failed, kContextCheck)) {
      request.only = failed;
      request.skip.clear();
    }
  } else if (record.redacted && !request.devices.empty()) {
    request.devices.clear();
    for (const Device& each : record.devices)
      request.devices.push_back(replace_all(device_label(each), "GPU ", ""));
  }
  Strings words = {"gpuproof", record.command};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  add("--devices", join(request.devices, ","));
  add("--only", join(request.only, ","));
  add("--skip", join(request.skip, ","));
  add("--require", join(request.require, ","));
  add("--env", request.env.value_or(""));
  if (request.duration_seconds) add("--duration", fmt::format("{}s", *request.duration_seconds));
  if (request.memory_share) add("--memory", fmt::format("{:g}%", 100 * *request.memory_share));
  if (request.memory_bytes)
    add("--memory", fmt::format("{}M", static_cast<double>(*request.memory_bytes) / 0x1p20));
  if (request.quick == true) words.emplace_back("--quick");
  if (request.rounds && request.quick != true) add("--rounds", std::to_string(*request.rounds));
  if (request.strict) words.emplace_back("--strict");
  if (record.command != "doctor") add("--seed", std::to_string(request.seed));
  return shell_command(words, is_windows(record.host));
}

Table identity_table(const Record& record, const Device& device) {
  const GpuIdentity identity = device.identity.value_or(GpuIdentity{});
  Table table = {{{"Model"}, {device.name.empty() ? "not known" : device.name}}};
  const auto add = [&](const char* name, const std::optional<std::string>& value,
                       const char* if_absent = nullptr) {
    if (value && !value->empty()) {
      table.push_back({{name}, {*value}});
    } else if (if_absent != nullptr) {
      table.push_back({{name}, {if_absent, Tone::faint}});
    }
  };
  const char* no_serial = record.redacted ? "redacted" : "not read";
  add("Serial number", identity.serial, no_serial);
  add("Part number", identity.part_number, "not read");
  add("UUID", device.uuid);
  add("UUID of the whole GPU", device.parent_uuid);
  add("PCI address", device.pci_bus_id);
  if (identity.module_id) add("Module id", std::to_string(*identity.module_id));
  add("VBIOS", identity.vbios, "not read");
  add("InfoROM", identity.inforom);
  add("GSP firmware", identity.gsp_firmware);
  add("Driver", record.stack.driver_version, "not read");
  add("Host", record.host.name + (record.host.product ? ", " + *record.host.product : ""));
  add("Chassis serial", record.host.chassis_serial, no_serial);
  add("Rack serial", identity.chassis_serial);
  add("System", record.host.os);
  add("Kernel", record.host.kernel);
  add("Run", fmt::format("gpuproof {} {}, {}, for {}", record.tool.version, record.command,
                         format_time(record.started_at), format_duration(record.seconds)));
  add("To repeat it", command_that_repeats(record, device));
  return table;
}

Notice xid_notice(const Record& record, const Device& device) {
  Notice notice{Tone::faint, "Xids"};
  for (const Xid& xid : record.xids.value_or(std::vector<Xid>{})) {
    if (xid.pci_bus_id != device.pci_bus_id && xid.nvswitch != true) continue;
    const bool is_quoted = !xid.text || meaning_of(xid).needs_its_text;
    notice.details.push_back(describe_xid(xid) + (is_quoted ? "" : ": " + *xid.text));
  }
  const bool hears = device.health && device.health->hears_xids && !record.stack.nvml_interruption;
  if (record.host.kernel_log_readable == true) {
    notice.text = notice.details.empty() ? "none in the kernel log" : "from the kernel log";
  } else {
    notice.text = !notice.details.empty() ? "from NVML, during the run"
                  : hears                 ? "none during the run"
                                          : "not watched";
    notice.text += "; the kernel log, which has the earlier ones, could not be read";
  }
  if (!notice.details.empty()) notice.tone = Tone::warning;
  return notice;
}

Section ticket_section(const Record& record, const Device& device) {
  Section section{.title = "Ticket for " + device_label(device),
                  .table = identity_table(record, device)};
  for (const Check& check : device.checks) {
    if (verdict_of(check, record.request.strict) != Verdict::fail) continue;
    Notice& notice = section.notices.emplace_back(Notice{Tone::bad, check.id, check.detail});
    for (const MemoryError& error : check.memory.value_or(MemoryCoverage{}).errors) {
      notice.details.push_back(
          fmt::format("offset {:#x}: wrote {:#010x}, read {:#010x} and then {:#010x}", error.offset,
                      error.expected, error.actual, error.second_read));
    }
  }
  for (const Finding& finding : record.findings) {
    const Strings evidence = doctor::evidence_about(finding, device);
    if (!doctor::is_about_health(finding) || evidence.empty()) continue;
    section.notices.push_back({finding_notice(finding, "").tone, finding.id, join(evidence, "; ")});
  }
  // Whatever else failed it, the ticket must say why.
  for (const Finding& finding : record.findings) {
    if (section.notices.empty() && is_held_against(finding, device))
      section.notices.push_back({Tone::bad, finding.id, finding.summary, finding.evidence});
  }
  section.notices.push_back(xid_notice(record, device));
  return section;
}

using Reading = std::optional<std::string>;

template <class Value>
Reading reading_of(const std::optional<Value>& value) {
  if (!value) return std::nullopt;
  if constexpr (std::is_same_v<Value, bool>) {
    return *value ? "yes" : "no";
  } else if constexpr (std::is_enum_v<Value>) {
    return name_of(*value);
  } else {
    return std::to_string(*value);
  }
}

std::vector<std::pair<const char*, Reading>> counter_readings(const HealthCounters& counters) {
  const auto links = counters.nvlinks.value_or(std::vector<NvLink>{});
  const auto total = [&](std::optional<std::uint64_t> NvLink::* counter) {
    std::optional<std::uint64_t> sum;
    for (const NvLink& link : links) {
      if (link.*counter) sum = sum.value_or(0) + *(link.*counter);
    }
    return reading_of(sum);
  };
  Reading active;
  if (counters.nvlinks) active = std::to_string(std::ranges::count(links, true, &NvLink::active));
  Reading fabric;
  if (counters.fabric) {
    fabric = counters.fabric->error.value_or(name_of(counters.fabric->state));
    for (const FabricFault fault : counters.fabric->faults) *fabric += ", " + name_of(fault);
  }
  Reading slowdowns;
  if (const auto& reasons = counters.throttle_reasons)
    slowdowns = reasons->empty() ? "none" : join(*reasons, ", ");
  return {{"corrected ECC errors", reading_of(counters.ecc_corrected)},
          {"uncorrectable ECC errors", reading_of(counters.ecc_uncorrected)},
          {"SRAM threshold exceeded", reading_of(counters.sram_threshold_exceeded)},
          {"remapped rows", reading_of(counters.remapped_rows)},
          {"rows remapped as uncorrectable", reading_of(counters.remapped_rows_uncorrected)},
          {"remap pending", reading_of(counters.remap_pending)},
          {"remap failed", reading_of(counters.remap_failed)},
          {"retired pages", reading_of(counters.retired_pages)},
          {"retirement pending", reading_of(counters.retirement_pending)},
          {"channel repair pending", reading_of(counters.channel_repair_pending)},
          {"TPC repair pending", reading_of(counters.tpc_repair_pending)},
          {"unrepairable memory", reading_of(counters.unrepairable_memory)},
          {"recovery action", reading_of(counters.recovery_action)},
          {"PCIe replays", reading_of(counters.pcie_replays)},
          {"NVLinks up", active},
          {"NVLink CRC errors", total(&NvLink::crc_errors)},
          {"NVLink replays", total(&NvLink::replays)},
          {"NVLink recoveries", total(&NvLink::recoveries)},
          {"NVLink receive errors", total(&NvLink::receive_errors)},
          {"NVLink symbol errors", total(&NvLink::symbol_errors)},
          {"NVLink integrity errors", total(&NvLink::integrity_errors)},
          {"fabric", fabric},
          {"clock event reasons", slowdowns}};
}

Section counters_section(const Device& device) {
  Section section{.title = "Counters of " + device_label(device),
                  .table = {heading_of({"", "before the run", "after it"})}};
  const Health health = device.health.value_or(Health{});
  const auto before = counter_readings(health.before);
  const auto after = counter_readings(health.after.value_or(HealthCounters{}));
  const auto cell = [](const Reading& reading, Tone tone) {
    return reading ? Cell{*reading, tone} : Cell{"not read", Tone::faint};
  };
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto& [name, first] = before[i];
    const Reading& last = after[i].second;
    if (!first && !last) continue;
    section.table.push_back({{name},
                             cell(first, Tone::plain),
                             cell(last, first == last ? Tone::plain : Tone::warning)});
  }
  if (health.lost) {
    section.notices.push_back({Tone::bad, "", "NVML says that the GPU is lost."});
  } else if (section.table.size() == 1) {
    section.notices.push_back({Tone::faint, "", "None could be read."});
  }
  Strings peaks;
  const LoadReadings& load = health.load;
  if (load.peak_temperature_c) peaks.push_back(fmt::format("{} C", *load.peak_temperature_c));
  if (load.peak_memory_temperature_c)
    peaks.push_back(fmt::format("{} C in its memory", *load.peak_memory_temperature_c));
  if (load.peak_power_w) peaks.push_back(fmt::format("{:.0f} W", *load.peak_power_w));
  if (!peaks.empty())
    section.notices.push_back({Tone::faint, "Highest under load", join_as_prose(peaks)});
  return section;
}

}  // namespace

Cell health_cell(const Record& record, const Device& device) {
  Severity worst = Severity::info;
  for (const Finding& finding : record.findings) {
    if (!doctor::is_about_health(finding)) continue;
    // A finding is held only against the GPUs that have it at its worst.
    if (is_held_against(finding, device)) {
      worst = std::min(worst, finding.severity);
    } else if (finding.severity == Severity::error &&
               !doctor::evidence_about(finding, device).empty()) {
      worst = std::min(worst, Severity::warning);
    }
  }
  if (worst == Severity::error) return {"FAIL", Tone::bad};
  if (worst == Severity::warning) return {"WARN", Tone::warning};
  // Only a reading at the end vouches for the run.
  const bool was_read = device.health && device.health->after &&
                        std::ranges::any_of(counter_readings(*device.health->after),
                                            [](const auto& it) { return it.second.has_value(); });
  if (!was_read) return {"not read", Tone::faint};
  const bool has_a_gap = record.stack.nvml_interruption || record.stack.nvml_failure;
  return has_a_gap ? Cell{"partly read", Tone::warning} : Cell{"ok", Tone::good};
}

void add_ticket_sections(const Record& record, std::vector<Section>& sections) {
  for (const Device& device : record.devices) {
    if (device.verdict != Verdict::fail) continue;
    sections.push_back(ticket_section(record, device));
    sections.push_back(counters_section(device));
  }
}

}  // namespace gpuproof::report
