// What the facts in a record mean.
#pragma once

#include "record/record.h"

namespace gpuproof {

/// The check that starts CUDA on a GPU. It always runs, and proves nothing by itself.
constexpr const char* kContextCheck = "cuda.context";

/// What the ids of the user's own commands, and of their metrics, begin with.
constexpr const char* kAlsoFamily = "also";

/// Whether the run was asked for the user's command with that id.
inline bool has_command(const Request& request, std::string_view id) {
  return request.also && find_by_id(*request.also, id) != nullptr;
}

/// Two rounds or runs of a call as one. It repeats only if it did in each, and from one to the
/// other.
inline OutputHash with_earlier(OutputHash hash, const OutputHash& earlier) {
  if (hash.call != earlier.call || !earlier.hash) return hash;
  if (!hash.hash) return earlier;
  hash.repeats = hash.repeats == true && earlier.repeats == true && hash.hash == earlier.hash;
  return hash;
}

/// Whether a check that was skipped for this reason leaves its GPU unproven.
bool leaves_unproven(SkipReason reason);

inline bool is_advisory(const Check& check) {
  return check.advisory.value_or(false);
}

/// Whether the check failed, and that counts.
inline bool fails_gpu(const Check& check) {
  return check.status == Status::fail && !is_advisory(check);
}

/// What a status means for its GPU, and what all its checks together do.
Verdict verdict_of(const Check& check, bool strict);
Verdict verdict_of(const Device& device, bool strict);

/// Whether the GPU is doing more than drawing a still desktop.
inline bool is_working(const Readings& readings) {
  constexpr unsigned kIdlePercent = 10;
  return readings.utilization_percent.value_or(0) >= kIdlePercent;
}

void add_sample(LoadReadings& load, const Readings& readings);

inline bool has_reduced_power_limit(const Readings& readings) {
  return readings.power_limit_w && readings.power_limit_w < readings.default_power_limit_w;
}

inline std::string describe_power_limit(const Readings& readings) {
  return fmt::format("the power limit is {:.0f} W of a default {:.0f} W",
                     readings.power_limit_w.value_or(0),
                     readings.default_power_limit_w.value_or(0));
}

// What a record says of a Windows machine.

inline bool is_windows(const Host& host) {
  return host.kernel.starts_with("Windows");
}

/// Windows then pages GPU memory, and lists the desktop's programs among the compute processes.
inline bool may_use_wddm(const Host& host) {
  return is_windows(host) || host.wsl;
}

inline bool has_nvidias_windows_driver(const PciDevice& gpu) {
  return lower_case(gpu.driver.value_or("")) == "nvlddmkm";
}

}  // namespace gpuproof
