// The links to the host and between GPUs.
#include <algorithm>

#include "catalog/peaks.h"
#include "doctor/rules/gpu_finding.h"
#include "record/metric.h"

namespace gpuproof::doctor {
namespace {

double capacity_of(PcieLink link) {
  return peak_pcie_bandwidth(link.generation, link.width).value_or(0);
}

/// NVML's own result is meant to allow for the slot, but on laptops and in virtual machines it
/// often does not.
std::optional<PcieLink> expected_link(const Device& device) {
  const Readings nvml = device.readings_before.value_or(Readings{});
  if (!nvml.pcie_max_generation || !nvml.pcie_max_width) return std::nullopt;
  PcieLink most = {*nvml.pcie_max_generation, *nvml.pcie_max_width};
  for (const auto& end : {device.health->card_link, device.health->slot_link}) {
    if (end) most = {std::min(most.generation, end->generation), std::min(most.width, end->width)};
  }
  return most;
}

void add_slow_link(const Record& record, const Device& device, GpuFinding& finding) {
  const Health& health = *device.health;
  const auto link = health.load.best_link;
  const auto expected = expected_link(device);
  const auto bandwidth = health.load.host_bandwidth;
  // Faster copies show that the reading is wrong, or that the data takes another way.
  if (!link || !expected || !bandwidth || *bandwidth > capacity_of(*link) ||
      capacity_of(*link) >= capacity_of(*expected))
    return;
  const bool is_laptop = record.host.laptop || contains(device.name, "Laptop");
  const bool is_narrow = link->width < expected->width;
  // A laptop wires fewer lanes than its ports have, and slows its link to save power.
  if (is_laptop) return;
  // A cloud often wires a GPU with fewer lanes than it has, and its tenant can change nothing.
  if (record.host.virtual_machine == true) {
    finding.add(device, {Severity::info,
                         fmt::format("under load its link is {}, where the card can do {}; copies "
                                     "reach {} GB/s",
                                     describe_link(*link), describe_link(*expected),
                                     format_value(*bandwidth)),
                         "In a virtual machine that may be by design: compare it with what the "
                         "provider states."});
    return;
  }
  const bool is_gross = is_narrow || 4 * capacity_of(*link) <= capacity_of(*expected) * 1.02;
  Severity severity = is_gross && health.slot_link ? Severity::error : Severity::warning;
  // Small desktop cards are wired with half the lanes that they advertise, and desktop boards split
  // theirs.
  const bool only_lanes_lack = is_narrow && link->generation >= expected->generation;
  if (only_lanes_lack && contains(device.name, "GeForce") &&
      (!health.slot_link || 2 * link->width == expected->width)) {
    severity = Severity::info;
  } else if (only_lanes_lack && contains(device.name, "RTX") &&
             2 * link->width == expected->width) {
    severity = Severity::warning;
  }
  finding.add(device, {severity,
                       fmt::format("under load its link is {}, where {} {}; copies reach {} GB/s",
                                   describe_link(*link),
                                   health.slot_link ? "both card and slot can do"
                                                    : "the slot is not known and NVML allows",
                                   describe_link(*expected), format_value(*bandwidth)),
                       is_narrow ? "Reseat the card and any riser, and see whether the slot shares "
                                   "its lanes with another device."
                                 : "Look for a fixed link speed in the firmware's settings or in a "
                                   "rule that runs setpci, and try it without any riser."});
}

/// A bit error rate of 1e-12 is within the specification. A link that changes speed replays too.
void add_replays(const Record& record, const Device& device, GpuFinding& finding) {
  constexpr double kAlwaysAllowed = 160;
  constexpr double kBitErrorRate = 1e-12;
  const Health& health = *device.health;
  if (!health.after) return;
  const auto replays =
      static_cast<double>(rise(health.before.pcie_replays, health.after->pcie_replays));
  const double bits =
      8e9 * capacity_of(health.load.best_link.value_or(PcieLink{5, 16})) * record.seconds;
  const double allowed = kAlwaysAllowed + kBitErrorRate * bits;
  if (replays <= allowed) return;
  finding.add(device, {replays > 10 * allowed ? Severity::error : Severity::warning,
                       fmt::format("{:.0f} packets were sent again, where {:.0f} would be normal",
                                   replays, allowed),
                       record.host.virtual_machine == true
                           ? "Tell whoever runs the host of this virtual machine."
                           : "Reseat the card, and replace any riser or cable."});
}

std::string describe_translation(const Stack& stack) {
  return fmt::format(
      "the IOMMU is {}, and ACS {}", stack.iommu.value_or("not known"),
      stack.acs ? (*stack.acs ? "redirects peer traffic" : "is off") : "could not be read");
}

void add_corrupt_copies(const Record& record, Findings& findings) {
  constexpr std::size_t kMostNamed = 4;
  Strings evidence;
  std::size_t corrupt = 0;
  for (const GpuLink& link : record.links.value_or(std::vector<GpuLink>{})) {
    const auto wrong = std::ranges::find_if(
        link.checks, [](const Check& check) { return check.wrong_results.has_value(); });
    if (wrong != link.checks.end() && corrupt++ < kMostNamed)
      evidence.push_back(link_label(record, link) + ": " + wrong->detail);
  }
  if (corrupt == 0) return;
  evidence.push_back(describe_translation(record.stack));
  const bool may_be_translated =
      record.stack.iommu.value_or("on") == "on" || record.stack.acs == true;
  findings.push_back(
      {.id = "peer-copy-corrupt",
       .severity = Severity::error,
       .summary = fmt::format("data arrives wrong, with no error, on {} of {} links between GPUs",
                              corrupt, record.links->size()),
       .evidence = evidence,
       .fix = std::string(
                  may_be_translated
                      ? "Switch the IOMMU off in the firmware, or boot with iommu=pt, and switch "
                        "ACS off on the bridges above the GPUs."
                      : "Reseat the cards and any bridge between them, and update the firmware.") +
              " Until then, set NCCL_P2P_DISABLE=1.",
       .verdict = Verdict::fail});
}

/// One of these checks is the same on all the GPUs that it fails.
struct FailedCollective {
  const Check* check = nullptr;
  std::vector<const Device*> gpus{};
  bool passes_without_them = false;
};

FailedCollective find_failed(const Record& record, const char* id) {
  FailedCollective failed;
  for (const Device& device : record.devices) {
    const Check* check = find_by_id(device.checks, id);
    if (check == nullptr) continue;
    failed.passes_without_them |= check->status == Status::pass;
    if (check->status != Status::fail || check->cause == FailureCause::library_required) continue;
    failed.check = check;
    failed.gpus.push_back(&device);
  }
  return failed;
}

void add_failed_collective(const Record& record, Findings& findings) {
  const FailedCollective multicast = find_failed(record, "peer.multicast");
  if (multicast.check != nullptr) {
    findings.push_back(
        {.id = "nvlink-multicast-failed",
         .severity = Severity::error,
         .summary = "NVLink multicast fails on " + device_labels(multicast.gpus) +
                    ", which stops NCCL jobs",
         .evidence = {multicast.check->detail},
         .fix = "This follows a restart of Fabric Manager without a reset of the GPUs. End all "
                "jobs, stop Fabric Manager, run `sudo nvidia-smi -r`, and start it again; or "
                "reboot. Until then, set NCCL_NVLS_ENABLE=0.",
         .verdict = Verdict::fail});
  }
  FailedCollective nccl;
  std::string name;
  for (const auto& [id, words] : {std::pair{"nccl.all_reduce", "sum"},
                                  {"nccl.all_gather", "all-gather"},
                                  {"nccl.all_to_all", "all-to-all"}}) {
    if (nccl.check != nullptr) break;
    nccl = find_failed(record, id);
    name = words;
  }
  if (nccl.check == nullptr) return;
  Finding finding{.id = "nccl-failed",
                  .severity = Severity::error,
                  .summary = "NCCL cannot " + std::string(name == "sum" ? "" : "make an ") + name +
                             " across the GPUs",
                  .evidence = {nccl.check->detail},
                  .verdict = Verdict::fail};
  if (multicast.check != nullptr) {
    fold_into(findings.back(), finding);
    return;
  }
  if (nccl.passes_without_them) {
    finding.summary = "NCCL's " + name + " fails only with " + device_labels(nccl.gpus);
    finding.fix = "Reset that GPU or reboot. If it stays, send this record to the vendor.";
  } else {
    finding.evidence.push_back(describe_translation(record.stack));
    finding.fix =
        "Run it again with NCCL_P2P_DISABLE=1: if it then passes, switch ACS and the IOMMU off.";
  }
  findings.push_back(finding);
}

}  // namespace

void add_link_findings(const Record& record, Findings& findings) {
  GpuFinding degraded("pcie-degraded", "the link to the host is slower than it could be on");
  GpuFinding replays("pcie-errors", "the link to the host is noisy on");
  for (const Device& device : record.devices) {
    if (!device.health) continue;
    add_slow_link(record, device, degraded);
    add_replays(record, device, replays);
  }
  for (const GpuFinding* finding : {&degraded, &replays}) finding->append_to(findings);
  add_nvlink_findings(record, findings);
  add_corrupt_copies(record, findings);
  add_failed_collective(record, findings);
  add_host_copy_findings(record, findings);
}

}  // namespace gpuproof::doctor
