// What shows only when a machine's NICs are held against those of its peers.
#pragma once

#include "doctor/rules/rules.h"

namespace gpuproof::doctor {

struct PeerPort {
  std::string name{};
  std::string place{};  ///< its PCI address and number; a name shifts when another NIC is lost
  std::string model{};
  std::string firmware{};
  PortState state = PortState::unknown;
  bool serves_gpu = false;
  double rate_gbps = 0;  ///< zero if it is not known, as is the next
  double bandwidth = 0;  ///< GB/s, with its PCIe link allowed for
  std::optional<PcieLink> pcie_link{};
};

/// The little that is compared, so that thousands of machines fit in memory.
struct NodeNics {
  std::string host{};
  std::string build{};  ///< machines are peers if this is the same
  std::optional<std::string> nccl_version{};
  std::vector<PeerPort> ports{};
  Strings management_nics{};
};

NodeNics nics_of(const Host& host, std::optional<std::string> nccl_version);

struct NodeFinding {
  std::size_t node = 0;  ///< its position
  Finding finding{};
  Strings ports{};
};

/// `nic-port-down` and `nic-slower-than-peers`. What all the machines share is no finding.
std::vector<NodeFinding> compare_ports(const std::vector<NodeNics>& nodes);

/// `nccl-versions-differ` and `nic-firmware-differs`, for nodes that are to work together.
Findings compare_versions(const std::vector<NodeNics>& nodes);

}  // namespace gpuproof::doctor
