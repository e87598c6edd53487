// Finds one consistent set of the user's CUDA libraries, from their file names alone.
#pragma once

#include <map>
#include <optional>

#include "util/text.h"
#include "util/version.h"

namespace gpuproof {

/// The libraries that are optional, as --require and the record name them.
inline const Strings kOptionalLibraries = {"cudart", "cublas",   "cudnn",    "nccl", "cufft",
                                           "curand", "cusparse", "cusolver", "nvrtc"};

struct LibrarySet {
  std::map<std::string, std::string> paths{};  ///< by the names above
  Strings search_first{};                      ///< so that each library finds its own parts
  /// The same for those of catalog/other_libraries.h, which have no say in the rest of the set.
  Strings search_first_for_others{};

  /// Whether it has any library but those.
  bool has_main_library() const;
};

/// Searches as the loader would, or only under `prefix`: a venv, a conda environment or a toolkit.
LibrarySet find_libraries(const std::optional<std::string>& prefix, std::optional<Version> driver);

/// Chooses among `candidates`, whose directories are in order of preference.
LibrarySet choose_libraries(const Strings& candidates, std::optional<Version> driver);

/// {11, 0} for ".../libcudart.so.11.0" and ".../cudart64_110.dll"; nothing unless the name is one
/// that a program would load.
std::optional<Version> version_in_file_name(const std::string& path, const std::string& library);

}  // namespace gpuproof
