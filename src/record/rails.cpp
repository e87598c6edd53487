#include "record/rails.h"

#include <algorithm>

#include "catalog/peaks.h"
#include "record/names.h"

namespace gpuproof {
namespace {

template <class Filter>
Ports nearest_of(const HostNetwork& network, const std::string& gpu, Filter counts) {
  Ports nearest;
  PciDistance least = PciDistance::sys;
  for (const RdmaPort& port : network.ports) {
    const auto found = port.gpu_distances.find(gpu);
    // A sandbox may show its NICs and no PCI tree.
    const PciDistance distance =
        found == port.gpu_distances.end() ? PciDistance::sys : found->second;
    if (distance > least || !counts(network, port)) continue;
    if (distance < least) nearest.clear();
    least = distance;
    nearest.push_back(&port);
  }
  return nearest;
}

std::optional<double> pcie_bandwidth_of(const RdmaPort& port) {
  if (!port.pcie_link) return std::nullopt;
  return peak_pcie_bandwidth(port.pcie_link->generation, port.pcie_link->width);
}

/// The ports of a card are functions of one PCI device.
bool are_on_one_card(const RdmaPort& a, const RdmaPort& b) {
  return split(a.pci_bus_id, '.').front() == split(b.pci_bus_id, '.').front();
}

}  // namespace

std::string port_name(const RdmaPort& port) {
  return port.port == 1 ? port.device : fmt::format("{}:{}", port.device, port.port);
}

Strings port_names(const Ports& ports) {
  Strings names;
  for (const RdmaPort* port : ports) names.push_back(port_name(*port));
  return names;
}

std::string describe_state(const RdmaPort& port) {
  if (port.state == PortState::active || !port.physical_state) return name_of(port.state);
  return fmt::format("{} ({})", name_of(port.state), *port.physical_state);
}

// The list is of NAME or NAME:PORT. A name is a prefix unless "=" leads, and "^" turns it round.
bool is_selected(const HostNetwork& network, const RdmaPort& port) {
  const auto setting = network.nccl_settings.find("NCCL_IB_HCA");
  if (setting == network.nccl_settings.end() || port.kind == RdmaKind::efa) return true;
  std::string_view list = setting->second;
  const bool excludes = list.starts_with('^');
  if (excludes) list.remove_prefix(1);
  const bool is_exact = list.starts_with('=');
  if (is_exact) list.remove_prefix(1);
  Strings entries = split(list, ',');
  std::erase(entries, "");
  const auto matches = [&](const std::string& entry) {
    const Strings parts = split(entry, ':');
    return (is_exact ? port.device == parts[0] : port.device.starts_with(parts[0])) &&
           (parts.size() < 2 || parts[1].empty() || parts[1] == std::to_string(port.port));
  };
  return (entries.empty() || std::ranges::any_of(entries, matches)) != excludes;
}

bool is_usable(const HostNetwork& network, const RdmaPort& port) {
  return port.state == PortState::active && port.accessible != false && is_selected(network, port);
}

Ports nearest_ports(const HostNetwork& network, const std::string& gpu) {
  return nearest_of(network, gpu, is_selected);
}

Ports gpu_ports(const HostNetwork& network) {
  if (network.ports.empty()) return {};
  const auto& gpus = network.ports.front().gpu_distances;
  if (gpus.empty()) return nearest_ports(network, "");
  Ports ports;
  for (const auto& [gpu, distance] : gpus) {
    for (const RdmaPort* port : nearest_ports(network, gpu)) ports.push_back(port);
  }
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  return ports;
}

Ports rail_ports(const HostNetwork& network, const std::string& gpu) {
  return nearest_of(network, gpu, is_usable);
}

std::optional<double> port_bandwidth(const RdmaPort& port) {
  if (!port.rate_gbps) return std::nullopt;
  const double wire = *port.rate_gbps / 8;
  return std::min(wire, pcie_bandwidth_of(port).value_or(wire));
}

std::optional<double> expected_rail_bandwidth(const HostNetwork& network, const std::string& gpu,
                                              const Strings& gpus) {
  const Ports own = rail_ports(network, gpu);
  if (own.empty()) return std::nullopt;
  std::map<const RdmaPort*, int> users;
  for (const RdmaPort* port : own) users[port] = 1;
  for (const std::string& other : gpus) {
    if (other == gpu) continue;
    for (const RdmaPort* port : rail_ports(network, other)) ++users[port];
  }
  double total = 0;
  for (const RdmaPort* port : own) {
    auto bandwidth = port_bandwidth(*port);
    if (!bandwidth) return std::nullopt;
    if (const auto pcie = pcie_bandwidth_of(*port)) {
      const auto on_card = std::ranges::count_if(
          users, [&](const auto& used) { return are_on_one_card(*used.first, *port); });
      bandwidth = std::min(*bandwidth, *pcie / static_cast<double>(on_card));
    }
    total += *bandwidth / users[port];
  }
  return total;
}

PortCounters new_errors(const RdmaPort& port) {
  PortCounters risen;
  for (const auto& [name, after] : port.errors_after.value_or(PortCounters{})) {
    const auto before = port.errors_before.find(name);
    if (before != port.errors_before.end() && after > before->second)
      risen[name] = after - before->second;
  }
  return risen;
}

}  // namespace gpuproof
