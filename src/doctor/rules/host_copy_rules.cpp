// What GPUs share on the way to the host's memory. It is the machine's make-up, so no finding here
// is against a GPU.
#include <algorithm>
#include <map>

#include "doctor/rules/gpu_finding.h"
#include "record/metric.h"

namespace gpuproof::doctor {
namespace {

/// Some GPUs' copies in one direction, in GB/s.
struct CopyGroup {
  std::vector<const Device*> gpus{};
  Strings root_ports{};
  double together = 0;
  double alone = 0;  ///< the sum of what each has by itself
  double best_alone = 0;

  void add(const CopyGroup& more) {
    gpus.insert(gpus.end(), more.gpus.begin(), more.gpus.end());
    for (const std::string& port : more.root_ports) add_once(root_ports, port);
    together += more.together;
    alone += more.alone;
    best_alone = std::max(best_alone, more.best_alone);
  }
  bool is_slowed() const { return together < 0.8 * alone; }
  /// They have about one GPU's link between them. With much less, the limit is further on.
  bool is_held_by_one_link() const {
    return gpus.size() > 1 && is_slowed() && together > 0.7 * best_alone;
  }
  std::string describe(const char* direction) const {
    return fmt::format("{}: {} GB/s {} at once, of {} one by one", device_labels(gpus),
                       format_value(together), direction, format_value(alone));
  }
};

struct CopyGroups {
  std::vector<CopyGroup> by_gpu{};
  std::map<std::string, CopyGroup> by_root_port{};
  std::map<int, CopyGroup> by_numa_node{};
};

CopyGroups group_copies(const Record& record, const char* rate_id, const char* share_id) {
  const std::vector<PciDevice> slots = record.host.pci_gpus.value_or(std::vector<PciDevice>{});
  CopyGroups groups;
  for (const Device& device : record.devices) {
    const Metric* rate = find_by_id(device.metrics, rate_id);
    const Metric* share = find_by_id(device.metrics, share_id);
    if (rate == nullptr || share == nullptr || share->value <= 0) continue;
    // Another job's copies would pass for the machine's own limit.
    if (device.sharing == Sharing::shared) return {};
    const double alone = 100 * rate->value / share->value;
    const auto slot = std::ranges::find(slots, device.pci_bus_id, &PciDevice::address);
    const PciDevice place = slot != slots.end() ? *slot : PciDevice{};
    const CopyGroup own{
        {&device}, {place.root_port.value_or(device.pci_bus_id)}, rate->value, alone, alone};
    groups.by_gpu.push_back(own);
    if (place.root_port) groups.by_root_port[*place.root_port].add(own);
    if (place.numa_node) groups.by_numa_node[*place.numa_node].add(own);
  }
  return groups;
}

/// A node that has as many GPUs, as fast and wired alike, and yet feeds them far better.
std::optional<int> better_fed_node(const CopyGroups& groups, const CopyGroup& own) {
  for (const auto& [node, other] : groups.by_numa_node) {
    if (other.gpus.size() == own.gpus.size() && other.root_ports.size() == own.root_ports.size() &&
        own.is_slowed() && own.together / own.alone < 0.7 * other.together / other.alone &&
        own.together < 0.7 * other.together)
      return node;
  }
  return std::nullopt;
}

void explain_copies(const CopyGroups& groups, const char* direction, Strings& shared,
                    Strings& starved) {
  std::vector<const Device*> explained;
  const auto explain = [&](const CopyGroup& group, const std::string& cause, Strings& evidence) {
    evidence.push_back(cause + ", " + group.describe(direction));
    explained.insert(explained.end(), group.gpus.begin(), group.gpus.end());
  };
  const auto needs_explaining = [&](const CopyGroup& group) {
    return group.is_slowed() && std::ranges::none_of(group.gpus, [&](const Device* gpu) {
             return std::ranges::count(explained, gpu) > 0;
           });
  };
  for (const auto& [node, group] : groups.by_numa_node) {
    const auto other = better_fed_node(groups, group);
    if (!other) continue;
    explain(group, fmt::format("NUMA node {}", node), starved);
    starved.back() += fmt::format("; node {} gives {}", *other,
                                  format_value(groups.by_numa_node.at(*other).together));
  }
  for (const auto& [port, group] : groups.by_root_port) {
    if (group.is_held_by_one_link() && needs_explaining(group))
      explain(group, "the PCIe switch on root port " + port, shared);
  }

  for (const auto& [node, group] : groups.by_numa_node) {
    if (needs_explaining(group))
      explain(group, fmt::format("the memory or the processor of NUMA node {}", node), shared);
  }
  CopyGroup rest;
  for (const CopyGroup& gpu : groups.by_gpu) {
    if (needs_explaining(gpu)) rest.add(gpu);
  }
  if (!rest.gpus.empty()) explain(rest, "a part that the host does not show", shared);
}

}  // namespace

void add_host_copy_findings(const Record& record, Findings& findings) {
  Strings shared;
  Strings starved;
  explain_copies(group_copies(record, "together.h2d", "together.h2d_share"), "from the host",
                 shared, starved);
  explain_copies(group_copies(record, "together.d2h", "together.d2h_share"), "to the host", shared,
                 starved);
  if (!starved.empty()) {
    findings.push_back(
        {.id = "numa-node-starved",
         .severity = Severity::warning,
         .summary = "one NUMA node feeds its GPUs far more slowly than another",
         .evidence = starved,
         .fix =
             "The GPUs are not at fault. See with `numactl -H` whether that node has as much "
             "memory as the others, and as much free: a missing DIMM or another job can do this."});
  }
  if (!shared.empty()) {
    findings.push_back(
        {.id = "host-link-shared",
         .severity = Severity::info,
         .summary = "GPUs slow one another when all copy between host and GPU at once",
         .evidence = shared,
         .fix = "Many machines are built so. A job that uses only some GPUs loads data faster on "
                "those that share nothing."});
  }
}

}  // namespace gpuproof::doctor
