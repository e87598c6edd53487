// One turn of a load in a stress run, and what the load says while it lasts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gpuproof {

/// At its power limit an H100's speed swings by a tenth, with a period of half this.
constexpr double kSecondsToAverageSwings = 1.4;

struct TimeSlice {
  double seconds = 0;
  double seconds_per_heartbeat = 0;
  std::uint32_t cycle = 0;  ///< of the run, in each of which every load has a time slice
  std::optional<double> memory_share{};
  std::optional<std::uint64_t> memory_bytes{};
  /// Only where the system pages GPU memory: how much the GPU itself has room for.
  std::optional<std::uint64_t> resident_bytes{};
  /// The id of the compute load that may run beside this one, if there is one.
  std::string companion{};
  /// Under `--replay`: the text of the LoadInput that takes the place of all fresh input.
  std::string replay{};
};

struct Heartbeat {
  double seconds = 0;  ///< since the time slice began
  double rate = 0;     ///< since the last heartbeat
  std::string unit{};
  bool is_steady = true;    ///< a healthy GPU has the same rate in every heartbeat
  bool is_measured = true;  ///< its work counts toward the load's metric
};

}  // namespace gpuproof
