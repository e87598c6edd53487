// A PCI device's place and link, from its folder in sysfs.
#pragma once

#include "record/health.h"

namespace gpuproof::doctor {

std::string pci_folder(const std::string& root, const std::string& bus_id);

/// From the device's own port up to the root port.
Strings bridges_above(const std::string& device);

/// `which` is "max" or "current".
std::optional<PcieLink> read_pcie_link(const std::string& folder, std::string_view which);

/// Its bridges are made up.
bool is_virtual_machine(const std::string& root);

}  // namespace gpuproof::doctor
