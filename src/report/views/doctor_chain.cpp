#include <algorithm>

#include "binary/fit.h"
#include "catalog/frameworks.h"
#include "catalog/other_libraries.h"
#include "record/names.h"
#include "record/queries.h"
#include "record/rails.h"
#include "report/views/run_sections.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

/// One link of the chain from the PCI bus to the frameworks.
struct Link {
  std::string name;
  Cell state;
  std::string detail;
};

const Cell kGood = {"ok", Tone::good};
const Cell kBroken = {"BROKEN", Tone::bad};
const Cell kNone = {"none", Tone::faint};
const Cell kNotChecked = {"not checked", Tone::faint};

bool has_context(const Record& record) {
  return std::any_of(record.devices.begin(), record.devices.end(), [](const Device& device) {
    return !device.checks.empty() && device.checks.front().status == Status::pass;
  });
}

/// A GPU that works overrides whatever the files fail to show.
Cell absent(const Record& record) {
  return has_context(record) ? kNotChecked : kBroken;
}

Link pci_link(const Record& record) {
  const Host& host = record.host;
  if (host.wsl || host.jetson)
    return {"PCI bus", kNotChecked,
            host.wsl ? "WSL2 does not show it" : "a Jetson's GPU is not on it"};
  if (!host.pci_gpus) return {"PCI bus", kNotChecked, "it cannot be read from here"};
  const auto count = std::count_if(host.pci_gpus->begin(), host.pci_gpus->end(),
                                   [](auto& gpu) { return gpu.vendor_id == "10de"; });
  if (count == 0) return {"PCI bus", absent(record), "it shows no NVIDIA GPU"};
  const int switches = record.facts && record.facts->kernel ? record.facts->kernel->nvswitches : 0;
  return {
      "PCI bus", kGood,
      counted(count, "NVIDIA GPU") + (switches > 0 ? fmt::format(", {} NVSwitch", switches) : "")};
}

Link display_driver_link(const Record& record) {
  const Host& host = record.host;
  if (host.kernel_module_version) return {"display driver", kGood, *host.kernel_module_version};
  if (!host.pci_gpus) return {"display driver", kNotChecked, ""};
  return {"display driver", absent(record), "NVIDIA's drives no GPU"};
}

Link module_link(const Record& record) {
  const Host& host = record.host;
  const KernelFacts kernel =
      record.facts ? record.facts->kernel.value_or(KernelFacts{}) : KernelFacts{};
  if (host.kernel_module_version) {
    return {"kernel module", kGood,
            *host.kernel_module_version +
                (kernel.module_flavor ? ", " + *kernel.module_flavor : "") +
                (kernel.log ? "" : "; the kernel log was not read")};
  }
  if (host.wsl || host.jetson)
    return {"kernel module", kNotChecked,
            host.wsl ? "the driver is in Windows" : "it is JetPack's"};
  if (!kernel.modules && !host.pci_gpus)
    return {"kernel module", kNotChecked, "the modules cannot be listed from here"};
  return {"kernel module", absent(record), "nvidia is not among those loaded"};
}

Link nodes_link(const Record& record) {
  const auto& nodes = record.host.device_nodes;
  if (!nodes) return {"device nodes", kNotChecked, "/dev cannot be read"};
  if (nodes->empty())
    return {"device nodes", record.host.jetson ? kNotChecked : absent(record),
            "there are none in /dev"};
  return {"device nodes", kGood, join(*nodes, " ")};
}

Link driver_link(const Record& record) {
  const auto driver = record.stack.libraries.find("driver");
  if (driver != record.stack.libraries.end()) return {"driver library", kGood, driver->second.path};
  return record.stack.cuda_failure ? Link{"driver library", kBroken, "it does not load"}
                                   : Link{"driver library", kNotChecked, ""};
}

Link start_link(const Record& record) {
  if (!record.stack.libraries.contains("driver")) return {"CUDA start-up", kNotChecked, ""};
  if (record.stack.cuda_failure)
    return {"CUDA start-up", kBroken, record.stack.cuda_failure->message};
  std::vector<const Device*> started;
  for (const Device& device : record.devices) {
    if (device.checks.empty()) continue;
    const Check& context = device.checks.front();
    if (context.status != Status::pass)
      return {"CUDA start-up", kBroken, device_label(device) + ": " + context.detail};
    started.push_back(&device);
  }
  if (started.empty()) return {"CUDA start-up", kNotChecked, "there is no GPU to start it on"};
  return {"CUDA start-up", kGood, "a context on " + device_labels(started)};
}

/// Of the checks whose ids start with one of `families`.
Link checks_link(const Record& record, const std::string& name, const Strings& families) {
  Strings passed;
  Strings skipped;
  if (!has_context(record)) return {name, kNotChecked, ""};
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (!contains(families, check_family(check.id)) || check.skip_reason == SkipReason::excluded)
        continue;
      const Cell state = status_cell(&check);
      if (state.tone == Tone::bad || state.tone == Tone::warning) {
        return {name, state.tone == Tone::bad ? kBroken : state,
                fmt::format("{}, {}: {}", device_label(device), check.id, check.detail)};
      }
      add_once(check.status == Status::pass ? passed : skipped,
               check.status == Status::pass ? check.id : check.detail);
    }
  }
  if (passed.empty() && skipped.empty()) skipped = {"not run here; `gpuproof verify` runs them"};
  if (!passed.empty())
    skipped.insert(skipped.begin(), join_as_prose(passed) + " gave right answers");
  return {name, passed.empty() ? kNotChecked : kGood, join(skipped, "; ")};
}

const char* outcome_in_words(const Check& check) {
  if (check.status == Status::fail || check.status == Status::error) return "failed";
  if (check.skip_reason == SkipReason::library_absent) return "not found";
  return check.status == Status::skip ? "could not run here" : "gave right answers";
}

/// An advisory failure is not called broken.
std::optional<Link> other_libraries_link(const Record& record) {
  Grouped<std::string, Strings> titles;  // by what became of them
  Cell state = kNotChecked;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      const OtherLibrary* library = other_library(check_family(check.id));
      if (library == nullptr || check.skip_reason == SkipReason::excluded) continue;
      const bool has_failed = check.status == Status::fail || check.status == Status::error;
      if (has_failed) state = is_advisory(check) ? Cell{"advisory", Tone::warning} : kBroken;
      if (check.status == Status::pass && state == kNotChecked) state = kGood;
      add_once(titles[outcome_in_words(check)], library->title);
    }
  }
  Strings parts;
  for (const auto& [outcome, names] : titles) parts.push_back(join_as_prose(names) + " " + outcome);
  if (parts.empty() || !has_context(record)) return std::nullopt;
  return Link{"more libraries", state, join(parts, "; ")};
}

Link toolkits_link(const Record& record) {
  if (!record.facts || !record.facts->toolkits) return {"toolkits", kNotChecked, ""};
  Strings names;
  for (const Toolkit& toolkit : *record.facts->toolkits) {
    names.push_back(fmt::format("{} in {}{}", toolkit.version.value_or("one"), toolkit.path,
                                toolkit.on_path ? " (on PATH)" : ""));
  }
  if (names.empty()) return {"toolkits", kNone, "wheels and conda packages need none"};
  return {"toolkits", kGood, join(names, "; ")};
}

Link rdma_link(const HostNetwork& network) {
  const Ports ports = gpu_ports(network);
  Strings rates;
  std::size_t active = 0;
  for (const RdmaPort* port : ports) {
    if (port->state != PortState::active) continue;
    ++active;
    if (port->rate_gbps) add_once(rates, fmt::format("{:g}", *port->rate_gbps));
  }
  std::string detail =
      fmt::format("{} of the GPUs' {} active", active, counted(ports.size(), "port"));
  if (!rates.empty()) detail += fmt::format(", at {} Gb/s", join_as_prose(rates));
  if (network.gpudirect.value_or(GpuDirect::none) != GpuDirect::none)
    detail += ", with GPUDirect by " + name_of(*network.gpudirect);
  return {"RDMA ports", active == 0 ? kNone : Cell{"files ok", Tone::good},
          detail + "; `gpuproof network` tests them"};
}

Link framework_link(const Record& record, const Framework& framework) {
  Link link{framework.name, {"files ok", Tone::good}, describe_framework(framework)};
  if (framework.build != "cuda") {
    link.state = framework.build == "unknown" ? kNotChecked : Cell{"NO CUDA", Tone::warning};
    return link;
  }
  if (record.devices.empty() || (framework.code.empty() && framework.dependencies.empty()))
    link.state = kNotChecked;
  const auto passes = [](const FrameworkRun& run) { return run.outcome == "pass"; };
  if (!framework.runs.empty()) {
    link.state = std::all_of(framework.runs.begin(), framework.runs.end(), passes)
                     ? Cell{"proved", Tone::good}
                     : kBroken;
    return link;
  }
  for (const Finding& finding : record.findings) {
    if (finding.framework != framework.name ||
        (finding.id == "conflicting-packages" && finding.severity != Severity::error))
      continue;
    link.state = finding.severity == Severity::error ? kBroken : Cell{"WARN", Tone::warning};
    break;
  }
  return link;
}

Link packages_link(const Record& record, const std::vector<GpuPackage>& packages) {
  Link link{"GPU packages", record.devices.empty() ? kNotChecked : Cell{"files ok", Tone::good},
            ""};
  Strings names;
  Severity worst = Severity::info;
  for (const GpuPackage& it : packages) {
    names.push_back(it.package.name + " " + it.package.version);
    for (const Finding& finding : record.findings) {
      if (finding.framework == it.package.name) worst = std::min(worst, finding.severity);
    }
  }
  for (const Framework& framework : record.facts->python->frameworks) {
    // Their trouble is then told under the framework's.
    if (framework.name == "torch" && framework.build != "cuda") link.state = kNotChecked;
  }
  if (worst != Severity::info)
    link.state = worst == Severity::error ? kBroken : Cell{"WARN", Tone::warning};
  link.detail = join(names, ", ");
  return link;
}

/// A link that looks whole may be where a finding places the cause.
void mark_causes(const Record& record, std::vector<Link>& links) {
  static const std::map<std::string, Strings> causes = {
      {"kernel module",
       {"driver-reboot-pending", "driver-packages-mixed", "wrong-module-flavor",
        "driver-dropped-gpu", "nouveau-bound", "uvm-stale-after-suspend", "uvm-hmm-failure"}},
      {"display driver", {"driver-reboot-pending", "gpu-disabled", "gpu-stopped"}},
      {"device nodes",
       {"uvm-missing", "device-node-stale", "device-permissions", "container-lost-gpu"}},
      {"driver library",
       {"stub-driver", "compat-driver-shadows-host", "wsl-wrong-driver", "wsl-toolkit-outdated"}},
      {"CUDA start-up", {"mig-no-instances"}},
      {"toolkits", {"stale-toolkit-path"}},
      {"RDMA ports", {"nic-errors", "nic-pcie-degraded", "gpudirect-missing", "memlock-low"}}};
  for (Link& link : links) {
    for (const Finding& finding : record.findings) {
      if (finding.severity == Severity::info || !causes.contains(link.name) ||
          !contains(causes.at(link.name), finding.id))
        continue;
      link.state = finding.severity == Severity::error ? kBroken : Cell{"WARN", Tone::warning};
      link.detail += "; see " + finding.id;
    }
  }
}

std::vector<Link> chain_of(const Record& record) {
  std::vector<Link> links = {
      pci_link(record),      module_link(record),
      nodes_link(record),    driver_link(record),
      start_link(record),    checks_link(record, "kernel launch", {"kernel"}),
      toolkits_link(record), checks_link(record, "libraries", {"runtime", "cublas", "cudnn"})};
  if (const auto others = other_libraries_link(record)) links.push_back(*others);
  if (is_windows(record.host)) {
    links[1] = display_driver_link(record);
    links.erase(links.begin() + 2);  // Windows has no device nodes
  }
  if (record.host.network && !record.host.network->ports.empty())
    links.push_back(rdma_link(*record.host.network));
  mark_causes(record, links);
  if (!record.facts || !record.facts->python) {
    links.push_back({"Python", record.facts ? kNone : kNotChecked,
                     record.facts ? "no environment was found" : ""});
    return links;
  }
  const PythonEnvironment& python = *record.facts->python;
  links.push_back(
      {"Python", kGood,
       fmt::format("{} ({}{}, from {})", python.interpreter.value_or(python.prefix),
                   python.version ? *python.version + ", " : "", python.kind, python.chosen_by)});
  if (python.frameworks.empty())
    links.push_back({"frameworks", kNone, "it has none that gpuproof knows"});
  for (const Framework& framework : python.frameworks)
    links.push_back(framework_link(record, framework));
  if (python.gpu_packages && !python.gpu_packages->empty())
    links.push_back(packages_link(record, *python.gpu_packages));
  return links;
}

}  // namespace

std::string describe_framework(const Framework& framework) {
  std::string text = trim(framework_title(framework.name) + " " + framework.version);
  if (framework.build == "unknown") return text + ", whose files do not say how it was built";
  if (framework.build != "cuda")
    return text + (framework.build == "cpu" ? ", a CPU build" : ", a ROCm build");
  text += ", for CUDA" + (framework.cuda ? " " + *framework.cuda : "");
  if (framework.cudnn) text += " and cuDNN " + *framework.cudnn;
  return text + (framework.code.empty() ? "; its GPU code was not read"
                                        : ", with code for " + describe_targets(framework.code));
}

Section chain_section(const Record& record) {
  Section section{.title = "Chain",
                  .table = {heading_of({"link", "state", "detail"})},
                  .layout = Layout::prose,
                  .hides_title = true};
  for (const Link& link : chain_of(record))
    section.table.push_back({{link.name}, link.state, {link.detail}});
  return section;
}

}  // namespace gpuproof::report
