#include "doctor/facts/collectors.h"

#include "doctor/facts/host_files.h"
#include "doctor/facts/pci_tree.h"
#include "platform/inquiry.h"
#include "platform/system.h"
#include "record/queries.h"

namespace gpuproof::doctor {
namespace {

const Strings kVariablesRecorded = {"CUDA_VISIBLE_DEVICES",
                                    "CUDA_DEVICE_ORDER",
                                    "CUDA_LAUNCH_BLOCKING",
                                    "CUDA_MODULE_LOADING",
                                    "CUDA_FORCE_PTX_JIT",
                                    "CUDA_DISABLE_PTX_JIT",
                                    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                    "NVIDIA_TF32_OVERRIDE",
                                    "NVIDIA_VISIBLE_DEVICES",
                                    "NVIDIA_DRIVER_CAPABILITIES",
                                    "LD_LIBRARY_PATH",
                                    "LD_PRELOAD",
                                    "CUDA_HOME",
                                    "CUDA_PATH",
                                    "TF_FORCE_GPU_ALLOW_GROWTH",
                                    "PYTORCH_CUDA_ALLOC_CONF",
                                    "PYTORCH_ALLOC_CONF"};

void read_os_release(const std::string& root, Host& host) {
  const std::string text =
      read_text(root + "/etc/os-release").value_or(read_value(root + "/usr/lib/os-release"));
  const auto value = [&](const char* key) {
    auto found = value_of(text, key, '=');
    if (found) std::erase_if(*found, [](char letter) { return letter == '"' || letter == '\''; });
    return found;
  };
  host.os = trim(value("PRETTY_NAME").value_or(""));
  host.os_id = value("ID");
  host.os_like = value("ID_LIKE");
  host.os_version = value("VERSION_ID");
}

std::optional<std::string> container_runtime(const std::string& root) {
  if (platform::environment_variable("KUBERNETES_SERVICE_HOST")) return "kubernetes";
  // An image that was made from a container may keep Docker's mark, so that comes last.
  if (platform::exists(root + "/.singularity.d")) return "apptainer";
  if (platform::environment_variable("ENROOT_PID")) return "enroot";
  if (platform::exists(root + "/run/.containerenv")) return "podman";
  if (platform::exists(root + "/.dockerenv")) return "docker";
  return std::nullopt;
}

/// A sandbox may show an empty tree, which says as little as none.
std::optional<std::vector<PciDevice>> pci_gpus(const std::string& root) {
  const std::string tree = root + "/sys/bus/pci/devices/";
  const Strings addresses = entries_of(tree);
  if (addresses.empty()) return std::nullopt;
  std::vector<PciDevice> gpus;
  for (const std::string& address : addresses) {
    const std::string folder = tree + address;
    if (!read_value(folder + "/class").starts_with("0x03")) continue;  // display controllers
    PciDevice gpu{address, replace_all(read_value(folder + "/vendor"), "0x", ""),
                  replace_all(read_value(folder + "/device"), "0x", "")};
    if (platform::exists(folder + "/driver")) {
      gpu.driver = platform::file_name(platform::link_target(folder + "/driver"));
    }
    if (const auto node = parse_integer(read_value(folder + "/numa_node")); node >= 0)
      gpu.numa_node = static_cast<int>(*node);
    if (const Strings bridges = bridges_above(folder); !bridges.empty())
      gpu.root_port = platform::file_name(bridges.back());
    gpus.push_back(gpu);
  }
  return gpus;
}

/// Those of NVLink 5 are not on the PCI bus.
int count_nvswitches(const std::string& root) {
  int count = 0;
  for (const std::string& device : expand(root, "sys/bus/pci/devices/*")) {
    if (read_value(device + "/class").starts_with("0x0680") &&
        read_value(device + "/vendor") == "0x10de")
      ++count;
  }
  return count;
}

/// Only root may read the serials. Makers leave the fields that they do not use at stock phrases.
void read_nameplate(const std::string& root, Host& host) {
  const auto value = [&](const char* name) -> std::optional<std::string> {
    const Strings stock = {"",
                           "to be filled by o.e.m.",
                           "default string",
                           "not specified",
                           "not applicable",
                           "none",
                           "n/a",
                           "0",
                           "0123456789",
                           "chassis serial number",
                           "system serial number",
                           "system manufacturer",
                           "system product name"};
    const std::string text = valid_utf8(read_value(root + "/sys/class/dmi/id/" + name));
    return contains(stock, lower_case(text)) ? std::nullopt : std::optional(text);
  };
  if (const auto model = value("product_name"))
    host.product = trim(value("sys_vendor").value_or("") + " " + *model);
  host.chassis_serial = value("chassis_serial");
  if (!host.chassis_serial) host.chassis_serial = value("product_serial");
}

std::optional<Strings> device_nodes(const std::string& root) {
  auto names = platform::list_directory(root + "/dev");
  if (names)
    std::erase_if(*names, [](auto& name) { return !name.starts_with("nvidia") && name != "dxg"; });
  return names;
}

void read_power_supplies(const std::string& root, Host& host) {
  const std::string supplies = root + "/sys/class/power_supply/";
  bool discharging = false;
  bool plugged_in = false;
  for (const std::string& name : entries_of(supplies)) {
    const std::string folder = supplies + name;
    if (read_value(folder + "/scope") == "Device") continue;  // a mouse or a headset
    if (read_value(folder + "/type") == "Battery") {
      host.laptop = true;
      discharging |= read_value(folder + "/status") == "Discharging";
    } else {
      plugged_in |= read_value(folder + "/online") == "1";
    }
  }
  host.on_battery = discharging && !plugged_in;
}

/// NVIDIA's number is the last five digits of Windows': 465.89 for 27.21.14.6589.
std::optional<std::string> nvidia_version_in(const std::string& driver_version) {
  const Strings numbers = split(driver_version, '.');
  if (numbers.size() != 4 || numbers[2].empty() || numbers[3].size() > 4) return std::nullopt;
  return fmt::format("{}{:0>4}", numbers[2].back(), numbers[3]).insert(3, ".");
}

void copy_from(const platform::HostReport& report, Host& host) {
  host.os = report.os;
  host.laptop = report.has_battery;
  host.on_battery = report.on_battery;
  if (!report.adapters) return;
  host.pci_gpus.emplace();
  for (const platform::DisplayAdapter& adapter : *report.adapters) {
    host.pci_gpus->push_back({.address = adapter.address,
                              .vendor_id = adapter.vendor_id,
                              .device_id = adapter.device_id,
                              .driver = adapter.service,
                              .problem_code = adapter.problem_code});
    if (has_nvidias_windows_driver(host.pci_gpus->back()) && adapter.driver_version)
      host.kernel_module_version = nvidia_version_in(*adapter.driver_version);
  }
}

void read_linux_files(const std::string& root, Host& host) {
  if (const std::string name = read_value(root + "/proc/sys/kernel/hostname"); !name.empty())
    host.name = name;
  read_os_release(root, host);
  host.pci_gpus = pci_gpus(root);
  if (host.pci_gpus) host.nvswitches = count_nvswitches(root);
  read_nameplate(root, host);
  host.device_nodes = device_nodes(root);
  if (const std::string version = read_value(root + "/sys/module/nvidia/version");
      !version.empty()) {
    host.kernel_module_version = version;
  }
  host.container_runtime = container_runtime(root);
  host.container = host.container_runtime.has_value();
  host.wsl = contains(lower_case(read_value(root + "/proc/sys/kernel/osrelease")), "microsoft");
  host.jetson = platform::exists(root + "/etc/nv_tegra_release");
  read_power_supplies(root, host);
  host.network = collect_host_network(host, root);
}

}  // namespace

Host collect_host_facts(const std::string& root) {
  Host host{.name = platform::host_name(),
            .kernel = platform::kernel_release(),
            .architecture = platform::processor_architecture()};
  if (const auto report = root.empty() ? platform::inquire_host() : std::nullopt) {
    copy_from(*report, host);
  } else {
    read_linux_files(root, host);
  }
  for (const std::string& name : kVariablesRecorded) {
    if (const auto value = platform::environment_variable(name)) host.environment[name] = *value;
  }
  return host;
}

}  // namespace gpuproof::doctor
