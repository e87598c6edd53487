// What a collective is asked to do and what it showed, within a machine or between machines.
#pragma once

#include <cstdint>

#include <vector>

namespace gpuproof {

enum class Collective { all_reduce, all_gather, all_to_all };

/// "all-reduce", "all-gather" or "all-to-all".
const char* collective_name(Collective collective);

struct CollectivePoint {
  std::uint64_t bytes = 0;   ///< of each rank's output, which is nccl-tests' size
  double seconds = 0;        ///< for one run, on the slowest rank
  double bus_bandwidth = 0;  ///< in GB/s
};

/// Every rank has the same points. What is wrong is what this rank received.
struct CollectiveResult {
  /// By rising size. It ends early once a run is slow, so that a slow network is not a hang.
  std::vector<CollectivePoint> points{};
  std::uint64_t checked_words = 0;  ///< of 32 bits
  std::uint64_t wrong_words = 0;
  std::vector<int> wrong_at{};    ///< those of this process's ranks that received them
  std::vector<int> wrong_from{};  ///< the first few ranks that sent them; a sum does not tell

  /// The seconds of the smallest size.
  double latency() const { return points.front().seconds; }
  /// At the largest size that ran.
  double bus_bandwidth() const { return points.back().bus_bandwidth; }
};

/// 8 bytes, then from 1 KiB up to `largest` by factors of 4.
std::vector<std::uint64_t> sweep_sizes(std::uint64_t largest);
/// 8 bytes, then only the last four of those: enough for a latency and a bandwidth.
std::vector<std::uint64_t> brief_sizes(std::uint64_t largest);

/// What nccl-tests multiplies size over time by, so that the result is the speed of one link.
double bus_factor(Collective collective, int ranks);

}  // namespace gpuproof
