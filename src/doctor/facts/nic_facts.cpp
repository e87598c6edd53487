// RDMA ports, as the kernel's Documentation/ABI/stable/sysfs-class-infiniband describes them.
#include <algorithm>
#include <tuple>

#include "doctor/facts/collectors.h"
#include "doctor/facts/host_files.h"
#include "doctor/facts/pci_tree.h"
#include "platform/probes.h"
#include "util/version.h"

namespace gpuproof::doctor {
namespace {

// A driver has only some of them. The last four are EFA's.
constexpr const char* kErrorCounters[] = {"counters/link_downed",
                                          "counters/link_error_recovery",
                                          "counters/symbol_error",
                                          "counters/port_rcv_errors",
                                          "counters/port_xmit_discards",
                                          "counters/local_link_integrity_errors",
                                          "counters/excessive_buffer_overrun_errors",
                                          "hw_counters/rnr_nak_retry_err",
                                          "hw_counters/local_ack_timeout_err",
                                          "hw_counters/packet_seq_err",
                                          "hw_counters/rx_drops",
                                          "hw_counters/retrans_timeout_events",
                                          "hw_counters/unresponsive_remote_events",
                                          "hw_counters/impaired_remote_conn_events"};

std::string nic_folder(const std::string& root, const std::string& device) {
  return root + "/sys/class/infiniband/" + device;
}

std::string port_folder(const std::string& root, const RdmaPort& port) {
  return fmt::format("{}/ports/{}", nic_folder(root, port.device), port.port);
}

std::optional<std::string> read_attribute(const std::string& path) {
  const std::string text = printable(valid_utf8(read_value(path)));
  return text.empty() ? std::nullopt : std::optional(text);
}

PortCounters read_error_counters(const std::string& folder) {
  PortCounters counters;
  for (const char* file : kErrorCounters) {
    // A virtual function says "N/A (no PMA)".
    if (const auto count = parse_integer(read_value(folder + "/" + file)); count >= 0)
      counters[platform::file_name(file)] = static_cast<std::uint64_t>(*count);
  }
  return counters;
}

/// From "4: ACTIVE".
PortState parse_port_state(const std::string& text) {
  const auto number = parse_integer(split(text, ':').front());
  if (number == 1) return PortState::down;
  if (number == 2) return PortState::init;
  if (number == 3) return PortState::armed;
  return number == 4 ? PortState::active : PortState::unknown;
}

/// From "400 Gb/sec (4X NDR)" or "2.5 Gb/sec (1X SDR)".
std::optional<double> parse_port_rate(const std::string& text) {
  const Strings words = words_of(text);
  if (words.size() < 2 || words[1] != "Gb/sec") return std::nullopt;
  const auto whole = parse_integer(split(words[0], '.').front());
  if (!whole || *whole <= 0) return std::nullopt;
  return static_cast<double>(*whole) + (words[0].ends_with(".5") ? 0.5 : 0);
}

/// Where a device hangs in the PCI tree.
struct PciPlace {
  explicit PciPlace(const std::string& folder)
      : bridges(bridges_above(folder)),
        host_bridge(
            platform::parent_path(bridges.empty() ? platform::real_path(folder) : bridges.back())),
        numa_node(read_value(folder + "/numa_node")) {}

  PciDistance distance_to(const PciPlace& other) const {
    if (host_bridge != other.host_bridge)
      return numa_node == other.numa_node ? PciDistance::node : PciDistance::sys;
    if (bridges.empty() || other.bridges.empty() || bridges.back() != other.bridges.back())
      return PciDistance::phb;
    // The ports of one switch lie in the folder of its upstream port.
    return platform::parent_path(bridges.front()) == platform::parent_path(other.bridges.front())
               ? PciDistance::pix
               : PciDistance::pxb;
  }

  Strings bridges;
  std::string host_bridge;
  std::string numa_node;
};

/// The interface of the default route that has the lowest metric.
std::optional<std::string> default_interface(const std::string& root) {
  std::optional<std::pair<std::int64_t, std::string>> best;
  for (const std::string& line : split(read_value(root + "/proc/net/route"), '\n')) {
    // Iface Destination Gateway Flags RefCnt Use Metric Mask
    const Strings words = words_of(line);
    if (words.size() < 8 || words[1] != "00000000" || words[7] != "00000000") continue;
    const std::pair route(parse_integer(words[6]).value_or(0), words[0]);
    if (!best || route < *best) best = route;
  }
  return best ? std::optional(best->second) : std::nullopt;
}

/// Whether the interface is `wanted`, or lies under it as a member of a bond, a bridge or a VLAN.
bool serves_interface(const std::string& root, const std::string& name, const std::string& wanted,
                      int levels = 4) {
  constexpr std::string_view kUpper = "upper_";
  if (name == wanted) return true;
  return levels > 0 &&
         std::ranges::any_of(entries_of(root + "/sys/class/net/" + name), [&](const auto& entry) {
           return entry.starts_with(kUpper) &&
                  serves_interface(root, entry.substr(kUpper.size()), wanted, levels - 1);
         });
}

/// On an HGX B200 a ConnectX-7 with four functions manages the NVSwitches, and leads to no other
/// machine. Only root can read the product data that says so, and that is slow.
bool manages_nvswitches(const std::string& pci) {
  const std::string fourth = pci.substr(0, pci.size() - 1) + "3";
  return platform::exists(fourth) &&
         contains(platform::read_file(pci + "/vpd", 4096).value_or(""), "SMDL=SW_MNG");
}

std::optional<bool> may_open_nic(const std::string& root, const std::string& pci) {
  const Strings nodes = entries_of(pci + "/infiniband_verbs");
  if (nodes.empty()) return std::nullopt;
  return platform::access_to(root + "/dev/infiniband/" + nodes.front()) ==
         platform::Access::accessible;
}

/// A host lists its virtual functions beside their card. One counts only where it stands in for it.
bool repeats_its_card(const std::string& root, const std::string& pci) {
  const std::string card = pci + "/physfn";
  return !entries_of(card + "/infiniband").empty() &&
         (may_open_nic(root, card) != false || may_open_nic(root, pci) != true);
}

/// What all the ports of a device share.
RdmaPort read_nic(const std::string& root, const std::string& device, const std::string& pci) {
  const std::string folder = nic_folder(root, device);
  RdmaPort nic{.device = device,
               .model = read_attribute(folder + "/board_id"),
               .firmware = read_attribute(folder + "/fw_ver"),
               .guid = read_attribute(folder + "/node_guid"),
               .pci_bus_id = platform::file_name(pci),
               .accessible = may_open_nic(root, pci)};
  if (const auto id = read_attribute(pci + "/device"); id && !nic.model)
    nic.model = replace_all(read_value(pci + "/vendor") + ":" + *id, "0x", "");
  // A virtual function has no link of its own.
  const std::string card = platform::exists(pci + "/physfn") ? pci + "/physfn" : pci;
  nic.pcie_link = read_pcie_link(card, "current");
  nic.card_link = read_pcie_link(card, "max");
  if (const Strings bridges = bridges_above(card); !bridges.empty() && !is_virtual_machine(root))
    nic.slot_link = read_pcie_link(bridges.front(), "max");
  return nic;
}

void add_ports_of(const RdmaPort& nic, bool is_efa, const std::string& root, HostNetwork& network) {
  for (const std::string& name : entries_of(nic_folder(root, nic.device) + "/ports")) {
    const auto number = parse_integer(name);
    if (!number || *number < 1 || *number > 255) continue;
    RdmaPort port = nic;
    port.port = static_cast<unsigned>(*number);
    const std::string folder = port_folder(root, port);
    if (read_value(folder + "/link_layer") == "Ethernet") port.kind = RdmaKind::roce;
    if (is_efa) port.kind = RdmaKind::efa;
    port.state = parse_port_state(read_value(folder + "/state"));
    if (const auto text = read_attribute(folder + "/phys_state"))
      port.physical_state = trim(split(*text, ':').back());
    // A port that is down gives a default rate.
    if (port.state != PortState::down)
      port.rate_gbps = parse_port_rate(read_value(folder + "/rate"));
    port.errors_before = read_error_counters(folder);
    network.ports.push_back(std::move(port));
  }
}

void read_rdma_ports(const Host& host, const std::string& root, HostNetwork& network) {
  const Strings devices = entries_of(root + "/sys/class/infiniband");
  if (devices.empty()) return;
  std::map<std::string, PciPlace> gpus;
  for (const PciDevice& gpu : host.pci_gpus.value_or(std::vector<PciDevice>{})) {
    if (gpu.vendor_id == "10de") gpus.emplace(gpu.address, pci_folder(root, gpu.address));
  }
  const auto outward = default_interface(root);
  Strings routers;
  for (const std::string& device : devices) {
    const std::string pci = platform::real_path(nic_folder(root, device) + "/device");
    // Soft RoCE has no card.
    if (!glob_matches("*:??:??.?", platform::file_name(pci)) || repeats_its_card(root, pci))
      continue;
    if (manages_nvswitches(pci)) {
      network.management_nics.push_back(device);
      continue;
    }
    for (const std::string& name : entries_of(pci + "/net")) {
      if (outward && serves_interface(root, name, *outward)) add_once(routers, device);
    }
    RdmaPort nic = read_nic(root, device, pci);
    const PciPlace place(pci);
    for (const auto& [address, gpu] : gpus) nic.gpu_distances[address] = place.distance_to(gpu);
    const bool is_efa = platform::file_name(platform::link_target(pci + "/driver")) == "efa";
    add_ports_of(nic, is_efa, root, network);
  }
  // Where no other port is up, the NIC of the default route does all the work.
  const auto is_router = [&](const RdmaPort& port) { return contains(routers, port.device); };
  const auto is_other = [&](const RdmaPort& port) {
    return !is_router(port) && port.state == PortState::active;
  };
  if (std::ranges::any_of(network.ports, is_other)) {
    std::erase_if(network.ports, is_router);
    for (const std::string& device : routers) network.management_nics.push_back(device);
  }
  std::ranges::sort(network.ports, {},
                    [](const RdmaPort& port) { return std::tie(port.pci_bus_id, port.port); });
}

/// NCCL looks for these modules, and otherwise tries DMA-BUF, which takes NVIDIA's open kernel
/// module and Linux 5.12. An older kernel may have had it added.
std::optional<GpuDirect> read_gpudirect(const std::string& root) {
  if (!expand_all(root, {"sys/module/nvidia_peermem/version", "sys/module/efa_nv_peermem",
                         "sys/kernel/mm/memory_peers/nv_mem*/version"})
           .empty())
    return GpuDirect::peermem;
  const std::string banner = read_value(root + "/proc/driver/nvidia/version");
  if (banner.empty()) return std::nullopt;
  if (!contains(banner, "Open Kernel Module")) return GpuDirect::none;
  if (Version::parse(read_value(root + "/proc/sys/kernel/osrelease")) < Version{5, 12})
    return std::nullopt;
  return GpuDirect::dma_buf;
}

void read_memlock(const std::string& root, HostNetwork& network) {
  constexpr std::int64_t kIpcLock = 1 << 14;  // the capability that lifts the limit
  const auto capabilities = parse_integer(
      value_of(read_value(root + "/proc/self/status"), "CapEff", ':').value_or(""), 16);
  for (const std::string& line : split(read_value(root + "/proc/self/limits"), '\n')) {
    const Strings words = words_of(line);
    if (!line.starts_with("Max locked memory") || words.size() < 4) continue;
    if (words[3] == "unlimited" || (capabilities.value_or(0) & kIpcLock) != 0) {
      network.memlock_unlimited = true;
    } else if (const auto bytes = parse_integer(words[3]); bytes >= 0) {
      network.memlock_unlimited = false;
      network.memlock_bytes = static_cast<std::uint64_t>(*bytes);
    }
  }
}

/// A tmpfs that names no size may take half the memory.
std::optional<std::uint64_t> read_shm_bytes(const std::string& root) {
  std::optional<std::int64_t> kilobytes;
  for (const std::string& line : split(read_value(root + "/proc/self/mounts"), '\n')) {
    const Strings words = words_of(line);
    if (words.size() < 4 || words[1] != "/dev/shm" || words[2] != "tmpfs") continue;
    if (const auto size = value_of(replace_all(words[3], ",", "\n"), "size", '=')) {
      kilobytes = parse_integer(replace_all(*size, "k", ""));
    } else if (const auto all = value_of(read_value(root + "/proc/meminfo"), "MemTotal", ':')) {
      kilobytes = parse_integer(split(*all, ' ').front()).value_or(0) / 2;
    }
  }
  if (kilobytes.value_or(0) <= 0) return std::nullopt;
  return static_cast<std::uint64_t>(*kilobytes) << 10;
}

/// As NCCL reads them: the environment wins over the user's file, and that over the system's.
std::map<std::string, std::string> read_nccl_settings(const std::string& root) {
  std::map<std::string, std::string> settings;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (name.starts_with("NCCL_") || name.starts_with("FI_") || name.starts_with("OFI_NCCL_"))
      settings.emplace(valid_utf8(name), valid_utf8(value));
  };
  for (const std::string& name : platform::variable_names())
    add(name, platform::environment_variable(name).value_or(""));
  std::string own = platform::environment_variable("NCCL_CONF_FILE").value_or("");
  if (own.empty()) own = root + platform::home_directory() + "/.nccl.conf";
  for (const std::string& path : {own, root + "/etc/nccl.conf"}) {
    for (const std::string& line : split(read_value(path), '\n')) {
      if (const std::size_t at = line.find('='); at != std::string::npos)
        add(line.substr(0, at), line.substr(at + 1));
    }
  }
  return settings;
}

}  // namespace

HostNetwork collect_host_network(const Host& host, const std::string& root) {
  HostNetwork network{.shm_bytes = read_shm_bytes(root), .nccl_settings = read_nccl_settings(root)};
  read_rdma_ports(host, root, network);
  if (!network.ports.empty()) network.gpudirect = read_gpudirect(root);
  read_memlock(root, network);
  return network;
}

void read_port_errors_again(Host& host, const std::string& root) {
  if (!host.network) return;
  for (RdmaPort& port : host.network->ports)
    port.errors_after = read_error_counters(port_folder(root, port));
}

}  // namespace gpuproof::doctor
