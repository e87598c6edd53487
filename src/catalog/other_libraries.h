// cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC: the libraries that count only where they are
// required.
#pragma once

#include <array>
#include <string_view>

#include "util/version.h"

namespace gpuproof {

struct OtherLibrary {
  const char* name;  ///< in its file's name, in --require, in the record, and its checks' family
  const char* title;
};

constexpr std::array<OtherLibrary, 5> kOtherLibraries = {{{"cufft", "cuFFT"},
                                                          {"curand", "cuRAND"},
                                                          {"cusparse", "cuSPARSE"},
                                                          {"cusolver", "cuSOLVER"},
                                                          {"nvrtc", "NVRTC"}}};

/// Null for any other name.
const OtherLibrary* other_library(std::string_view name);

/// Major, minor and patch level.
using LibraryVersion = std::array<int, 3>;

/// Only NVRTC shares the toolkit's version, and the rest cannot be asked for it. For them this is
/// the latest release, of those that changed which GPUs or drivers will do, that is not newer.
Version cuda_of_other_library(std::string_view name, LibraryVersion version);

/// Whether a file with this major version in its name can be from that major release of CUDA.
bool may_come_with_cuda(std::string_view name, int major_in_name, int cuda_major);

}  // namespace gpuproof
