// The skips of checks whose feature the GPU, the driver or the system may withhold.
#pragma once

#include <string_view>

#include "cuda/gpu.h"
#include "step/step.h"

namespace gpuproof::validate {

/// `feature` is for messages: "stream-ordered pools".
inline void skip_unless_offered(const Gpu& gpu, CUdevice_attribute attribute,
                                std::string_view feature) {
  int offers = 0;  // older drivers do not know the attribute
  if (gpu.driver.device_attribute.succeeds(&offers, attribute, gpu.handle()) && offers != 0) return;
  throw Skip(SkipReason::not_applicable,
             fmt::format("the driver offers no {} on this GPU", feature));
}

/// Returns what `request` does, which asks the driver for a feature and uses none of it.
///
/// Sandboxes, hypervisors and the host's limits refuse with all manner of codes, so the code
/// does not decide. A fault of the GPU ends the context, and a refusal leaves it working.
template <class Ask>
auto unless_refused(const Gpu& gpu, std::string_view feature, const Ask& request) {
  try {
    return request();
  } catch (const CallError& error) {
    if (error.code == CUDA_ERROR_ECC_UNCORRECTABLE) throw;
    gpu.driver.context_synchronize();
    throw Skip(SkipReason::not_applicable,
               fmt::format("the driver refuses {}: {}", feature, error.what()));
  }
}

}  // namespace gpuproof::validate
