#include "libraries/nccl_network.h"

#include <nccl.h>
#include <strings.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "machine/os.h"

namespace sim {

struct Nic {
  std::string name = "mlx5_0";
  std::string link_layer = "InfiniBand";
  bool active = true;
  double gbps = 400;  ///< what it really carries
  std::vector<int> gpus;
  bool corrupts = false;
};

struct Network {
  std::string host = "simulated";
  std::string fabric;
  bool gpudirect = true;
  double socket_gbps = 25;
  std::string plugin;
  std::vector<Nic> nics;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Nic, name, link_layer, active, gbps, gpus, corrupts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Network, host, fabric, gpudirect, socket_gbps,
                                                plugin, nics)

namespace {

/// With only the NICs that NCCL would use.
Network read_network() {
  const std::filesystem::path scenario_file = environment("GPUPROOF_SIM_SCENARIO").value();
  std::ifstream file(scenario_file.parent_path() / "network.json");
  Network read = file ? nlohmann::json::parse(file).get<Network>() : Network{};
  if (read.fabric.empty()) read.fabric = scenario().state_directory;
  std::erase_if(read.nics, [](const Nic& nic) { return !nic.active; });
  if (environment("NCCL_NET") == "Socket" ||
      (environment("NCCL_IB_DISABLE") == "1" && read.plugin.empty()))
    read.nics.clear();
  return read;
}

const Network& network() {
  static const Network read = read_network();
  return read;
}

std::string network_name() {
  return network().nics.empty() ? "Socket" : (network().plugin == "efa" ? "Libfabric" : "IB");
}

std::size_t nic_of(const Gpu& gpu) {
  const std::vector<Nic>& nics = network().nics;
  const auto near = std::ranges::find_if(
      nics, [&](const Nic& nic) { return std::ranges::count(nic.gpus, gpu.number) > 0; });
  return near != nics.end() ? near - nics.begin() : gpu.number % nics.size();
}

/// Without NCCL_DEBUG_FILE it goes among the program's own output.
void write_log(bool is_warning, const std::string& text) {
  static const std::string level = environment("NCCL_DEBUG").value_or("");
  if (level != "INFO" && level != "WARN") return;
  static std::FILE* const file = [] {
    const auto path = environment("NCCL_DEBUG_FILE");
    std::FILE* opened = path ? std::fopen(path->c_str(), "w") : nullptr;
    std::fprintf(opened != nullptr ? opened : stdout, "NCCL version %d\n", nccl_version_code());
    return opened != nullptr ? opened : stdout;
  }();
  if (is_warning || level == "INFO") {
    std::fprintf(file, "%s:%d:%d [0] %s %s\n", network().host.c_str(), os::process_id(),
                 os::process_id(), is_warning ? "init.cc:1 NCCL WARN" : "NCCL INFO", text.c_str());
  }
  std::fflush(file);
}

void inform(const std::string& text) {
  write_log(false, text);
}

void log_nics() {
  const std::string socket = environment("NCCL_SOCKET_IFNAME").value_or("eth0") + ":127.0.0.1<0>";
  std::string list;
  for (std::size_t number = 0; const Nic& nic : network().nics) {
    list += " [" + std::to_string(number++) + "]" + nic.name +
            (nic.link_layer == "InfiniBand" ? ":1/IB" : ":1/RoCE");
  }
  if (network_name() == "Socket") inform("NET/Socket : Using [0]" + socket);
  if (network_name() == "IB") inform("NET/IB : Using" + list + " [RO]; OOB " + socket);
  if (network_name() == "Libfabric") inform("NET/OFI Selected provider is efa, fabric is efa");
}

std::string& warning() {
  static std::string last;
  return last;
}

}  // namespace

std::string fabric_directory() {
  return network().fabric;
}

int nccl_version_code() {
  const Library& library = scenario().libraries.at("nccl");
  return NCCL_VERSION(library.major, library.minor, library.patch);
}

RankInfo start_network(const Gpu& gpu) {
  constexpr double kShareOfWire = 0.94;
  constexpr double kShareThroughHost = 0.6;
  [[maybe_unused]] static const bool has_logged = (log_nics(), true);
  inform("Using network " + network_name());
  for (std::size_t number = 0; const Nic& nic : network().nics) {
    inform("NET/" + network_name() + " : GPU Direct RDMA " +
           (network().gpudirect ? "Enabled" : "Disabled") + " for HCA " + std::to_string(number++) +
           " '" + nic.name + "'");
  }

  RankInfo info{.version = nccl_version_code(),
                .local_bandwidth = gpu.speed.at(gpu.peer_access ? "peer" : "peer_staged")};
  environment("NCCL_HOSTID").value_or(network().host).copy(info.host.data(), info.host.size() - 1);
  gpu.uuid.copy(info.gpu.data(), info.gpu.size() - 1);
  double gbps = network().socket_gbps;
  double sharers = static_cast<double>(scenario().gpus.size());
  if (!network().nics.empty()) {
    const Nic& nic = network().nics[nic_of(gpu)];
    info.nic = static_cast<int>(nic_of(gpu));
    info.rdma = true;
    info.gpudirect = network().gpudirect;
    info.corrupts = nic.corrupts;
    gbps = nic.gbps * (info.gpudirect ? 1 : kShareThroughHost);
    sharers = static_cast<double>(std::ranges::count(scenario().gpus, nic_of(gpu), nic_of));
  }
  info.bandwidth = kShareOfWire * gbps / 8 / sharers;
  return info;
}

void log_channels(const std::vector<RankInfo>& ranks, int own) {
  const RankInfo& info = ranks[own];
  for (int peer = 0; peer < std::ssize(ranks); ++peer) {
    if (ranks[peer].host == info.host) continue;
    inform("Channel 00/0 : " + std::to_string(own) + "[0] -> " + std::to_string(peer) +
           "[0] [send] via NET/" + network_name() + "/" + std::to_string(info.nic) +
           (info.gpudirect ? "/GDRDMA" : ""));
    return;
  }
}

void warn(const std::string& message) {
  warning() = message;
  write_log(true, message);
}

const std::string& last_warning() {
  return warning();
}

double bytes_on_each_link(Pattern pattern, double bytes, double ranks) {
  return (pattern == Pattern::all_reduce ? 2 : 1) * bytes * (ranks - 1) / ranks;
}

// A ring leaves each machine by all its NICs; in an all-to-all each rank has only its own.
double seconds_across(const std::vector<RankInfo>& ranks, Pattern pattern, double bytes) {
  // Like the simulated GPU it is a toy, so that a buffer of 1 MiB fills the wire.
  constexpr double kHopSeconds = 0.05e-6;
  // Two machines of a 400 GB/s fabric have been seen to read 487.
  constexpr double kGainOfTwoNodeTree = 1.22;
  std::map<std::string, std::vector<double>> by_host;
  for (const RankInfo& rank : ranks) by_host[rank.host.data()].push_back(rank.bandwidth);
  const auto count = static_cast<double>(ranks.size());
  const double on_each_link = bytes_on_each_link(pattern, bytes, count);
  if (by_host.size() == 1) return on_each_link / (1e9 * ranks.front().local_bandwidth);

  double seconds = 0;
  for (const auto& [host, shares] : by_host) {
    double total = 0;
    for (const double share : shares) total += share;
    const double leaving = bytes * (1 - static_cast<double>(shares.size()) / count);
    seconds = std::max(seconds, pattern == Pattern::all_to_all
                                    ? leaving / (1e9 * std::ranges::min(shares))
                                    : on_each_link / (1e9 * total));
  }
  const bool is_ring = ::strcasecmp(environment("NCCL_ALGO").value_or("").c_str(), "ring") == 0;
  if (pattern == Pattern::all_reduce && by_host.size() == 2 && !is_ring)
    seconds /= kGainOfTwoNodeTree;
  return seconds + kHopSeconds * std::log2(count) * (ranks.front().rdma ? 1 : 10);
}

}  // namespace sim
