// The way by which a GPU reaches other machines, and what NCCL's log says of it. A machine's NICs
// are in network.json, beside its scenario; without that file it has only sockets.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "machine/scenario.h"

namespace sim {

/// What a rank tells its peers. It is written to a file as it is.
struct RankInfo {
  std::array<char, 128> host{};
  std::array<char, 64> gpu{};
  int version = 0;
  int nic = 0;
  double bandwidth = 0;        ///< its share of the NIC, in GB/s
  double local_bandwidth = 0;  ///< to the GPUs of its own machine
  bool rdma = false;
  bool gpudirect = false;
  bool corrupts = false;  ///< what it sends to other machines
};

/// The folder that all the machines of a cluster share.
std::string fabric_directory();

int nccl_version_code();

/// Chooses a NIC for a new communicator, and logs as NCCL does then.
RankInfo start_network(const Gpu& gpu);
void log_channels(const std::vector<RankInfo>& ranks, int own);

/// Also what ncclGetLastError says from then on.
void warn(const std::string& message);
const std::string& last_warning();

enum class Pattern { all_reduce, all_gather, all_to_all };

/// For `bytes` of output on each rank.
double seconds_across(const std::vector<RankInfo>& ranks, Pattern pattern, double bytes);
/// nccl-tests' factor.
double bytes_on_each_link(Pattern pattern, double bytes, double ranks);

}  // namespace sim
