#include "doctor/facts/pci_tree.h"

#include <algorithm>

#include "doctor/facts/host_files.h"

namespace gpuproof::doctor {

std::string pci_folder(const std::string& root, const std::string& bus_id) {
  return root + "/sys/bus/pci/devices/" + bus_id;
}

// In sysfs each device lies in its bridge's folder.
Strings bridges_above(const std::string& device) {
  Strings bridges;
  for (std::string folder = platform::parent_path(platform::real_path(device));
       glob_matches("*:??:??.?", platform::file_name(folder));
       folder = platform::parent_path(folder)) {
    bridges.push_back(folder);
  }
  return bridges;
}

std::optional<PcieLink> read_pcie_link(const std::string& folder, std::string_view which) {
  const Strings gigatransfers = {"2", "5", "8", "16", "32", "64"};  // "2.5 GT/s PCIe" is the first
  const std::string speed = read_value(fmt::format("{}/{}_link_speed", folder, which));
  const auto found = std::ranges::find(gigatransfers, speed.substr(0, speed.find_first_of(". ")));
  const auto width = parse_integer(read_value(fmt::format("{}/{}_link_width", folder, which)));
  if (found == gigatransfers.end() || !width || *width < 1 || *width > 32) return std::nullopt;
  return PcieLink{static_cast<unsigned>(found - gigatransfers.begin()) + 1,
                  static_cast<unsigned>(*width)};
}

bool is_virtual_machine(const std::string& root) {
  return contains(
      value_of(read_text(root + "/proc/cpuinfo", 16 << 10).value_or(""), "flags", ':').value_or(""),
      "hypervisor");
}

}  // namespace gpuproof::doctor
