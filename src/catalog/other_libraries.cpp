// From the tables of components in the CUDA release notes.
#include "catalog/other_libraries.h"

#include <algorithm>
#include <iterator>

namespace gpuproof {
namespace {

struct FirstVersions {
  Version cuda;
  std::array<LibraryVersion, 4> versions;  ///< in the order of kOtherLibraries
};

// clang-format off
constexpr FirstVersions kFirstVersions[] = {
    //          cuFFT       cuRAND      cuSPARSE    cuSOLVER
    {{10, 0}, {{{10, 0, 0}, {10, 0, 0}, {10, 0, 0}, {10, 0, 0}}}},
    {{10, 1}, {{{10, 1, 0}, {10, 1, 0}, {10, 1, 0}, {10, 1, 0}}}},
    {{10, 2}, {{{10, 1, 2}, {10, 1, 2}, {10, 3, 1}, {10, 3, 0}}}},
    {{11, 0}, {{{10, 1, 3}, {10, 2, 0}, {11, 0, 0}, {10, 4, 0}}}},
    {{11, 8}, {{{10, 9, 0}, {10, 3, 0}, {11, 7, 5}, {11, 4, 1}}}},
    {{12, 0}, {{{11, 0, 0}, {10, 3, 1}, {12, 0, 0}, {11, 4, 2}}}},
    {{12, 8}, {{{11, 3, 3}, {10, 3, 9}, {12, 5, 7}, {11, 7, 2}}}},
    {{13, 0}, {{{12, 0, 0}, {10, 4, 0}, {12, 6, 0}, {12, 0, 0}}}},
};
// clang-format on

}  // namespace

const OtherLibrary* other_library(std::string_view name) {
  const auto* found = std::ranges::find(kOtherLibraries, name, &OtherLibrary::name);
  return found == kOtherLibraries.end() ? nullptr : found;
}

Version cuda_of_other_library(std::string_view name, LibraryVersion version) {
  Version cuda = {version[0], version[1]};  // as all were numbered until CUDA 10.0
  if (name == "nvrtc") return cuda;
  const auto column = other_library(name) - kOtherLibraries.data();
  for (const FirstVersions& row : kFirstVersions) {
    if (row.versions.at(column) <= version) cuda = row.cuda;
  }
  return cuda;
}

bool may_come_with_cuda(std::string_view name, int major_in_name, int cuda_major) {
  constexpr int kLatest = 999;
  const int first = cuda_of_other_library(name, {major_in_name, 0, 0}).major;
  const int last = cuda_of_other_library(name, {major_in_name, kLatest, kLatest}).major;
  const bool may_go_on = name != "nvrtc" && last == std::rbegin(kFirstVersions)->cuda.major;
  return cuda_major >= first && (cuda_major <= last || may_go_on);
}

}  // namespace gpuproof
