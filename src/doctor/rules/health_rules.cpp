// GPUs that are lost or await recovery, Xids, and failing memory.
#include <algorithm>
#include <set>

#include "catalog/other_libraries.h"
#include "catalog/xids.h"
#include "doctor/rules/gpu_finding.h"
#include "record/recovery.h"

namespace gpuproof::doctor {
namespace {

Symptom needing(Remedy remedy, Severity severity, const std::string& evidence) {
  return {severity, evidence, "", remedy};
}

struct HardwareFindings {
  GpuFinding off_bus{"gpu-off-bus", "the bus has lost"};
  GpuFinding memory{"memory-failing", "memory is failing on"};
  GpuFinding xid{"xid-error", "the driver has reported errors on"};
  GpuFinding recovery{"recovery-needed", "the driver asks for the recovery of"};
};

/// By itself: a library, a peer or a user's command may be what failed the other checks.
bool has_failed(const Device& device) {
  const auto is_own_failure = [](const Check& check) {
    return check.status == Status::fail && !check.also &&
           !contains(Strings{"cublas", "cudnn", "nccl", "peer", "speed"}, check_family(check.id)) &&
           other_library(check_family(check.id)) == nullptr &&
           check.cause != FailureCause::library_required;
  };
  return (device.health && device.health->lost) ||
         std::ranges::any_of(device.checks, is_own_failure);
}

bool has_worked(const Device& device) {
  return !has_failed(device) && std::ranges::any_of(device.checks, [](const Check& check) {
    return check.status == Status::pass;
  });
}

/// Whether a GPU that the run has no device for is one that it should have had.
bool is_our_stray(const Record& record, const std::string& pci_bus_id) {
  for (const PciDevice& gpu : record.host.pci_gpus.value_or(std::vector<PciDevice>{})) {
    if (gpu.address == pci_bus_id && gpu.driver.value_or("nvidia") != "nvidia") return false;
  }
  return record.stack.cuda_failure ||
         (record.other_devices.empty() && record.host.may_use_all_gpus == true) ||
         std::ranges::any_of(record.devices,
                             [](const Device& device) { return device.pci_bus_id.empty(); });
}

/// As it stood at the end of the run.
RecoveryAction recovery_of(const Device& device) {
  if (!device.health) return RecoveryAction::none;
  return latest_counter(*device.health, &HealthCounters::recovery_action)
      .value_or(RecoveryAction::none);
}

/// An earlier report on a GPU that works now may have been dealt with by a reset.
Severity weigh(const Xid& xid, XidKind kind, const Device* device, const Record& record) {
  if (kind < XidKind::hardware) {
    const bool may_be_ours =
        xid.during_run && device != nullptr &&
        (kind == XidKind::unknown || (kind == XidKind::program && has_failed(*device)));
    return may_be_ours ? Severity::warning : Severity::info;
  }
  if (device == nullptr) {
    // One that was only reset would be among the devices.
    return is_our_stray(record, xid.pci_bus_id) ? Severity::error : Severity::warning;
  }
  constexpr int kContained = 94;
  if (xid.code == kContained && device->mig_index) return Severity::warning;  // to any one instance
  const bool is_broken =
      has_failed(*device) || remedy_for(recovery_of(*device)) >= Remedy::reset ||
      (!has_worked(*device) && (record.stack.cuda_failure || record.stack.nvml_failure));
  return xid.during_run || is_broken ? Severity::error : Severity::warning;
}

void add_xids(const Record& record, HardwareFindings& found) {
  if (!record.xids) return;
  for (const Xid& xid : *record.xids) {
    if (xid.nvswitch == true) continue;
    const XidMeaning meaning = meaning_of(xid);
    const auto add_for = [&](const Device* device) {
      const Symptom symptom =
          needing(meaning.remedy, weigh(xid, meaning.kind, device, record), describe_xid(xid));
      // Programs leave such reports on every machine that is used.
      const bool has_company = std::ranges::any_of(*record.xids, [&](const Xid& other) {
        return other.pci_bus_id == xid.pci_bus_id && meaning_of(other).kind >= XidKind::hardware;
      });
      if (symptom.severity == Severity::info && !has_company) return;
      const bool is_lost = meaning.kind == XidKind::off_bus && symptom.severity == Severity::error;
      GpuFinding& finding = is_lost                           ? found.off_bus
                            : meaning.kind == XidKind::memory ? found.memory
                                                              : found.xid;
      device != nullptr ? finding.add(*device, symptom) : finding.add(xid.pci_bus_id, symptom);
    };
    bool is_known = false;
    for (const Device& device : record.devices) {
      if (device.pci_bus_id != xid.pci_bus_id) continue;
      is_known = true;
      add_for(&device);
    }
    if (!is_known) add_for(nullptr);
  }
}

void add_lost_gpus(const Record& record, GpuFinding& off_bus) {
  for (const Device& device : record.devices) {
    if (device.health && device.health->lost)
      off_bus.add(device,
                  needing(Remedy::check_power, Severity::error, "NVML says that it is lost"));
  }
  for (const PciDevice& gpu : record.host.pci_gpus.value_or(std::vector<PciDevice>{})) {
    if (!gpu.unresponsive.value_or(false)) continue;
    const Symptom symptom =
        needing(Remedy::check_power,
                is_our_stray(record, gpu.address) ? Severity::error : Severity::warning,
                "its PCI configuration space reads as all ones");
    const auto device = std::ranges::find(record.devices, gpu.address, &Device::pci_bus_id);
    device != record.devices.end() ? off_bus.add(*device, symptom)
                                   : off_bus.add(gpu.address, symptom);
  }
}

void add_unlisted_gpus(const Record& record, Findings& findings) {
  if (record.host.may_use_all_gpus != true || record.stack.cuda_failure || record.stopped_by)
    return;
  std::set<std::string> listed;
  for (const Device& device : record.devices)
    listed.insert(device.pci_bus_id.empty() ? device_label(device) : device.pci_bus_id);
  Strings unlisted;
  std::size_t bound = 0;
  for (const PciDevice& gpu : record.host.pci_gpus.value_or(std::vector<PciDevice>{})) {
    bound += gpu.driver == "nvidia" ? 1 : 0;
    if (gpu.driver == "nvidia" && !listed.contains(gpu.address)) unlisted.push_back(gpu.address);
  }
  const std::size_t counted_by_nvml = listed.size() + record.other_devices.size();
  if (bound <= counted_by_nvml) return;
  findings.push_back(
      {.id = "gpu-not-initialised",
       .severity = Severity::error,
       .summary = fmt::format("the driver holds {} on the PCI bus, and offers only {}",
                              counted(bound, "GPU"), counted_by_nvml),
       .evidence = {"not among this run's GPUs: " + join_as_prose(unlisted)},
       .fix = "Look for RmInitAdapter and Xid lines in the kernel log, and reboot. If the GPU "
              "stays away, check its power cables and its seating.",
       .verdict = Verdict::fail});
}

/// The limits are those at which DCGM fails a GPU.
void add_repairs(const Device& device, const HealthCounters& now, GpuFinding& memory) {
  constexpr unsigned kMostRemaps = 512;
  constexpr unsigned kMostRetiredPages = 63;
  const auto add_if = [&](bool holds, const std::string& evidence, Remedy remedy) {
    if (holds) memory.add(device, needing(remedy, Severity::error, evidence));
  };
  add_if(now.unrepairable_memory == true, "it has memory that cannot be repaired", Remedy::replace);
  add_if(now.channel_repair_pending == true, "the repair of a memory channel is pending",
         Remedy::reset_memory);
  add_if(now.remap_failed == true, "remapping a row has failed", Remedy::replace);
  add_if(now.remap_pending == true, "a row remap is pending", Remedy::reset_memory);
  add_if(now.retirement_pending == true, "a page retirement is pending", Remedy::reset_memory);
  add_if(now.sram_threshold_exceeded == true,
         "its SRAM has had more uncorrectable errors than NVIDIA allows", Remedy::replace);
  add_if(now.remapped_rows_uncorrected >= kMostRemaps,
         fmt::format("{} rows are remapped for uncorrectable errors",
                     now.remapped_rows_uncorrected.value_or(0)),
         Remedy::replace);
  add_if(now.retired_pages >= kMostRetiredPages,
         fmt::format("{} pages are retired", now.retired_pages.value_or(0)), Remedy::replace);
}

void add_ecc(const Device& device, const HealthCounters& before, const HealthCounters& now,
             GpuFinding& memory) {
  // ECC is there to correct a few. A weak cell gives one on every pass.
  constexpr std::uint64_t kManyCorrected = 100;
  if (now.ecc_uncorrected > 0U) {
    const std::uint64_t in_run = rise(before.ecc_uncorrected, now.ecc_uncorrected);
    memory.add(device,
               needing(Remedy::reset_memory, Severity::error,
                       in_run > 0 ? counted(in_run, "uncorrectable ECC error") + " during the run"
                                  : counted(*now.ecc_uncorrected, "uncorrectable ECC error") +
                                        " since the driver was loaded"));
  }
  if (const std::uint64_t corrected = rise(before.ecc_corrected, now.ecc_corrected);
      corrected >= kManyCorrected) {
    memory.add(device,
               {Severity::warning, counted(corrected, "corrected ECC error") + " during the run",
                "No result was harmed. If the count keeps rising, tell the vendor."});
  }
}

void add_memory_state(const Device& device, GpuFinding& memory) {
  for (const Check& check : device.checks) {
    if (!check.memory || check.memory->errors.empty()) continue;
    memory.add(device, needing(Remedy::check_cooling, Severity::error,
                               fmt::format("{} found a wrong word at offset {:#x}", check.id,
                                           check.memory->errors.front().offset)));
  }
  if (!device.health) return;
  const HealthCounters& now = device.health->after ? *device.health->after : device.health->before;
  // A counter that no longer answers has not got better.
  add_ecc(device, device.health->before, now.ecc_uncorrected ? now : device.health->before, memory);
  add_repairs(device, device.health->before, memory);
  add_repairs(device, now, memory);
}

/// Where the cause is known, what the driver asks for is a part of that finding.
void add_recovery(const Device& device, HardwareFindings& found) {
  if (!device.health) return;
  GpuFinding& finding = found.off_bus.has_error_on(device)  ? found.off_bus
                        : found.memory.has_error_on(device) ? found.memory
                        : found.xid.has_error_on(device)    ? found.xid
                                                            : found.recovery;
  if (latest_counter(*device.health, &HealthCounters::tpc_repair_pending) == true)
    finding.add(device, needing(Remedy::reset, Severity::error, "the repair of a TPC is pending"));
  const RecoveryAction action = recovery_of(device);
  if (action == RecoveryAction::none) return;
  const char* wanted = action == RecoveryAction::reset       ? "a reset"
                       : action == RecoveryAction::reboot    ? "a reboot of the machine"
                       : action == RecoveryAction::drain_p2p ? "an end to its peer traffic"
                       : action == RecoveryAction::drain_and_reset
                           ? "it to be drained and reset"
                           : "an action that is new to gpuproof";
  finding.add(device,
              needing(remedy_for(action),
                      action == RecoveryAction::drain_p2p ? Severity::warning : Severity::error,
                      fmt::format("the driver asks for {}", wanted)));
}

/// Without it the driver starts every GPU anew for each first process, which takes seconds a GPU.
void add_persistence(const Record& record, Findings& findings) {
  std::vector<const Device*> without;
  for (const Device& device : record.devices) {
    if (device.health && device.health->persistence_mode == false) without.push_back(&device);
  }
  if (record.command != "doctor" || without.size() < 2) return;
  findings.push_back({.id = "persistence-off",
                      .severity = Severity::info,
                      .summary = fmt::format("persistence mode is off on {}, so CUDA starts slowly",
                                             device_labels(without)),
                      .fix = "Run nvidia-persistenced with --persistence-mode."});
}

}  // namespace

void add_health_findings(const Record& record, Findings& findings) {
  HardwareFindings found;
  add_lost_gpus(record, found.off_bus);
  for (const Device& device : record.devices) add_memory_state(device, found.memory);
  add_xids(record, found);
  for (const Device& device : record.devices) add_recovery(device, found);
  found.off_bus.append_to(findings);
  found.memory.append_to(findings);
  found.xid.append_to(findings);
  found.recovery.append_to(findings);
  add_persistence(record, findings);
  if (std::ranges::count(findings, Severity::error, &Finding::severity) == 0)
    add_unlisted_gpus(record, findings);
}

}  // namespace gpuproof::doctor
