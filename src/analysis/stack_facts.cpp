#include "analysis/stack_facts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "catalog/other_libraries.h"
#include "record/metric.h"
#include "record/names.h"
#include "record/rails.h"

namespace gpuproof::analysis {
namespace {

using Facts = std::vector<StackFact>;

constexpr const char* kNccl = "NCCL";

std::string megahertz(double value) {
  return format_value(value) + " MHz";
}

Facts setup_facts(const Record& record, const Device* device) {
  Facts facts = software_facts(record);
  if (device == nullptr) return facts;
  if (const auto& image = device->image) {
    facts.push_back({"kernel image", fmt::format("{} {} {} ({})", image->arch, image->kind,
                                                 image->toolkit, image->hash.substr(0, 8))});
  }
  const Readings readings = device->readings_before.value_or(Readings{});
  if (readings.power_limit_w) {
    facts.push_back({"power limit", fmt::format("{:.0f} W", *readings.power_limit_w)});
  }
  if (const auto& gpu = device->attributes) {
    facts.push_back({"rated SM clock", megahertz(gpu->sm_clock_khz / 1e3)});
    facts.push_back({"rated memory clock", megahertz(gpu->memory_clock_khz / 1e3)});
    facts.push_back({"SMs", std::to_string(gpu->sm_count)});
  }
  // An idle link slows itself down, so the reading from before the run tells only its most.
  if (readings.pcie_max_generation && readings.pcie_max_width) {
    facts.push_back(
        {"link", describe_link({*readings.pcie_max_generation, *readings.pcie_max_width})});
  }
  return facts;
}

const StackFact* find_fact(const Facts& facts, const std::string& name) {
  const auto found =
      std::find_if(facts.begin(), facts.end(), [&](const auto& fact) { return fact.name == name; });
  return found == facts.end() ? nullptr : &*found;
}

/// Every run names the NCCL that it finds, but only one with several GPUs calls it.
void drop_unused_nccl(const Record& base, const Record& next, std::vector<FactChange>& changes) {
  const auto used_nccl = [](const Device& device) {
    return std::ranges::any_of(device.checks, [](const Check& check) {
      return check.status != Status::skip && check_family(check.id) == "nccl";
    });
  };
  if (base.command != "network" && std::ranges::none_of(base.devices, used_nccl) &&
      std::ranges::none_of(next.devices, used_nccl))
    std::erase_if(changes, [](const FactChange& change) { return change.name == kNccl; });
}

/// A run that did not look for a library, as no earlier build did, cannot say that it was absent.
void drop_unsought_libraries(const Record& record, std::vector<FactChange>& changes) {
  for (const OtherLibrary& library : kOtherLibraries) {
    const auto has_sought = [&](const Device& device) {
      return std::ranges::any_of(device.checks, [&](const Check& check) {
        return check_family(check.id) == library.name;
      });
    };
    if (record.stack.libraries.contains(library.name) ||
        std::ranges::any_of(record.devices, has_sought))
      continue;
    std::erase_if(changes, [&](const FactChange& change) { return change.name == library.title; });
  }
}

Readings readings_during(const Device& device, const char* id) {
  const Metric* metric = find_by_id(device.metrics, id);
  return metric != nullptr ? metric->readings.value_or(Readings{}) : Readings{};
}

void add_clock(std::vector<FactChange>& changes, const char* name, std::optional<double> before,
               std::optional<double> after) {
  constexpr double kWander = 0.02;
  if (before && after && std::abs(*after - *before) > kWander * *before) {
    changes.push_back({name, megahertz(*before), megahertz(*after)});
  }
}

void add_load_changes(const Device& before, const Device& after, bool other_builds,
                      std::vector<FactChange>& changes) {
  const auto sm_clock = [&](const Device& device) -> std::optional<double> {
    // Builds measure the clock in different ways, and all read NVML alike.
    if (other_builds) return readings_during(device, "fp32.fma").sm_clock_mhz;
    const Metric* metric = find_by_id(device.metrics, "fp32.fma");
    return metric != nullptr ? metric->measured_clock_mhz : std::nullopt;
  };
  add_clock(changes, "SM clock under load", sm_clock(before), sm_clock(after));
  add_clock(changes, "memory clock under load",
            readings_during(before, "dram.copy").memory_clock_mhz,
            readings_during(after, "dram.copy").memory_clock_mhz);
  const auto link = [](const Device& device) {
    const Readings readings = readings_during(device, "h2d.pinned");
    return readings.pcie_generation && readings.pcie_width
               ? describe_link({*readings.pcie_generation, *readings.pcie_width})
               : "";
  };
  if (!link(before).empty() && !link(after).empty() && link(before) != link(after)) {
    changes.push_back({"link under load", link(before), link(after)});
  }
}

/// Of each model of NIC that serves a GPU.
void add_nic_facts(const HostNetwork& network, Facts& facts) {
  std::map<std::string, std::set<std::string>> firmware;
  for (const RdmaPort* port : gpu_ports(network)) {
    if (port->firmware) firmware[port->model.value_or("NIC")].insert(*port->firmware);
  }
  for (const auto& [model, versions] : firmware) {
    facts.push_back(
        {"NIC firmware, " + model, join(Strings(versions.begin(), versions.end()), " and "), true});
  }
  if (network.gpudirect) facts.push_back({"GPUDirect RDMA", name_of(*network.gpudirect), true});
}

}  // namespace

Facts software_facts(const Record& record) {
  static const std::map<std::string, std::string> titles = {
      {"cublas", "cuBLAS"}, {"cublaslt", "cuBLASLt"}, {"cudnn", "cuDNN"}, {"nccl", kNccl}};
  Facts facts = {{"driver", record.stack.driver_version.value_or("")},
                 {"driver's CUDA", record.stack.driver_cuda_version.value_or("")}};
  for (const auto& [name, library] : record.stack.libraries) {
    std::string title = titles.contains(name) ? titles.at(name) : name;
    if (const OtherLibrary* other = other_library(name)) title = other->title;
    facts.push_back({title, library.version.value_or(""), true});
  }
  const auto on_or_off = [](std::optional<bool> is_on) {
    return is_on ? (*is_on ? "on" : "off") : "";
  };
  facts.push_back({"Fabric Manager", record.stack.fabric_manager_version.value_or("")});
  facts.push_back({"nvidia_peermem", on_or_off(record.stack.nvidia_peermem)});
  facts.push_back({"IOMMU", record.stack.iommu.value_or("")});
  facts.push_back({"ACS", on_or_off(record.stack.acs), true});
  if (record.host.network) add_nic_facts(*record.host.network, facts);
  facts.push_back({"OS kernel", record.host.kernel});
  facts.push_back({"gpuproof", record.tool.version});
  std::erase_if(facts, [](const StackFact& fact) { return fact.value.empty(); });
  return facts;
}

std::vector<FactChange> setup_changes(const Record& base, const Device* before, const Record& next,
                                      const Device* after) {
  std::vector<FactChange> changes;
  const Facts now = setup_facts(next, after);
  for (const StackFact& old : setup_facts(base, before)) {
    const StackFact* fact = find_fact(now, old.name);
    if (fact != nullptr && fact->value != old.value) {
      changes.push_back({old.name, old.value, fact->value});
    }
  }
  drop_unused_nccl(base, next, changes);
  return changes;
}

std::vector<FactChange> all_changes(const Record& base, const Device* before, const Record& next,
                                    const Device* after) {
  std::vector<FactChange> changes = setup_changes(base, before, next, after);
  const bool same_needs = base.request.only == next.request.only &&
                          base.request.skip == next.request.skip && !base.stack.cuda_failure &&
                          !next.stack.cuda_failure;
  const Facts old = software_facts(base);
  const Facts now = software_facts(next);
  for (const StackFact& fact : old) {
    if ((same_needs || !fact.is_library) && find_fact(now, fact.name) == nullptr) {
      changes.push_back({fact.name, fact.value, "not found"});
    }
  }
  for (const StackFact& fact : now) {
    if ((same_needs || !fact.is_library) && find_fact(old, fact.name) == nullptr) {
      changes.push_back({fact.name, "not found", fact.value});
    }
  }
  drop_unused_nccl(base, next, changes);
  drop_unsought_libraries(base, changes);
  drop_unsought_libraries(next, changes);
  if (before != nullptr && after != nullptr)
    add_load_changes(*before, *after, are_from_other_builds(base, *before, next, *after), changes);
  return changes;
}

bool are_from_other_builds(const Record& a, const Device& ours, const Record& b,
                           const Device& theirs) {
  return a.tool.version != b.tool.version ||
         (ours.image && theirs.image && ours.image->hash != theirs.image->hash);
}

bool has_other_stack(const Record& a, const Record& b) {
  for (const Device& ours : a.devices) {
    for (const Device& theirs : b.devices) {
      if (ours.uuid == theirs.uuid && !setup_changes(a, &ours, b, &theirs).empty()) return true;
    }
  }
  return !setup_changes(a, nullptr, b, nullptr).empty();
}

}  // namespace gpuproof::analysis
