#include <algorithm>

#include "catalog/frameworks.h"
#include "catalog/library_names.h"
#include "catalog/other_libraries.h"
#include "doctor/rules/driver_fixes.h"
#include "doctor/rules/other_library_rules.h"
#include "doctor/rules/rules.h"
#include "record/fix.h"
#include "util/version.h"

namespace gpuproof::doctor {
namespace {

std::string directory_of(const std::string& path) {
  return path.substr(0, path.find_last_of("/\\"));
}

std::string base_name(const std::string& path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::string search_variable(const Dependency& dependency) {
  return lower_case(dependency.name).ends_with(".dll") ? "PATH" : "LD_LIBRARY_PATH";
}

bool is_visual_cpp_runtime(const std::string& name) {
  return lower_case(name).starts_with("vcruntime") || lower_case(name).starts_with("msvcp");
}

/// `advice` has no full stop. On Windows the command would depend on the shell.
Fix put_first(const std::string& advice, const Strings& directories, const std::string& variable) {
  if (variable == "PATH") return Fix(advice + ".");
  return Fix(advice + ":").run(library_path_command(join(directories, ":")));
}

std::optional<Finding> library_missing(const std::vector<Dependency>& dependencies,
                                       const std::string& user, const std::string& supply) {
  Finding finding{.id = "library-missing"};
  Strings names;
  Strings directories;
  Strings absent;
  std::string variable;
  bool only_cuda = true;
  bool has_other_version = false;
  for (const Dependency& dependency : dependencies) {
    if (dependency.path) continue;
    names.push_back(dependency.name);
    variable = search_variable(dependency);
    std::string line = fmt::format("{} needs {}", base_name(dependency.needed_by), dependency.name);
    if (!dependency.better_copies.empty()) {
      add_once(directories, directory_of(dependency.better_copies.front()));
      line += fmt::format(", which is in {}, where it does not look",
                          directory_of(dependency.better_copies.front()));
    } else {
      absent.push_back(dependency.name);
      only_cuda &= is_cuda_library(dependency.name);
      has_other_version |= !dependency.other_versions.empty();
      line += dependency.other_versions.empty()
                  ? ", which is nowhere to be found"
                  : ", and there is only another version: " + dependency.other_versions.front();
    }
    finding.evidence.push_back(line);
  }
  if (names.empty()) return std::nullopt;
  finding.summary = fmt::format("{} cannot load {}", user, join_as_prose(names));
  Strings steps;
  if (!absent.empty()) {
    steps.push_back(only_cuda && !supply.empty()
                        ? supply
                        : fmt::format("Put a 64-bit {} in a directory on {}.",
                                      join_as_prose(absent), variable));
    if (std::any_of(absent.begin(), absent.end(), is_visual_cpp_runtime))
      steps.emplace_back("Microsoft's Visual C++ Redistributable for x64 installs its runtime.");
    if (has_other_version)
      steps.emplace_back("Or use a release that is built for the version you have.");
  }
  if (!directories.empty()) {
    steps.push_back(
        put_first(fmt::format("Put {} first in {}", join_as_prose(directories), variable),
                  directories, variable));
  }
  Fix fix;
  for (const std::string& step : steps) fix.then(step);
  finding.fix = fix;
  return finding;
}

std::string how_to_match(const Dependency& dependency) {
  if (dependency.better_copies.empty()) {
    return fmt::format("Install {} and {} from one release.", dependency.name,
                       base_name(dependency.needed_by));
  }
  const std::string variable = search_variable(dependency);
  const std::string& better = dependency.better_copies.front();
  if (dependency.found_by == variable) {
    return put_first(fmt::format("Take {} out of {}, or put the right copy before it",
                                 directory_of(*dependency.path), variable),
                     {directory_of(better)}, variable);
  }
  if (dependency.found_by == "RPATH" || dependency.found_by == "preloading") {
    return fmt::format("Replace {} with the release of {}, or name that file in LD_PRELOAD.",
                       *dependency.path, better);
  }
  return put_first(fmt::format("Put {} first in {}", directory_of(better), variable),
                   {directory_of(better)}, variable);
}

std::optional<Finding> library_mismatch(const std::vector<Dependency>& dependencies,
                                        const std::string& user) {
  Finding finding{.id = "library-mismatch",
                  .summary = user + " would load libraries from different releases"};
  const Dependency* intruder = nullptr;
  for (const Dependency& dependency : dependencies) {
    if (!dependency.path || (dependency.missing_symbols.empty() && !dependency.other_release))
      continue;
    finding.evidence.push_back(fmt::format(
        "{} gets {}{} through {}, which {}", base_name(dependency.needed_by), *dependency.path,
        dependency.version ? " (" + *dependency.version + ")" : "",
        dependency.found_by.value_or("the loader"),
        dependency.missing_symbols.empty() ? "is from another release of cuDNN"
                                           : "lacks " + join(dependency.missing_symbols, ", ")));
    if (!dependency.better_copies.empty())
      finding.evidence.push_back("the copy that fits is " + dependency.better_copies.front());
    // A stray part of cuDNN makes the right parts seem to lack its symbols.
    if (intruder == nullptr || (dependency.other_release && !intruder->other_release))
      intruder = &dependency;
  }
  if (intruder == nullptr) return std::nullopt;
  finding.fix = how_to_match(*intruder);
  return finding;
}

/// gpuproof asks for libcuda.so.1. Numba and others ask for the bare name first.
void add_stub_on_path(const Record& record, Findings& findings) {
  if (find_by_id(findings, "stub-driver") != nullptr || record.stack.cuda_failure ||
      !record.facts->libraries)
    return;
  for (const LibraryCopy& copy : *record.facts->libraries) {
    if (copy.name != "libcuda.so" || !copy.picked || !contains(copy.real_path, "/stubs/")) continue;
    const bool is_doctor = record.command == "doctor";
    findings.push_back(
        {.id = "stub-driver",
         .severity = is_doctor ? Severity::error : Severity::warning,
         .summary =
             "a program that opens libcuda.so, as Numba does, gets the toolkit's link-time stub",
         .evidence = {fmt::format("the loader finds {} through {}", copy.path, copy.source),
                      "libcuda.so.1 is the real driver, so other programs work"},
         .fix = fmt::format("Take {} out of {}.", directory_of(copy.path),
                            copy.source == "LD_LIBRARY_PATH"
                                ? copy.source
                                : "/etc/ld.so.conf.d, and run `sudo ldconfig`"),
         .verdict = is_doctor ? std::optional(Verdict::fail) : std::nullopt});
  }
}

void add_stale_paths(const MachineFacts& facts, Findings& findings) {
  if (facts.stale_paths.empty() || !facts.toolkits || facts.toolkits->empty()) return;
  const Toolkit& installed =
      *std::max_element(facts.toolkits->begin(), facts.toolkits->end(), [](auto& a, auto& b) {
        return Version::parse(a.version.value_or("")) < Version::parse(b.version.value_or(""));
      });
  Finding finding{.id = "stale-toolkit-path",
                  .severity = Severity::warning,
                  .summary = "the environment names a toolkit that is not installed"};
  Strings variables;
  for (const StalePath& stale : facts.stale_paths) {
    finding.evidence.push_back(fmt::format("{} has {}", stale.variable, stale.path));
    add_once(variables, stale.variable);
  }
  finding.evidence.push_back("there is a toolkit in " + installed.path);
  finding.fix = fmt::format("Where {} sets {}, name {} instead, or remove the entry.",
                            installed.path.starts_with('/') ? "your shell" : "Windows",
                            join_as_prose(variables), installed.path);
  findings.push_back(finding);
}

/// What a framework runs into too is told there.
std::vector<Dependency> not_shared_with_frameworks(const MachineFacts& facts) {
  std::vector<Dependency> rest = facts.dependencies;
  std::erase_if(rest, is_need_of_other_library);
  if (!facts.python) return rest;
  for (const Framework& framework : facts.python->frameworks) {
    for (const Dependency& theirs : framework.dependencies) {
      std::erase_if(rest, [&](const Dependency& it) {
        return it.name == theirs.name && it.path == theirs.path;
      });
    }
  }
  return rest;
}

bool a_library_check_failed(const Record& record) {
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (check.status == Status::fail && other_library(check_family(check.id)) == nullptr &&
          (check.cause == FailureCause::library_load ||
           contains(Strings{"cublas", "cudnn"}, check_family(check.id))))
        return true;
    }
  }
  return false;
}

/// The loader's own message, for what the files do not explain: a damaged file, or a newer glibc.
void add_unloadable_libraries(const Record& record, Findings& findings) {
  Finding finding{.id = "library-unloadable", .severity = Severity::error};
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (check.status != Status::fail || check.cause != FailureCause::library_load) continue;
      if (other_library(check_family(check.id)) == nullptr)
        add_once(finding.evidence, check.detail);
    }
  }
  if (finding.evidence.empty()) return;
  finding.summary = "a CUDA library is installed, but does not load";
  finding.fix =
      "Install that library again, in a build for this system. The GPU and its driver are not the "
      "cause.";
  findings.push_back(finding);
}

bool has_passed(const Record& record, const std::string& family) {
  return std::ranges::any_of(record.devices, [&](const Device& device) {
    return std::ranges::any_of(device.checks, [&](const Check& check) {
      return check.status == Status::pass && check_family(check.id) == family;
    });
  });
}

/// Links give one file several paths, so paths that differ do not decide by themselves.
bool is_same_copy(const Record& record, const Library& proved, const Dependency& theirs) {
  if (directory_of(proved.path) == directory_of(*theirs.path)) return true;
  const std::string prefix = record.facts->python->prefix + "/";
  if (Version::parse(proved.version.value_or(version_suffix(theirs.name))).major !=
      Version::parse(version_suffix(theirs.name)).major)
    return false;
  if (proved.path.starts_with(prefix)) return theirs.path->starts_with(prefix);
  const Strings shared = {"LD_LIBRARY_PATH", "PATH", "the loader's cache", "the system directory"};
  return !record.request.env && contains(shared, theirs.found_by.value_or(""));
}

/// A proof of the system's cuDNN says nothing of the one in a framework's wheels.
void add_other_copies_proved(const Record& record, Findings& findings) {
  if (record.command != "verify" || !record.facts->python) return;
  const PythonEnvironment& python = *record.facts->python;
  const auto describe = [](const std::string& path, const std::optional<std::string>& version) {
    return version ? fmt::format("{} ({})", path, *version) : path;
  };
  Finding finding{.id = "other-libraries-proved"};
  Strings libraries;
  Strings users;
  for (const Framework& framework : python.frameworks) {
    for (const Dependency& theirs : framework.dependencies) {
      const std::string stem = library_stem(theirs.name);
      const auto proved = record.stack.libraries.find(stem);
      const OtherLibrary* other = other_library(stem);
      const bool counts = stem == "cublas" || stem == "cudnn" ||
                          (other != nullptr && contains(record.request.require, stem));
      if (!theirs.path || !counts || proved == record.stack.libraries.end() ||
          !has_passed(record, stem) || is_same_copy(record, proved->second, theirs))
        continue;
      add_once(libraries, other != nullptr ? other->title : stem == "cublas" ? "cuBLAS" : "cuDNN");
      add_once(users, framework_title(framework.name));
      finding.evidence.push_back(fmt::format("this run proved {}, and {} loads {}",
                                             describe(proved->second.path, proved->second.version),
                                             framework_title(framework.name),
                                             describe(*theirs.path, theirs.version)));
    }
  }
  if (libraries.empty()) return;
  finding.summary = fmt::format("{} would load another {} than this run proved",
                                join_as_prose(users), join_as_prose(libraries));
  finding.fix =
      record.request.env == python.prefix
          ? Fix("To prove each framework with the copies that it picks:")
                .run(shell_command(
                    {"gpuproof", "doctor", "--run-frameworks", "--env", python.prefix},
                    python.windows))
          : Fix("To prove the environment's copies:")
                .run(shell_command({"gpuproof", "verify", "--env", python.prefix}, python.windows));
  findings.push_back(finding);
}

}  // namespace

Findings dependency_findings(const std::vector<Dependency>& dependencies, const std::string& user,
                             const std::string& supply) {
  Findings findings;
  for (const auto& finding :
       {library_missing(dependencies, user, supply), library_mismatch(dependencies, user)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

void add_library_findings(const Record& record, Findings& findings) {
  if (!record.facts) return;
  add_stub_on_path(record, findings);
  const bool has_failed = a_library_check_failed(record);
  const std::size_t before = findings.size();
  if (has_failed || record.command == "doctor") {
    const std::string user =
        record.request.env ? "a program that uses the CUDA libraries of " + *record.request.env
                           : "a program that uses the system's CUDA libraries";
    for (Finding& finding :
         dependency_findings(not_shared_with_frameworks(*record.facts), user, "")) {
      finding.severity = has_failed ? Severity::error : Severity::warning;
      findings.push_back(finding);
    }
  }
  if (!has_failed || findings.size() == before) add_unloadable_libraries(record, findings);
  add_other_copies_proved(record, findings);
  add_stale_paths(*record.facts, findings);
}

}  // namespace gpuproof::doctor
