#pragma once

#include <string>

#include "step/step.h"

namespace gpuproof::bench {

/// For a timed copy between host and GPU.
std::size_t words_to_copy(const DeviceAttributes& gpu);

// The measurements that `verify` makes too.
std::string measure_dram_copy(StepContext& context);
std::string measure_fp32_fma(StepContext& context);
std::string measure_pinned_transfers(StepContext& context);
std::string measure_launch_round_trip(StepContext& context);

}  // namespace gpuproof::bench
