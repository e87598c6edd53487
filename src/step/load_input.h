#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuproof {

/// Names the input of one batch of a load, which depends on nothing else: not on the run's seed,
/// the GPU's speed, or what came before.
struct LoadInput {
  std::string load{};   ///< its id
  std::string phase{};  ///< "wgmma.fp16.swept"
  std::uint32_t seed = 0;
  std::uint32_t size = 0;  ///< iterations, GEMMs or copies

  /// "compute.tensor:wgmma.fp16.swept:09c4e1f7:3120", as `stress --replay` takes it.
  std::string text() const;
  static std::optional<LoadInput> parse(std::string_view text);
};

}  // namespace gpuproof
