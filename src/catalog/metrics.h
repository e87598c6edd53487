// What each metric is. Code that must tell metrics apart asks here, and never parses an id.
#pragma once

#include <string_view>

namespace gpuproof {

enum class MetricFamily {
  dram,
  cache,       ///< L1, L2 and shared memory
  arithmetic,  ///< atomics too
  tensor,      ///< our own kernels
  cublas,
  cudnn,
  other_library,
  pinned_copy,
  pageable_copy,
  peer,     ///< between GPUs
  network,  ///< between machines
  driver,   ///< what a call costs
  run,      ///< describes a run, and is no speed
  unknown,
};

/// What holds a healthy GPU to its result.
enum class LimitedBy {
  chip,
  power,  ///< so a healthy GPU may run it below its rated clock
  host,   ///< with its buses and links; no throttling of the GPU explains such a result
};

/// What a metric's peak is proportional to; with no known peak, what its speed follows.
enum class PeakBasis { sm_clock, memory_clock, host_link, nic, none };

/// How far a healthy GPU's result moves. analysis/metric_class.cpp has the limits of each class.
enum class NoiseClass { steady, loaded, noisy, link, pageable, driver, fabric, not_compared };

struct MetricInfo {
  MetricFamily family;
  LimitedBy limited_by;
  PeakBasis peak_basis;
  NoiseClass noise;
};

/// An id that only another build knows is of the family `unknown`. It is taken for noisy and the
/// host's, so that it neither proves a GPU nor readily blames one.
const MetricInfo& metric_info(std::string_view id);

}  // namespace gpuproof
