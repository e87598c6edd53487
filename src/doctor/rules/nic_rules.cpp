// What one machine's own NICs and limits say of its way to other machines.
#include <algorithm>

#include "catalog/peaks.h"
#include "doctor/rules/rules.h"
#include "record/fix.h"
#include "record/rails.h"

namespace gpuproof::doctor {
namespace {

void add_if_seen(Finding finding, Findings& findings) {
  if (!finding.evidence.empty()) findings.push_back(std::move(finding));
}

Severity severity_of_errors(const std::string& counter, std::uint64_t count, double seconds) {
  // InfiniBand allows 120 an hour. In a short run a few would exceed that by chance.
  constexpr double kSymbolErrorsPerSecond = 120.0 / 3600;
  constexpr double kAlwaysAllowed = 10;
  if (contains(
          Strings{"link_downed", "local_link_integrity_errors", "excessive_buffer_overrun_errors"},
          counter))
    return Severity::error;
  if (counter == "link_error_recovery") return Severity::warning;
  const bool is_from_the_wire = counter == "symbol_error" || counter == "port_rcv_errors";
  // The others rise with congestion too, and when a peer dies.
  return is_from_the_wire &&
                 static_cast<double>(count) > kAlwaysAllowed + kSymbolErrorsPerSecond * seconds
             ? Severity::warning
             : Severity::info;
}

void add_port_errors(const Record& record, const Ports& ports, Findings& findings) {
  Finding finding{.id = "nic-errors",
                  .fix =
                      "Clean, reseat or replace the cable and its transceivers, and read the "
                      "counters of the switch's port."};
  Ports noisy;
  for (const RdmaPort* port : ports) {
    Severity worst = Severity::info;
    Strings counts;
    for (const auto& [counter, count] : new_errors(*port)) {
      worst = std::min(worst, severity_of_errors(counter, count, record.seconds));
      counts.push_back(fmt::format("{} rose by {}", counter, count));
    }
    if (worst == Severity::info) continue;
    noisy.push_back(port);
    finding.severity = std::min(finding.severity, worst);
    finding.evidence.push_back(port_name(*port) + ": " + join(counts, ", "));
  }
  finding.summary =
      fmt::format("the link of {} had errors during the run", join_as_prose(port_names(noisy)));
  if (finding.severity == Severity::error) finding.verdict = Verdict::fail;
  add_if_seen(finding, findings);
}

void add_narrow_nics(const Record& record, const Ports& ports, Findings& findings) {
  const auto gbps = [](PcieLink link) {
    return 8 * peak_pcie_bandwidth(link.generation, link.width).value_or(0);
  };
  Finding finding{.id = "nic-pcie-degraded"};
  Ports narrow;
  for (const RdmaPort* port : ports) {
    if (!port->rate_gbps || !port->pcie_link || !port->card_link) continue;
    const PcieLink slot = port->slot_link.value_or(*port->card_link);
    const PcieLink most = {std::min(slot.generation, port->card_link->generation),
                           std::min(slot.width, port->card_link->width)};
    if (gbps(*port->pcie_link) >= std::min(gbps(most), *port->rate_gbps)) continue;
    narrow.push_back(port);
    // A virtual machine may be wired so by design.
    if (record.host.virtual_machine != true) finding.severity = Severity::warning;
    finding.evidence.push_back(fmt::format(
        "{}: its link is {}, where {} can do {}; that carries {:.0f} of the port's {:g} Gb/s",
        port_name(*port), describe_link(*port->pcie_link),
        port->slot_link ? "both card and slot" : "the card", describe_link(most),
        gbps(*port->pcie_link), *port->rate_gbps));
  }
  finding.summary = fmt::format("the PCIe link holds {} back", join_as_prose(port_names(narrow)));
  finding.fix = record.host.virtual_machine == true ? "Compare it with what the provider states."
                                                    : "Reseat the card and any riser.";
  add_if_seen(finding, findings);
}

void add_idle_ports(const Ports& ports, Findings& findings) {
  Finding finding{.id = "nic-port-inactive",
                  .fix =
                      "It may never have been cabled. `gpuproof fleet` and `gpuproof network` "
                      "tell whether it is up on this machine's peers."};
  Ports idle;
  for (const RdmaPort* port : ports) {
    if (port->state == PortState::active) continue;
    idle.push_back(port);
    finding.evidence.push_back(fmt::format(
        "{} is {}{}", port_name(*port), describe_state(*port),
        port->state == PortState::init ? ": it has a link, and no subnet manager answers" : ""));
  }
  finding.summary = fmt::format("NCCL will not use {}, which {} not active",
                                join_as_prose(port_names(idle)), idle.size() == 1 ? "is" : "are");
  add_if_seen(finding, findings);
}

/// A container for one machine's work has no need of the NICs, so this is information.
void add_closed_nics(const Record& record, const Ports& ports, Findings& findings) {
  Ports closed = ports;
  std::erase_if(closed, [](const RdmaPort* port) { return port->state != PortState::active; });
  if (closed.empty() ||
      !std::ranges::all_of(closed, [](const RdmaPort* port) { return port->accessible == false; }))
    return;
  findings.push_back(
      {.id = "nic-inaccessible",
       .summary = "this process may open none of the RDMA devices, so NCCL would use sockets",
       .evidence = {fmt::format("no access in /dev/infiniband to {}",
                                join_as_prose(port_names(closed)))},
       .fix = record.host.container
                  ? "Give the container the devices: --device=/dev/infiniband for Docker, or the "
                    "resource of an RDMA device plugin in Kubernetes."
                  : "Look at the modes of /dev/infiniband/uverbs*, and at the devices that the "
                    "scheduler grants."});
}

/// These matter only where NCCL has a port to use.
void add_rdma_needs(const Record& record, const HostNetwork& network, Findings& findings) {
  constexpr std::uint64_t kEnough = 1'000'000'000;
  const auto has_gpudirect = [](const Device& gpu) { return !contains(gpu.name, "GeForce"); };
  // EFA's own driver can reach the GPU with neither.
  const bool is_efa = network.ports.front().kind == RdmaKind::efa;
  if (network.gpudirect == GpuDirect::none && !is_efa &&
      std::ranges::any_of(record.devices, has_gpudirect)) {
    findings.push_back(
        {.id = "gpudirect-missing",
         // `network` sees the path that NCCL takes, and judges by that.
         .severity = record.command == "network" ? Severity::info : Severity::warning,
         .summary = "the NICs cannot reach GPU memory, so data between machines goes through the "
                    "host's",
         .evidence =
             {"nvidia_peermem is not loaded, and DMA-BUF needs NVIDIA's open kernel module"},
         .fix = Fix("Change to the open kernel module, or with NVIDIA's OFED drivers load:")
                    .run("sudo modprobe nvidia_peermem")});
  }
  if (network.memlock_bytes && *network.memlock_bytes < kEnough) {
    findings.push_back(
        {.id = "memlock-low",
         .severity = Severity::warning,
         .summary =
             "too little memory may be locked for NCCL to register its buffers with the NICs",
         .evidence = {"`ulimit -l` allows " + byte_size(*network.memlock_bytes)},
         .fix =
             record.host.container
                 ? "Pass --ulimit memlock=-1 to Docker, or give the pod the capability IPC_LOCK."
                 : "Set memlock to unlimited in /etc/security/limits.conf. Under Slurm, set "
                   "LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK."});
  }
  if (network.shm_bytes && *network.shm_bytes < kEnough) {
    findings.push_back({.id = "shm-small",
                        .summary = "/dev/shm may be too small for NCCL",
                        .evidence = {"it holds " + byte_size(*network.shm_bytes)},
                        .fix = "Make it 1 GB or more: --shm-size=1g for Docker, or an emptyDir "
                               "with medium Memory in Kubernetes."});
  }
}

}  // namespace

void add_nic_findings(const Record& record, Findings& findings) {
  if (!record.host.network) return;
  const HostNetwork& network = *record.host.network;
  const Ports ports = gpu_ports(network);
  Findings found;
  add_port_errors(record, ports, found);
  add_narrow_nics(record, ports, found);
  if (record.command == "doctor" || record.command == "network") {
    add_idle_ports(ports, found);
    add_closed_nics(record, ports, found);
    if (std::ranges::any_of(ports, [&](const RdmaPort* it) { return is_usable(network, *it); }))
      add_rdma_needs(record, network, found);
  }
  for (Finding& finding : found) {
    // Only `network` fails for a NIC. The commands that prove GPUs are gates even for a warning.
    if (record.command != "network") {
      finding.verdict.reset();
      finding.severity = std::max(finding.severity,
                                  record.command == "doctor" ? Severity::warning : Severity::info);
    }
    findings.push_back(std::move(finding));
  }
}

}  // namespace gpuproof::doctor
