#include <algorithm>

#include "catalog/library_names.h"
#include "catalog/other_libraries.h"
#include "cuda/library_search.h"
#include "doctor/facts/collectors.h"
#include "doctor/facts/host_files.h"
#include "doctor/facts/process_facts.h"
#include "doctor/python/frameworks.h"
#include "doctor/python/packages.h"
#include "doctor/rules/other_library_rules.h"
#include "doctor/rules/rules.h"

namespace gpuproof::doctor {
namespace {

Strings places_off_the_path(const std::optional<PythonEnvironment>& python,
                            const std::vector<Toolkit>& toolkits,
                            const std::optional<std::string>& env) {
  Strings places = python ? wheel_library_directories(*python) : Strings{};
  Strings prefixes;
  if (python) {
    for (const std::string& site : python->import_path) {
      for (const std::string& path : expand(site, "torch/lib")) places.push_back(path);
    }
    if (python->kind == "conda") prefixes.push_back(python->prefix);
  }
  if (env) prefixes.push_back(*env);
  for (const Toolkit& toolkit : toolkits) prefixes.push_back(toolkit.path);
  for (const std::string& prefix : prefixes) {
    for (const std::string& directory : library_directories_of(prefix)) add_once(places, directory);
  }
  return places;
}

/// Each major version is traced by itself, as a program would load it.
std::vector<Dependency> trace_picked_libraries(const std::vector<LibraryCopy>& copies,
                                               const SearchPath& search) {
  std::vector<Dependency> all;
  for (const LibraryCopy& copy : copies) {
    if (!copy.picked || !contains(Strings{"cudnn", "cublas"}, library_stem(copy.name))) continue;
    for (Dependency& dependency : trace_dependencies({copy.path}, {}, search)) {
      const auto is_same = [&](const Dependency& known) {
        return known.name == dependency.name && known.path == dependency.path &&
               known.missing_symbols == dependency.missing_symbols;
      };
      if (std::none_of(all.begin(), all.end(), is_same)) all.push_back(std::move(dependency));
    }
  }
  return all;
}

LibrarySet libraries_of_workers(const std::optional<std::string>& prefix, const Stack& stack) {
  std::optional<Version> driver;
  if (stack.driver_cuda_version) driver = Version::parse(*stack.driver_cuda_version);
  return find_libraries(prefix, driver);
}

/// The libraries that the workers take from a prefix, with the search path that they get.
std::vector<Dependency> trace_prefix(const std::string& prefix, const Stack& stack,
                                     SearchPath search) {
  const LibrarySet chosen = libraries_of_workers(prefix, stack);
  search.variable.insert(search.variable.begin(), chosen.search_first.begin(),
                         chosen.search_first.end());
  Strings roots;
  for (const auto& [name, path] : chosen.paths) {
    if (other_library(name) == nullptr) roots.push_back(path);
  }
  return trace_dependencies(roots, {}, search);
}

/// What NVRTC opens at its first compilation. Before 11.1 that may have no version in its name.
Strings nvrtc_builtins(const Stack& stack, bool windows) {
  if (!stack.libraries.contains("nvrtc")) return {};
  const Version version = Version::parse(stack.libraries.at("nvrtc").version.value_or(""));
  if (windows) return {fmt::format("nvrtc-builtins64_{}{}.dll", version.major, version.minor)};
  return version < Version{11, 1} ? Strings{} : Strings{"libnvrtc-builtins.so." + version.text()};
}

/// Adds what is amiss with the needs of each of the other libraries that did not load.
void trace_unloadable_others(const Record& record, SearchPath search,
                             std::vector<Dependency>& all) {
  Strings names;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      const std::string family = check_family(check.id);
      if (check.cause == FailureCause::library_load && other_library(family) != nullptr)
        add_once(names, family);
    }
  }
  if (names.empty()) return;
  LibrarySet chosen = libraries_of_workers(library_prefix(record.request.env), record.stack);
  search.variable.insert(search.variable.begin(), chosen.search_first_for_others.begin(),
                         chosen.search_first_for_others.end());
  for (const std::string& name : names) {
    const Strings opened =
        name == "nvrtc" ? nvrtc_builtins(record.stack, search.windows) : Strings{};
    for (const Dependency& it : trace_dependencies({chosen.paths[name]}, opened, search)) {
      const bool is_known = std::ranges::any_of(all, [&](const Dependency& known) {
        return is_need_of_other_library(known) && known.name == it.name;
      });
      if (!is_known && is_need_of_other_library(it) && (!it.path || !it.missing_symbols.empty()))
        all.push_back(it);
    }
  }
}

std::string program_and_script(const std::string& command_line) {
  // On Windows a word with spaces in it is quoted.
  Strings words;
  bool is_in_quotes = false;
  for (const std::string& part : words_of(command_line)) {
    if (!is_in_quotes) words.emplace_back();
    words.back() += (is_in_quotes ? " " : "") + replace_all(part, "\"", "");
    is_in_quotes ^= platform::is_windows() && std::count(part.begin(), part.end(), '"') % 2 == 1;
  }
  const bool names_a_script = words.size() > 1 && words[1].ends_with(".py");
  words.resize(names_a_script ? 2 : 1);
  return join(words, " ");
}

void describe_processes(Record& record, const std::string& root) {
  ProcessTable table(root);
  for (Device& device : record.devices) {
    if (!device.facts || !device.facts->processes) continue;
    for (GpuProcess& process : *device.facts->processes) {
      table.describe(process);
      // A record is passed around, and other people's options may hold secrets.
      if (process.command_line) process.command_line = program_and_script(*process.command_line);
    }
  }
}

}  // namespace

void collect_machine_facts(Record& record, const std::string& root) {
  if (record.facts) return;
  MachineFacts& facts = record.facts.emplace();
  const bool in_full = needs_diagnosis(record);
  facts.python = find_python_environment(record.request.env);
  const std::vector<Toolkit> toolkits = find_toolkits(root);
  SearchPath search =
      current_search_path(platform::is_windows() || (facts.python && facts.python->windows), root);
  search.elsewhere = places_off_the_path(facts.python, toolkits, record.request.env);
  for (const std::string& path : cudnn_installer_directories(root))
    search.elsewhere.push_back(path);
  if (facts.python) examine_frameworks(*facts.python, search, toolkits);
  if (!in_full) return trace_unloadable_others(record, search, facts.dependencies);

  if (!is_this_windows(root)) facts.kernel = collect_kernel_facts(root);
  facts.toolkits = toolkits;
  facts.stale_paths = find_stale_paths(root);
  facts.libraries = find_library_copies(search, root);
  const auto prefix = library_prefix(record.request.env);
  if (prefix) facts.dependencies = trace_prefix(*prefix, record.stack, search);
  if (facts.dependencies.empty())
    facts.dependencies = trace_picked_libraries(*facts.libraries, search);
  trace_unloadable_others(record, search, facts.dependencies);
  describe_processes(record, root);
  if (record.command != "doctor") return;
  Version newest_gpu;
  for (const Version gpu : needs_of(record).gpus) newest_gpu = std::max(newest_gpu, gpu);
  if (facts.python) examine_packages(*facts.python, search, toolkits, newest_gpu);
  for (PythonEnvironment& other : other_conda_environments(facts.python)) {
    list_frameworks(other);
    other.packages.clear();
    if (!other.frameworks.empty()) facts.other_environments.push_back(std::move(other));
  }
}

}  // namespace gpuproof::doctor
