#include "cuda/library_search.h"

#include <algorithm>

#include "catalog/library_names.h"
#include "catalog/other_libraries.h"
#include "catalog/releases.h"
#include "platform/files.h"
#include "platform/shared_library.h"
#include "platform/system.h"

namespace gpuproof {
namespace {

struct Copy {
  std::string path;
  Version version;
  std::ptrdiff_t directory_rank = 0;
};

/// By directory, and within one the newest first.
std::vector<Copy> copies_of(const std::string& library, const Strings& candidates) {
  Strings directories;
  std::vector<Copy> copies;
  for (const std::string& path : candidates) {
    const auto version = version_in_file_name(path, library);
    if (!version) continue;
    const std::string directory = platform::parent_path(path);
    add_once(directories, directory);
    const auto place = std::find(directories.begin(), directories.end(), directory);
    copies.push_back({path, *version, place - directories.begin()});
  }
  std::stable_sort(copies.begin(), copies.end(), [](const Copy& a, const Copy& b) {
    return std::tie(a.directory_rank, b.version.major) <
           std::tie(b.directory_rank, a.version.major);
  });
  return copies;
}

template <class Predicate>
void prefer(std::vector<Copy>& copies, Predicate is_better) {
  std::stable_partition(copies.begin(), copies.end(), is_better);
}

/// For files whose own names do not tell, as libcusparse.so.12 is both CUDA 12's and 13's. It is
/// true if the directory has a library whose name does tell, and none of that major release.
bool is_of_another_cuda(const std::string& directory, int major, const Strings& candidates) {
  bool has_other = false;
  for (const std::string& path : candidates) {
    if (platform::parent_path(path) != directory) continue;
    const auto cuda = cuda_of_library(platform::file_name(path));
    if (cuda && cuda->major == major) return false;
    has_other |= cuda.has_value();
  }
  return has_other;
}

/// Of the chosen cuBLAS, or else of the chosen cudart.
std::optional<int> cuda_major_of(const LibrarySet& set) {
  for (const char* library : {"cublas", "cudart"}) {
    if (!set.paths.contains(library)) continue;
    return version_in_file_name(set.paths.at(library), library).value_or(Version{}).major;
  }
  return std::nullopt;
}

/// Each is of the set's CUDA release if there is such a copy, and else one that the driver runs.
void add_other_libraries(LibrarySet& set, const Strings& candidates,
                         std::optional<Version> driver) {
  constexpr int kOldestMajor = 9;
  const std::optional<int> set_major = cuda_major_of(set);
  for (const OtherLibrary& library : kOtherLibraries) {
    const auto may_be_of = [&](const Copy& copy, int major) {
      return may_come_with_cuda(library.name, copy.version.major, major) &&
             !is_of_another_cuda(platform::parent_path(copy.path), major, candidates);
    };
    std::vector<Copy> copies = copies_of(library.name, candidates);
    prefer(copies, [&](const Copy& copy) {
      for (int major = kOldestMajor; driver && major <= driver->major; ++major) {
        if (may_be_of(copy, major)) return true;
      }
      return false;
    });
    if (set_major) prefer(copies, [&](const Copy& copy) { return may_be_of(copy, *set_major); });
    if (!copies.empty()) set.paths[library.name] = copies.front().path;
  }
}

using platform::expand;

/// NCCL has no build for Windows.
Strings name_starts() {
  return platform::is_windows() ? Strings{"cu", "nvrtc"} : Strings{"libcu", "libnccl", "libnvrtc"};
}

Strings candidates_in(const Strings& directories) {
  Strings candidates;
  for (const std::string& directory : directories) {
    for (const std::string& start : name_starts()) {
      for (const std::string& path : expand(directory, start + "*")) candidates.push_back(path);
    }
  }
  return candidates;
}

/// Wheels come first: a framework in a conda environment loads its own wheels before conda's
/// copies.
Strings library_directories(const std::string& prefix) {
  struct Patterns {
    Strings package_roots;
    Strings wheels;
    Strings own;
  };
  const Patterns patterns =
      platform::is_windows() ? Patterns{{"Lib/site-packages"},
                                        {"nvidia/*/bin", "nvidia/*/bin/x86_64", "torch/lib"},
                                        {"Library/bin", "Library/bin/x64", "bin", "bin/x64"}}
                             : Patterns{{"lib*/python*/*-packages", "local/lib/python*/*-packages"},
                                        {"nvidia/*/lib", "torch/lib"},
                                        {"lib64", "lib", "targets/*/lib", "lib/*-linux-gnu"}};
  const auto add = [](const std::string& root, const Strings& each, Strings& found) {
    for (const std::string& pattern : each) {
      for (const std::string& directory : expand(root, pattern))
        add_once(found, platform::real_path(directory));
    }
  };
  Strings package_roots = {prefix};
  add(prefix, patterns.package_roots, package_roots);
  Strings directories;
  for (const std::string& root : package_roots) add(root, patterns.wheels, directories);
  add(prefix, patterns.own, directories);
  add_once(directories, platform::real_path(prefix));
  return directories;
}

/// Those of the chosen libraries that are among `directories`, cuDNN's first.
Strings homes_of(const LibrarySet& set, const Strings& directories) {
  Strings homes;
  for (const char* library : {"cudnn", "cublas", "cudart"}) {
    if (!set.paths.contains(library)) continue;
    const std::string home = platform::parent_path(set.paths.at(library));
    if (contains(directories, home)) add_once(homes, home);
  }
  return homes;
}

/// cuSOLVER asks for cuSPARSE, both for nvJitLink, and NVRTC for its builtins, each by bare name.
/// Mostly this is the main libraries' path, so that all share one worker.
Strings path_for_others(const LibrarySet& set, const Strings& directories,
                        const Strings& candidates) {
  Strings path = set.search_first;
  const bool has_any_there = std::ranges::any_of(set.paths, [&](const auto& library) {
    return other_library(library.first) != nullptr &&
           contains(directories, platform::parent_path(library.second));
  });
  if (!has_any_there) return path;
  for (const std::string& directory : directories) add_once(path, directory);
  if (const auto major = cuda_major_of(set)) {
    std::ranges::stable_partition(path, [&](const std::string& directory) {
      return !is_of_another_cuda(directory, *major, candidates);
    });
  }
  return path;
}

/// What the loader finds, it finds the parts of too, so the search path stays as the user has it.
LibrarySet find_as_the_loader_would(std::optional<Version> driver) {
  Strings candidates;
  for (const std::string& start : name_starts()) {
    for (const std::string& path : platform::loader_candidates(start)) candidates.push_back(path);
  }
  // Windows has no loader cache, and its programs fall back on the toolkit that CUDA_PATH names.
  Strings toolkit;
  for (const std::string& home :
       platform::is_windows() ? platform::path_list("CUDA_PATH") : Strings{}) {
    toolkit = library_directories(home);
  }
  for (const std::string& path : candidates) std::erase(toolkit, platform::parent_path(path));
  for (const std::string& path : candidates_in(toolkit)) candidates.push_back(path);
  LibrarySet set = choose_libraries(candidates, driver);
  set.search_first = homes_of(set, toolkit);
  std::erase_if(toolkit, [](const std::string& it) { return candidates_in({it}).empty(); });
  set.search_first_for_others = path_for_others(set, toolkit, candidates);
  return set;
}

std::optional<Version> version_in_dll_name(const std::string& name, const std::string& library) {
  std::string number = version_suffix(name);
  if (library == "nvrtc" && number.ends_with("_0")) number.resize(number.size() - 2);
  if (!glob_matches(library + "64_*.dll", name) || !parse_integer(number)) return std::nullopt;
  Version version = cuda_of_library(name).value_or(Version::parse(number));
  // Until CUDA 10.0 the names held its release, as cufft64_100.dll does.
  if (version.major >= 30) version = Version::from_sm(version.major);
  // The driver's installer puts PhysX on PATH, and with it a runtime from CUDA 6.5.
  return library == "cudart" && version.major < 9 ? std::nullopt : std::optional(version);
}

}  // namespace

bool LibrarySet::has_main_library() const {
  return std::ranges::any_of(
      paths, [](const auto& library) { return other_library(library.first) == nullptr; });
}

std::optional<Version> version_in_file_name(const std::string& path, const std::string& library) {
  const std::string name = platform::file_name(path);
  if (lower_case(name).ends_with(".dll")) return version_in_dll_name(lower_case(name), library);
  const std::string stem = "lib" + library;
  // Wheels that bundle a library may add a hash to its name. libnvrtc-builtins only seems to have
  // one.
  const bool has_hash =
      glob_matches(stem + "-????????.so.*", name) && library_stem(name) == library;
  if (!glob_matches(stem + ".so.*", name) && !has_hash) return std::nullopt;
  const std::string version = name.substr(name.find(".so.") + 4);
  const Strings numbers = split(version, '.');
  const bool is_soname = numbers.size() <= 2 && parse_integer(numbers.front()).has_value() &&
                         parse_integer(numbers.back()).has_value();
  return is_soname ? std::optional(Version::parse(version)) : std::nullopt;
}

LibrarySet choose_libraries(const Strings& candidates, std::optional<Version> driver) {
  const auto driver_runs = [&](const Copy& copy) {
    return !driver || driver_runs_binaries_of(*driver, copy.version);
  };
  std::vector<Copy> cublas = copies_of("cublas", candidates);
  prefer(cublas, driver_runs);
  std::vector<Copy> cudart = copies_of("cudart", candidates);
  prefer(cudart, [&](const Copy& copy) {
    return !cublas.empty() && copy.version.major == cublas.front().version.major;
  });
  prefer(cudart, driver_runs);
  // cuDNN's file name does not say which CUDA it is for.
  const std::vector<Copy> cudnn = copies_of("cudnn", candidates);

  const std::vector<Copy> nccl = copies_of("nccl", candidates);

  LibrarySet set;
  if (!cudart.empty()) set.paths["cudart"] = cudart.front().path;
  if (!cublas.empty()) set.paths["cublas"] = cublas.front().path;
  if (!cudnn.empty()) set.paths["cudnn"] = cudnn.front().path;
  if (!nccl.empty()) set.paths["nccl"] = nccl.front().path;
  add_other_libraries(set, candidates, driver);
  return set;
}

LibrarySet find_libraries(const std::optional<std::string>& prefix, std::optional<Version> driver) {
  if (!prefix) return find_as_the_loader_would(driver);

  const Strings directories = library_directories(*prefix);
  const Strings candidates = candidates_in(directories);
  LibrarySet set = choose_libraries(candidates, driver);
  if (set.has_main_library()) {
    set.search_first = homes_of(set, directories);
    for (const std::string& directory : directories) add_once(set.search_first, directory);
  }
  set.search_first_for_others = path_for_others(set, directories, candidates);
  return set;
}

}  // namespace gpuproof
