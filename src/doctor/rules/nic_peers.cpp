#include "doctor/rules/nic_peers.h"

#include <algorithm>
#include <map>

#include "record/fix.h"
#include "record/names.h"
#include "record/rails.h"

namespace gpuproof::doctor {
namespace {

template <class Value>
using Votes = std::map<Value, std::size_t>;

/// Of two that are as common, the larger: so of two machines, the worse is the odd one.
template <class Value>
Value usual_of(const Votes<Value>& votes) {
  return std::ranges::max_element(votes, {},
                                  [](const auto& it) { return std::pair(it.second, it.first); })
      ->first;
}

bool is_up(const PeerPort& port) {
  return port.state == PortState::active;
}

std::size_t ports_up(const NodeNics& node) {
  return static_cast<std::size_t>(std::ranges::count_if(node.ports, is_up));
}

/// What the machines of one build have.
struct PeerNorm {
  struct Place {
    std::string name{};
    std::size_t up = 0;  ///< on so many machines it is up and serves a GPU
  };

  void add(const NodeNics& node) {
    ++machines;
    ++counts[ports_up(node)];
    for (const PeerPort& port : node.ports) {
      if (!is_up(port) || !port.serves_gpu) continue;
      Place& place = places.try_emplace(port.place, Place{port.name}).first->second;
      ++place.up;
      if (port.bandwidth > 0) ++speeds[port.model + port.place][{port.bandwidth, port.rate_gbps}];
    }
  }

  std::size_t machines = 0;
  Votes<std::size_t> counts{};
  std::map<std::string, Place> places{};
  std::map<std::string, Votes<std::pair<double, double>>> speeds{};
};

std::optional<NodeFinding> find_lost_ports(const NodeNics& node, const PeerNorm& norm) {
  // With as many up as any peer, it is only cabled in another way.
  const std::size_t up = ports_up(node);
  if (up >= norm.counts.rbegin()->first) return std::nullopt;
  const bool lacks_usual = up < usual_of(norm.counts);
  NodeFinding lost;
  bool is_certain = false;
  for (const auto& [address, place] : norm.places) {
    const auto own = std::ranges::find(node.ports, address, &PeerPort::place);
    const bool is_there = own != node.ports.end();
    const bool is_usual = lacks_usual && 2 * place.up >= norm.machines;
    // One machine with an extra cable says little against the others.
    if (is_there ? is_up(*own) || !(is_usual || place.up > 1) : !is_usual) continue;
    if (!is_there && contains(node.management_nics, place.name)) continue;
    is_certain |= is_usual;
    lost.ports.push_back(is_there ? own->name : place.name);
    lost.finding.evidence.push_back(
        fmt::format("{} ({}) is {}, and is active on {} of {} such machines", lost.ports.back(),
                    split(address, ' ').front(), is_there ? name_of(own->state) : "missing",
                    place.up, norm.machines));
  }
  if (lost.ports.empty()) return std::nullopt;
  // A machine with none of several ports up may never have been part of the fabric.
  if (up == 0 && node.ports.size() != 1) is_certain = false;
  Finding& finding = lost.finding;
  finding.id = "nic-port-down";
  finding.severity = is_certain ? Severity::error : Severity::warning;
  if (is_certain) finding.verdict = Verdict::fail;
  finding.summary =
      fmt::format("{} of {} {} not up, unlike on its peers", join_as_prose(lost.ports), node.host,
                  lost.ports.size() == 1 ? "is" : "are");
  finding.fix = Fix("NCCL passes over such a port without a word, and jobs run slower. On that "
                    "machine:")
                    .run("ibstat")
                    .say(
                        "If the port is down, reseat or replace its cable, and look at the "
                        "switch's port. If it stays in Init, look at the subnet manager. If it is "
                        "missing, look for the card in lspci and in the kernel log.");
  return lost;
}

std::optional<NodeFinding> find_slow_ports(const NodeNics& node, const PeerNorm& norm) {
  NodeFinding slow;
  bool is_wire = false;
  for (const PeerPort& port : node.ports) {
    if (!is_up(port) || !port.serves_gpu || port.bandwidth <= 0) continue;
    const auto [bandwidth, rate] = usual_of(norm.speeds.at(port.model + port.place));
    if (port.bandwidth >= bandwidth) continue;
    slow.ports.push_back(port.name);
    is_wire |= port.rate_gbps < rate;
    slow.finding.evidence.push_back(
        port.rate_gbps < rate || !port.pcie_link
            ? fmt::format("{} runs at {:g} Gb/s, and its peers at {:g}", port.name, port.rate_gbps,
                          rate)
            : fmt::format("{} is held to {:.0f} Gb/s by its link of {}, and its peers reach {:.0f}",
                          port.name, 8 * port.bandwidth, describe_link(*port.pcie_link),
                          8 * bandwidth));
  }
  if (slow.ports.empty()) return std::nullopt;
  Finding& finding = slow.finding;
  finding.id = "nic-slower-than-peers";
  finding.severity = Severity::warning;
  finding.summary = fmt::format("{} of {} came up slower than on its peers",
                                join_as_prose(slow.ports), node.host);
  finding.fix = is_wire ? "Reseat or replace the cable, and look at the speed that the switch's "
                          "port is set to."
                        : "Reseat the card and any riser.";
  return slow;
}

using HostsByVersion = std::map<std::string, Strings>;

/// The commonest first.
Strings describe_versions(const HostsByVersion& versions, const std::string& prefix) {
  constexpr std::size_t kMostNamed = 8;
  std::vector<std::pair<std::string, Strings>> sorted(versions.begin(), versions.end());
  std::ranges::stable_sort(sorted, std::greater(), [](auto& it) { return it.second.size(); });
  Strings lines;
  for (const auto& [version, hosts] : sorted) {
    lines.push_back(fmt::format(
        "{}{} on {}", prefix, version,
        hosts.size() > kMostNamed ? counted(hosts.size(), "node") : join_as_prose(hosts)));
  }
  return lines;
}

}  // namespace

NodeNics nics_of(const Host& host, std::optional<std::string> nccl_version) {
  NodeNics node{host.name, host.product.value_or(""), std::move(nccl_version)};
  // A GPU that has fallen off the bus must not take its machine out of the comparison.
  for (const PciDevice& gpu : host.pci_gpus.value_or(std::vector<PciDevice>{})) {
    if (gpu.vendor_id != "10de") continue;
    node.build += " " + gpu.device_id;
    break;
  }
  if (!host.network) return node;
  node.management_nics = host.network->management_nics;
  const Ports near = gpu_ports(*host.network);
  for (const RdmaPort& port : host.network->ports) {
    node.ports.push_back({port_name(port), fmt::format("{} {}", port.pci_bus_id, port.port),
                          port.model.value_or(""), port.firmware.value_or(""), port.state,
                          std::ranges::count(near, &port) > 0, port.rate_gbps.value_or(0),
                          port_bandwidth(port).value_or(0), port.pcie_link});
  }
  return node;
}

std::vector<NodeFinding> compare_ports(const std::vector<NodeNics>& nodes) {
  std::map<std::string, PeerNorm> norms;
  for (const NodeNics& node : nodes) norms[node.build].add(node);
  std::vector<NodeFinding> findings;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    for (const auto rule : {find_lost_ports, find_slow_ports}) {
      auto found = rule(nodes[at], norms.at(nodes[at].build));
      if (!found) continue;
      found->node = at;
      findings.push_back(std::move(*found));
    }
  }
  return findings;
}

Findings compare_versions(const std::vector<NodeNics>& nodes) {
  HostsByVersion nccl;
  std::map<std::string, HostsByVersion> firmware_by_model;
  for (const NodeNics& node : nodes) {
    if (node.nccl_version) nccl[*node.nccl_version].push_back(node.host);
    for (const PeerPort& port : node.ports) {
      if (!port.serves_gpu || port.firmware.empty()) continue;
      Strings& hosts = firmware_by_model[port.model][port.firmware];
      if (hosts.empty() || hosts.back() != node.host) hosts.push_back(node.host);
    }
  }
  Findings findings;
  if (nccl.size() > 1) {
    findings.push_back({.id = "nccl-versions-differ",
                        .severity = Severity::error,
                        .summary = "the nodes have different versions of NCCL",
                        .evidence = describe_versions(nccl, "NCCL "),
                        .fix = "Install the same NCCL on all of them, or give --env an environment "
                               "that they share.",
                        .verdict = Verdict::fail});
  }
  Finding firmware{.id = "nic-firmware-differs",
                   .summary = "NICs of one model have different firmware",
                   .fix = "Bring them to one version."};
  for (const auto& [model, versions] : firmware_by_model) {
    if (versions.size() < 2) continue;
    for (const std::string& line : describe_versions(versions, model + ": "))
      firmware.evidence.push_back(line);
  }
  if (!firmware.evidence.empty()) findings.push_back(firmware);
  return findings;
}

}  // namespace gpuproof::doctor
