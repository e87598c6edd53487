// What doctor shows beside its chain.
#include <algorithm>

#include "catalog/frameworks.h"
#include "catalog/library_names.h"
#include "record/names.h"
#include "record/rails.h"
#include "report/formats/network.h"
#include "report/views/phrases.h"
#include "report/views/run_sections.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

Section lines_section(const std::string& title, const Strings& lines, bool is_detail = false) {
  Section section{.title = title, .is_detail = is_detail};
  for (const std::string& line : lines) section.lines.push_back({line});
  return section;
}

bool is_main_library(const std::string& name) {
  return contains(Strings{"cuda", "nvcuda", "cudart", "cublas", "cudnn"}, library_stem(name));
}

std::string with_version(const std::string& path, const std::optional<std::string>& version) {
  return path + (version ? " (" + *version + ")" : "");
}

/// Short of all, the main libraries and any of which the loader has a choice.
Section copies_section(const std::vector<LibraryCopy>& copies, bool all) {
  const auto is_searched = [](const LibraryCopy& copy) { return copy.source != "no search path"; };
  Strings names;
  Grouped<std::string, int> choices;
  for (const LibraryCopy& copy : copies) {
    add_once(names, copy.name);
    if (is_searched(copy)) ++choices[copy.name];
  }
  Section section{
      .title =
          all ? "All CUDA libraries"
              : "Libraries (* is what the loader picks for a program with no paths of its own)",
      .is_detail = all};
  for (const std::string& name : names) {
    if (!all && !is_main_library(name) && choices[name] < 2) continue;
    for (const LibraryCopy& copy : copies) {
      if (copy.name != name) continue;
      section.lines.push_back({fmt::format("{} {}, {} {}", copy.picked ? '*' : ' ',
                                           with_version(copy.path, copy.version),
                                           is_searched(copy) ? "by" : "on", copy.source),
                               copy.picked ? Tone::plain : Tone::faint});
    }
  }
  return section;
}

Section framework_libraries(const Framework& framework) {
  Grouped<std::string, Strings> by_place;
  for (const Dependency& dependency : framework.dependencies) {
    if (!dependency.path) continue;
    const std::string directory = dependency.path->substr(0, dependency.path->find_last_of("/\\"));
    by_place[fmt::format("from {}, by {}:", directory, dependency.found_by.value_or("the loader"))]
        .push_back(with_version(
            dependency.name, is_main_library(dependency.name) ? dependency.version : std::nullopt));
  }
  Section section{framework_title(framework.name) + " would load"};
  for (const auto& [place, names] : by_place)
    section.lines.push_back({place + " " + join(names, " ")});
  return section;
}

Section other_environments(const MachineFacts& facts) {
  Section section{"Other conda environments (examine one with --env)"};
  for (const PythonEnvironment& python : facts.other_environments) {
    Strings names;
    for (const Framework& framework : python.frameworks) {
      names.push_back(fmt::format("{} {} ({})", framework_title(framework.name), framework.version,
                                  framework.build));
    }
    section.lines.push_back({python.prefix + ": " + join(names, ", ")});
  }
  return section;
}

/// "GPUs 0-1 (PXB)": those that no other port is nearer to.
std::string describe_served_gpus(const Record& record, const RdmaPort& port) {
  std::vector<const Device*> gpus;
  Strings distances;
  for (const Device& device : record.devices) {
    if (std::ranges::count(nearest_ports(*record.host.network, device.pci_bus_id), &port) == 0)
      continue;
    gpus.push_back(&device);
    const auto distance = port.gpu_distances.find(device.pci_bus_id);
    if (distance != port.gpu_distances.end()) add_once(distances, name_of(distance->second));
  }
  if (gpus.empty()) return is_selected(*record.host.network, port) ? "" : "not in NCCL_IB_HCA";
  return device_labels(gpus) + (distances.empty() ? "" : " (" + join(distances, ", ") + ")");
}

Strings system_lines(const Record& record, const MachineFacts& facts) {
  const Host& host = record.host;
  Strings lines = {
      "OS: " + host.os, fmt::format("kernel: {} ({})", host.kernel, host.architecture),
      fmt::format("container: {}, WSL2: {}, Jetson: {}", host.container, host.wsl, host.jetson)};
  for (const Device& device : record.devices) {
    lines.push_back(fmt::format("{}: {}, compute capability {}", device_label(device), device.name,
                                device.compute_capability));
  }
  std::map<std::string, std::string> system = facts.system;
  for (const char* key : {"gcc", "clang", "cmake", "libc", "cpu"})
    system.try_emplace(key, "not found");
  system.erase("cpu_flags");
  for (const auto& [key, value] : system) lines.push_back(fmt::format("{}: {}", key, value));
  std::map<std::string, std::string> variables = host.environment;
  variables.try_emplace("CUDA_MODULE_LOADING", "(not set)");
  if (host.network)
    variables.insert(host.network->nccl_settings.begin(), host.network->nccl_settings.end());
  for (const auto& [name, value] : variables) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

Strings framework_lines(const PythonEnvironment& python) {
  Strings lines;
  for (const Framework& framework : python.frameworks) {
    lines.push_back(fmt::format("{} in {}", describe_framework(framework), framework.location));
    for (const Dependency& it : framework.dependencies) {
      lines.push_back(fmt::format("  {} => {} {} {}", it.name, it.path.value_or("not found"),
                                  it.version.value_or(""),
                                  it.found_by ? "by " + *it.found_by : ""));
    }
    for (const FrameworkRun& run : framework.runs) {
      lines.push_back(fmt::format("  on {}: {}: {}", run.gpu, run.outcome, run.detail));
      for (const auto& [key, value] : run.reported)
        lines.push_back(fmt::format("    {}: {}", key, value));
      for (const std::string& path : run.mapped_libraries) lines.push_back("    mapped " + path);
    }
  }
  return lines;
}

/// What a bug tracker asks for.
void add_machine_details(const Record& record, const MachineFacts& facts,
                         std::vector<Section>& sections) {
  sections.push_back(lines_section("System", system_lines(record, facts)));
  if (facts.python) {
    Strings packages;
    for (const Package& it : facts.python->packages) {
      packages.push_back(trim(
          fmt::format("[{}] {}=={} {}", it.installer, it.name, it.version, it.build.value_or(""))));
    }
    sections.push_back(lines_section("Frameworks", framework_lines(*facts.python), true));
    sections.push_back(lines_section("Packages", packages, true));
  }
  if (facts.libraries) sections.push_back(copies_section(*facts.libraries, true));
  if (facts.kernel && facts.kernel->log)
    sections.push_back(lines_section("Kernel log", *facts.kernel->log, true));
  if (facts.system.contains("cpu_flags"))
    sections.push_back(lines_section("CPU flags", {facts.system.at("cpu_flags")}, true));
}

}  // namespace

Section rdma_ports_section(const Record& record) {
  Section section{"RDMA ports"};
  if (!record.host.network || record.host.network->ports.empty()) return section;
  const HostNetwork& network = *record.host.network;
  section.table = {heading_of({"port", "kind", "state", "rate", "link", "firmware", "nearest to"})};
  for (const RdmaPort& port : network.ports) {
    section.table.push_back(
        {{port_name(port)},
         {name_of(port.kind)},
         {describe_state(port), port.state == PortState::active ? Tone::plain : Tone::faint},
         {port.rate_gbps ? fmt::format("{:g} Gb/s", *port.rate_gbps) : ""},
         {port.pcie_link ? describe_link(*port.pcie_link) : ""},
         {port.firmware.value_or("")},
         {describe_served_gpus(record, port)}});
  }
  if (!network.management_nics.empty()) {
    section.notices.push_back(
        {Tone::faint, "Left out, as management NICs", join_as_prose(network.management_nics)});
  }
  return section;
}

void add_doctor_sections(const Record& record, bool in_full, std::vector<Section>& sections) {
  const MachineFacts none;
  const MachineFacts& facts = record.facts ? *record.facts : none;
  sections.push_back(chain_section(record));
  sections.push_back(rdma_ports_section(record));
  const std::size_t first_list = sections.size();
  if (facts.libraries) sections.push_back(copies_section(*facts.libraries, false));
  if (facts.python) {
    for (const Framework& framework : facts.python->frameworks)
      sections.push_back(framework_libraries(framework));
  }
  sections.push_back(other_environments(facts));
  for (std::size_t i = first_list; i < sections.size(); ++i) sections[i].is_detail = !in_full;
  if (in_full) add_machine_details(record, facts, sections);
}

}  // namespace gpuproof::report
