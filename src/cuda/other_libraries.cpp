#include "cuda/other_libraries.h"

#include <library_types.h>

#include <span>
#include <utility>

namespace gpuproof {
namespace {

using NamedStatus = std::pair<int, const char*>;

/// Three of the libraries have no call that names a status.
const char* name_among(std::span<const NamedStatus> names, int status) {
  for (const auto& [code, name] : names) {
    if (code == status) return name;
  }
  return nullptr;
}

}  // namespace

LibraryVersion VersionedApi::version() const {
  LibraryVersion version = {};
  for (const int part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    get_property_(part, &version.at(part));
  return version;
}

const char* Cufft::status_name(int status) const {
  static constexpr NamedStatus kNames[] = {
      {1, "CUFFT_INVALID_PLAN"},   {2, "CUFFT_ALLOC_FAILED"},
      {4, "CUFFT_INVALID_VALUE"},  {5, "CUFFT_INTERNAL_ERROR"},
      {6, "CUFFT_EXEC_FAILED"},    {7, "CUFFT_SETUP_FAILED"},
      {8, "CUFFT_INVALID_SIZE"},   {11, "CUFFT_INVALID_DEVICE"},
      {16, "CUFFT_NOT_SUPPORTED"}, {17, "CUFFT_MISSING_DEPENDENCY"},
      {18, "CUFFT_NVRTC_FAILURE"}, {19, "CUFFT_NVJITLINK_FAILURE"}};
  return name_among(kNames, status);
}

const char* Curand::status_name(int status) const {
  static constexpr NamedStatus kNames[] = {
      {100, "CURAND_STATUS_VERSION_MISMATCH"},    {101, "CURAND_STATUS_NOT_INITIALIZED"},
      {102, "CURAND_STATUS_ALLOCATION_FAILED"},   {201, "CURAND_STATUS_LAUNCH_FAILURE"},
      {202, "CURAND_STATUS_PREEXISTING_FAILURE"}, {203, "CURAND_STATUS_INITIALIZATION_FAILED"},
      {204, "CURAND_STATUS_ARCH_MISMATCH"},       {999, "CURAND_STATUS_INTERNAL_ERROR"}};
  return name_among(kNames, status);
}

const char* Cusolver::status_name(int status) const {
  static constexpr NamedStatus kNames[] = {
      {1, "CUSOLVER_STATUS_NOT_INITIALIZED"},  {2, "CUSOLVER_STATUS_ALLOC_FAILED"},
      {3, "CUSOLVER_STATUS_INVALID_VALUE"},    {4, "CUSOLVER_STATUS_ARCH_MISMATCH"},
      {6, "CUSOLVER_STATUS_EXECUTION_FAILED"}, {7, "CUSOLVER_STATUS_INTERNAL_ERROR"},
      {9, "CUSOLVER_STATUS_NOT_SUPPORTED"}};
  return name_among(kNames, status);
}

LibraryVersion Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  return {major, minor, 0};
}

std::vector<int> Nvrtc::architectures() const {
  const LibraryVersion own = version();
  if (own >= LibraryVersion{11, 2, 0}) {
    int count = 0;
    architecture_count(&count);
    std::vector<int> listed(count);
    get_architectures(listed.data());
    return listed;
  }
  std::vector<int> known = {35, 37, 50, 52, 53, 60, 61, 62, 70};
  known.push_back(own[0] < 11 ? 30 : 80);
  if (own[0] >= 10) known.insert(known.end(), {72, 75});
  if (own >= LibraryVersion{11, 1, 0}) known.push_back(86);
  return known;
}

}  // namespace gpuproof
