#include <algorithm>

#include "doctor/facts/collectors.h"
#include "doctor/facts/host_files.h"
#include "doctor/facts/pci_tree.h"
#include "doctor/rules/rules.h"
#include "platform/probes.h"
#include "record/queries.h"

namespace gpuproof::doctor {
namespace {

/// Nothing unless the extended configuration space can be read, which takes root.
std::optional<bool> redirects_peer_traffic(const std::string& bridge) {
  constexpr std::size_t kFirstExtended = 0x100;
  constexpr unsigned kAcsCapability = 0x000d;
  constexpr unsigned kRedirects = 0x000c;  // of requests and of completions
  const std::string space = platform::read_file(bridge + "/config", 4096).value_or("");
  if (space.size() <= kFirstExtended) return std::nullopt;
  const auto half_word = [&](std::size_t at) {
    return static_cast<unsigned char>(space[at]) |
           static_cast<unsigned>(static_cast<unsigned char>(space[at + 1])) << 8;
  };
  std::size_t at = kFirstExtended;
  for (int hops = 0; hops < 512 && at >= kFirstExtended && at + 8 <= space.size(); ++hops) {
    if (half_word(at) == kAcsCapability) return (half_word(at + 6) & kRedirects) != 0;
    at = half_word(at + 2) >> 4;
  }
  return false;
}

std::optional<std::string> iommu_mode(const Record& record, const std::string& root) {
  const auto units = platform::list_directory(root + "/sys/class/iommu");
  if (!units) return std::nullopt;
  if (units->empty()) return "off";
  for (const Device& device : record.devices) {
    const std::string type = read_value(pci_folder(root, device.pci_bus_id) + "/iommu_group/type");
    if (!type.empty()) return type == "identity" ? "passthrough" : "on";
  }
  const Strings options = words_of(read_value(root + "/proc/cmdline"));
  return contains(options, "iommu=pt") || contains(options, "iommu.passthrough=1") ? "passthrough"
                                                                                   : "on";
}

/// From Debian's list of packages, or else from its own log.
std::optional<std::string> fabric_manager_version(const std::string& root) {
  constexpr std::size_t kLargest = 32 << 20;
  if (!platform::exists(root + "/usr/bin/nv-fabricmanager")) return std::nullopt;
  const std::string packages = read_text(root + "/var/lib/dpkg/status", kLargest).value_or("");
  constexpr std::string_view kPackage = "Package: nvidia-fabricmanager";
  for (std::size_t at = packages.find(kPackage); at != std::string::npos;
       at = packages.find(kPackage, at + 1)) {
    const std::string entry = packages.substr(at, packages.find("\n\n", at) - at);
    const auto version = value_of(entry, "Version", ':');
    if (version && value_of(entry, "Status", ':').value_or("").ends_with(" installed"))
      return split(*version, '-').front();
  }
  constexpr std::string_view kBanner = "Fabric Manager version ";
  const std::string log = read_text(root + "/var/log/fabricmanager.log", kLargest).value_or("");
  const std::size_t banner = log.rfind(kBanner);
  if (banner == std::string::npos) return std::nullopt;
  for (const std::string& word : words_of(log.substr(banner + kBanner.size(), 40))) {
    if (glob_matches("???.*", word)) return word;
  }
  return std::nullopt;
}

/// Under a device cgroup NVML lists only the accessible GPUs, as if there were no others.
bool may_use_all_gpus(const Host& host, const std::string& root) {
  Strings nodes = expand_all(root, {"dev/nvidia?", "dev/nvidia??"});
  std::erase_if(nodes, [](const std::string& node) {
    return platform::access_to(node) != platform::Access::accessible;
  });
  return !host.container && !host.environment.contains("CUDA_VISIBLE_DEVICES") &&
         std::ssize(nodes) >= std::ranges::count(*host.pci_gpus, "nvidia", &PciDevice::driver);
}

/// Reading the configuration space wakes a sleeping GPU, so one that has just worked is left alone.
void find_unresponsive_gpus(Record& record, const std::string& root) {
  constexpr std::size_t kHeader = 16;
  for (PciDevice& gpu : *record.host.pci_gpus) {
    const bool is_listed = std::ranges::count(record.devices, gpu.address, &Device::pci_bus_id) > 0;
    if (gpu.driver != "nvidia" || (is_listed && !needs_diagnosis(record))) continue;
    if (platform::read_file(pci_folder(root, gpu.address) + "/config", kHeader) ==
        std::string(kHeader, '\xff'))
      gpu.unresponsive = true;
  }
}

}  // namespace

void collect_interconnect_facts(Record& record, const std::string& root) {
  read_port_errors_again(record.host, root);
  Stack& stack = record.stack;
  stack.fabric_manager_version = fabric_manager_version(root);
  stack.iommu = iommu_mode(record, root);
  if (record.host.kernel_module_version && !is_windows(record.host))
    stack.nvidia_peermem = platform::exists(root + "/sys/module/nvidia_peermem");
  if (record.host.pci_gpus && !is_windows(record.host)) {
    record.host.may_use_all_gpus = may_use_all_gpus(record.host, root);
    find_unresponsive_gpus(record, root);
  }

  const bool is_virtual = is_virtual_machine(root);
  if (is_virtual) record.host.virtual_machine = true;
  for (Device& device : record.devices) {
    if (device.pci_bus_id.empty()) continue;
    const std::string folder = pci_folder(root, device.pci_bus_id);
    const Strings bridges = bridges_above(folder);
    for (const std::string& bridge : bridges)
      stack.acs = std::max(stack.acs, redirects_peer_traffic(bridge));
    if (!device.health) continue;
    device.health->card_link = read_pcie_link(folder, "max");
    if (!bridges.empty() && !is_virtual)
      device.health->slot_link = read_pcie_link(bridges.front(), "max");
  }
}

}  // namespace gpuproof::doctor
