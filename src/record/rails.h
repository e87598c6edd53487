// Which NICs serve which GPU, and what they should carry. GPUs are given by their PCI addresses.
#pragma once

#include "record/record.h"

namespace gpuproof {

using Ports = std::vector<const RdmaPort*>;

/// "mlx5_0", or "mlx4_0:2" for any port but the first, as NCCL_IB_HCA takes it.
std::string port_name(const RdmaPort& port);
Strings port_names(const Ports& ports);

/// "active", or "down (Polling)".
std::string describe_state(const RdmaPort& port);

/// Whether NCCL_IB_HCA, if it is set, lets NCCL use the port.
bool is_selected(const HostNetwork& network, const RdmaPort& port);
/// Whether it is active, selected, and open to this process.
bool is_usable(const HostNetwork& network, const RdmaPort& port);

/// The GPU's own ports, in whatever state: those that no other is nearer to it than.
Ports nearest_ports(const HostNetwork& network, const std::string& gpu);
/// Those that are nearest to some GPU. The others serve storage, or nothing.
Ports gpu_ports(const HostNetwork& network);
/// The nearest of the usable ports, which are those that NCCL picks from.
Ports rail_ports(const HostNetwork& network, const std::string& gpu);

/// In GB/s: the lesser of the port's rate and its PCIe link's.
std::optional<double> port_bandwidth(const RdmaPort& port);

/// In GB/s, of raw line rate, for one of `gpus` while they all send. Each of its `rail_ports` is
/// divided among the GPUs that share it, and a PCIe link among the ports of its card. Nothing if it
/// has no usable port, or a rate is not known.
std::optional<double> expected_rail_bandwidth(const HostNetwork& network, const std::string& gpu,
                                              const Strings& gpus);

/// By how much each counter rose during the run, without those that did not.
PortCounters new_errors(const RdmaPort& port);

}  // namespace gpuproof
