// What a host has for reaching other machines. results/nics.schema.json describes it.
// What could not be read is absent, never zero.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/health.h"
#include "util/text.h"

namespace gpuproof {

enum class RdmaKind { infiniband, roce, efa };
/// In `init` and `armed` the link is up, and no subnet manager has made it usable.
enum class PortState { down, init, armed, active, unknown };
/// From near to far, as `nvidia-smi topo -m` has it.
enum class PciDistance { pix, pxb, phb, node, sys };
/// How a NIC can reach a GPU's memory.
enum class GpuDirect { none, peermem, dma_buf };

using PortCounters = std::map<std::string, std::uint64_t>;  ///< by their names in sysfs

struct RdmaPort {
  std::string device{};  ///< "mlx5_0"
  unsigned port = 1;
  RdmaKind kind = RdmaKind::infiniband;
  PortState state = PortState::unknown;
  std::optional<std::string> physical_state{};  ///< "LinkUp", "Polling", "Disabled", ...
  std::optional<double> rate_gbps{};            ///< of a port whose link is up
  std::optional<std::string> model{};           ///< the board's id, or else the PCI ids
  std::optional<std::string> firmware{};
  std::optional<std::string> guid{};
  std::string pci_bus_id{};
  std::optional<PcieLink> pcie_link{};  ///< as it is now
  std::optional<PcieLink> card_link{};  ///< the most that the card can do
  std::optional<PcieLink> slot_link{};
  std::optional<bool> accessible{};  ///< this process may open its node in /dev/infiniband
  std::map<std::string, PciDistance> gpu_distances{};  ///< by the GPU's PCI address
  PortCounters errors_before{};
  std::optional<PortCounters> errors_after{};
};

struct HostNetwork {
  std::vector<RdmaPort> ports{};  ///< in the order of their PCI addresses
  Strings management_nics{};      ///< which were left out
  std::optional<GpuDirect> gpudirect{};
  std::optional<bool> memlock_unlimited{};
  std::optional<std::uint64_t> memlock_bytes{};  ///< if there is a limit
  std::optional<std::uint64_t> shm_bytes{};      ///< the size of /dev/shm
  /// NCCL's and libfabric's, from the environment and from NCCL's files of settings.
  std::map<std::string, std::string> nccl_settings{};
};

}  // namespace gpuproof
