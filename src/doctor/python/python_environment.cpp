#include "doctor/python/frameworks.h"

#include <algorithm>

#include "cuda/library_search.h"
#include "doctor/facts/host_files.h"
#include "doctor/python/installer.h"
#include "platform/system.h"
#include "util/version.h"

namespace gpuproof::doctor {
namespace {

using platform::environment_variable;
using platform::file_name;
using platform::parent_path;

std::string normalised(const std::string& name) {
  return replace_all(lower_case(name), "_", "-");
}

bool bears_on_gpu_work(const std::string& name) {
  static const Strings parts = {"torch",    "tensorflow",  "tf-nightly", "jax",         "paddle",
                                "onnx",     "ort-nightly", "cupy",       "ctranslate2", "nvidia",
                                "cuda",     "cudnn",       "cublas",     "cufft",       "cusparse",
                                "cusolver", "curand",      "nccl",       "nvjitlink",   "nvtx",
                                "tensorrt", "triton",      "numpy",      "numba",       "mkl",
                                "magma",    "cpuonly",     "optree",     "mypy",        "flake8"};
  return std::any_of(parts.begin(), parts.end(),
                     [&](const std::string& part) { return contains(name, part); });
}

/// From a name such as "onnxruntime_gpu-1.20.0.dist-info" or "torch-1.6.0-py3.8.egg-info".
std::optional<Package> package_in(const std::string& folder) {
  const std::string entry = file_name(folder);
  if (!entry.ends_with(".dist-info") && !entry.ends_with(".egg-info")) return std::nullopt;
  const Strings parts = split(entry.substr(0, entry.rfind('.')), '-');
  // pip renames what it is about to remove with a tilde.
  if (parts.size() < 2 || entry.starts_with('~')) return std::nullopt;
  return Package{normalised(parts[0]), parts[1], "pip", parent_path(folder)};
}

void read_packages(PythonEnvironment& python) {
  for (const std::string& path : expand(python.prefix, "conda-meta/*-*-*.json")) {
    Strings parts = split(replace_all(file_name(path), ".json", ""), '-');
    Package package{.version = parts[parts.size() - 2],
                    .installer = "conda",
                    .location = python.prefix,
                    .build = parts.back()};
    parts.resize(parts.size() - 2);
    package.name = join(parts, "-");
    if (package.name == "python") python.version = package.version;
    if (bears_on_gpu_work(package.name)) python.packages.push_back(package);
  }
  for (const std::string& directory : python.import_path) {
    for (const std::string& folder : expand(directory, "*-info")) {
      const auto package = package_in(folder);
      // conda's packages carry pip's metadata too.
      if (package && bears_on_gpu_work(package->name) &&
          read_value(folder + "/INSTALLER") != "conda") {
        python.packages.push_back(*package);
      }
    }
  }
}

Strings site_directories(const std::string& prefix, const std::string& version) {
  const std::string python = "python" + version;
  Strings directories;
  for (const std::string& path : expand_all(
           prefix, {"local/lib/" + python + "/*-packages", "lib/" + python + "/site-packages",
                    "lib/" + python + "t/site-packages", "lib64/" + python + "/site-packages",
                    "lib/python3/dist-packages", "Lib/site-packages"})) {
    add_once(directories, platform::real_path(path));
  }
  return directories;
}

std::string user_site(const std::string& version, bool windows) {
  const auto chosen = environment_variable("PYTHONUSERBASE");
  if (!windows) {
    return fmt::format("{}/lib/python{}/site-packages",
                       chosen.value_or(platform::home_directory() + "/.local"), version);
  }
  const std::string base =
      chosen.value_or(environment_variable("APPDATA").value_or("") + "/Python");
  return fmt::format("{}/Python{}/site-packages", platform::with_slashes(base),
                     replace_all(version, ".", ""));
}

/// A .pth file adds the directories on its lines.
void add_site(const std::string& directory, Strings& import_path) {
  if (!platform::is_directory(directory)) return;
  add_once(import_path, directory);
  for (const std::string& file : expand(directory, "*.pth")) {
    for (const std::string& line : split(read_value(file), '\n')) {
      if (trim(line).empty() || line.starts_with('#') || line.starts_with("import ")) continue;
      const std::string path =
          platform::is_absolute(line) ? trim(line) : directory + "/" + trim(line);
      if (platform::is_directory(path)) add_once(import_path, platform::real_path(path));
    }
  }
}

std::optional<std::string> version_of_interpreter(const PythonEnvironment& python,
                                                  const std::string& settings) {
  for (const char* key : {"version", "version_info"}) {
    if (const auto version = value_of(settings, key, '=')) return version;
  }
  const std::string name = file_name(platform::real_path(python.interpreter.value_or("")));
  if (glob_matches("python?.*", name) && !name.ends_with(".exe"))
    return replace_all(name.substr(6), "t", "");
  for (const std::string& path : expand(python.prefix, "python3?*.dll")) {
    return "3." + replace_all(file_name(path).substr(7), ".dll", "");
  }
  // conda links python3.1 to python3.10, so the newest is the real one.
  std::optional<Version> newest;
  for (const std::string& path : expand(python.prefix, "lib/python3.*/site-packages")) {
    newest =
        std::max(newest, std::optional(Version::parse(file_name(parent_path(path)).substr(6))));
  }
  return newest ? std::optional(newest->text()) : std::nullopt;
}

std::optional<PythonEnvironment> read_environment(
    const std::string& prefix, const std::string& chosen_by,
    const std::optional<std::string>& interpreter = {}) {
  const std::string settings = read_value(prefix + "/pyvenv.cfg");
  PythonEnvironment python{.prefix = prefix,
                           .kind = !settings.empty()                          ? "venv"
                                   : platform::exists(prefix + "/conda-meta") ? "conda"
                                                                              : "system",
                           .chosen_by = chosen_by,
                           .windows = platform::exists(prefix + "/Lib/site-packages"),
                           .interpreter = interpreter};
  for (const std::string& path :
       expand_all(prefix, {"bin/python", "bin/python3", "Scripts/python.exe", "python.exe"})) {
    if (!python.interpreter && is_file(path)) python.interpreter = path;
  }
  python.version = version_of_interpreter(python, settings);
  const std::string version = Version::parse(python.version.value_or("")).text();

  const bool is_active = chosen_by != "conda";
  for (const std::string& directory : is_active ? path_list("PYTHONPATH") : Strings{}) {
    if (platform::is_directory(directory))
      add_once(python.import_path, platform::real_path(directory));
  }
  const bool sees_base =
      lower_case(value_of(settings, "include-system-site-packages", '=').value_or("")) == "true";
  Strings own = site_directories(prefix, version);
  // As `pip install --target` leaves them.
  if (own.empty() && !expand(prefix, "*.dist-info").empty()) own = {prefix};
  if (own.empty() && !python.interpreter) return std::nullopt;
  Strings sites = python.kind == "venv" ? own : Strings{};
  if (is_active && (python.kind != "venv" || sees_base) &&
      environment_variable("PYTHONNOUSERSITE").value_or("").empty()) {
    sites.push_back(user_site(version, python.windows));
  }
  const std::string home = value_of(settings, "home", '=').value_or("");
  const std::string base = python.windows ? home : parent_path(home);
  for (const std::string& site : sees_base ? site_directories(base, version) : own)
    sites.push_back(site);
  for (const std::string& site : sites) add_site(site, python.import_path);
  read_packages(python);
  read_installer_facts(python);
  return python;
}

/// pyenv's shims are scripts, which choose an interpreter by a variable and by files.
std::optional<std::string> behind_shim(const std::string& shims, const std::string& name) {
  const std::string home = parent_path(shims);
  std::string chosen = environment_variable("PYENV_VERSION").value_or("");
  for (std::string at = platform::real_path("."); chosen.empty() && at.size() > 1;
       at = parent_path(at)) {
    chosen = read_value(at + "/.python-version");
  }
  if (chosen.empty()) chosen = read_value(home + "/version");
  for (const std::string& version : words_of(replace_all(chosen, ":", " "))) {
    const Strings found = expand_all(
        home + "/versions",
        {fmt::format("{}/bin/{}", version, name), fmt::format("{}.*/bin/{}", version, name)});
    if (!found.empty()) return found.front();
  }
  return std::nullopt;
}

std::optional<PythonEnvironment> environment_on_path() {
  for (const std::string& directory : path_list("PATH")) {
    for (const std::string& path : expand_all(directory, {"python", "python3", "python.exe"})) {
      const auto interpreter =
          file_name(directory) == "shims" ? behind_shim(directory, file_name(path)) : path;
      if (!interpreter || !is_file(*interpreter)) continue;
      // A venv is where its link is. Any other is where the link leads.
      std::string prefix = parent_path(parent_path(*interpreter));
      if (!platform::exists(prefix + "/pyvenv.cfg")) {
        prefix = parent_path(platform::real_path(*interpreter));
        if (file_name(prefix) == "bin") prefix = parent_path(prefix);
      }
      return read_environment(platform::real_path(prefix), "PATH", interpreter);
    }
  }
  return std::nullopt;
}

std::optional<PythonEnvironment> active_environment() {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string value = environment_variable(variable).value_or("");
    if (value.empty()) continue;
    if (auto python = read_environment(platform::real_path(value), variable)) return python;
  }
  return std::nullopt;
}

/// The prefix under which pip installed this executable, if it did.
std::optional<std::string> own_prefix() {
  const std::string prefix = parent_path(parent_path(platform::executable_path()));
  const Strings metadata = expand_all(prefix, {"lib*/python*/*-packages/gpuproof-*.dist-info",
                                               "Lib/site-packages/gpuproof-*.dist-info"});
  return metadata.empty() ? std::nullopt : std::optional(prefix);
}

}  // namespace

std::optional<PythonEnvironment> find_python_environment(const std::optional<std::string>& prefix) {
  if (prefix) return read_environment(*prefix, "--env");
  if (auto python = active_environment()) return python;
  if (const auto own = own_prefix()) {
    // What `pip install --user` fills has no interpreter; the one on PATH reads it.
    auto python = read_environment(*own, "installation");
    if (python && python->interpreter) return python;
  }
  return environment_on_path();
}

std::optional<std::string> library_prefix(const std::optional<std::string>& prefix) {
  if (prefix) return prefix;
  std::optional<std::string> chosen = own_prefix();
  if (!chosen) return std::nullopt;
  if (const auto python = active_environment()) chosen = python->prefix;
  return find_libraries(chosen, std::nullopt).has_main_library() ? chosen : std::nullopt;
}

std::vector<PythonEnvironment> other_conda_environments(
    const std::optional<PythonEnvironment>& active) {
  constexpr std::size_t kMostEnvironments = 100;
  Strings prefixes =
      split(read_value(platform::home_directory() + "/.conda/environments.txt"), '\n');
  Strings bases = {parent_path(parent_path(environment_variable("CONDA_EXE").value_or(""))),
                   environment_variable("MAMBA_ROOT_PREFIX").value_or("")};
  if (active && active->kind == "conda") {
    const bool is_named = file_name(parent_path(active->prefix)) == "envs";
    bases.push_back(is_named ? parent_path(parent_path(active->prefix)) : active->prefix);
  }
  std::erase(bases, "");
  for (const std::string& base : bases) {
    for (const std::string& prefix : expand_all(base, {".", "envs/*"})) prefixes.push_back(prefix);
  }
  Strings seen = {active ? active->prefix : ""};
  std::vector<PythonEnvironment> others;
  for (const std::string& listed : prefixes) {
    const std::string prefix = platform::real_path(trim(listed));
    if (prefix.empty() || contains(seen, prefix) || !platform::exists(prefix + "/conda-meta"))
      continue;
    if (seen.size() > kMostEnvironments) break;
    seen.push_back(prefix);
    if (auto python = read_environment(prefix, "conda")) others.push_back(std::move(*python));
  }
  return others;
}

Strings wheel_library_directories(const PythonEnvironment& python) {
  Strings directories;
  for (const std::string& site : python.import_path) {
    for (const std::string& path :
         expand_all(site, python.windows ? Strings{"nvidia/*/bin", "nvidia/*/bin/x86_64"}
                                         : Strings{"nvidia/*/lib"})) {
      directories.push_back(path);
    }
  }
  return directories;
}

std::string metadata_folder(const Package& package) {
  if (package.installer != "pip") return "";
  for (const std::string& folder :
       expand(package.location, fmt::format("*-{}*-info", package.version))) {
    if (const auto found = package_in(folder); found && found->name == package.name) return folder;
  }
  return "";
}

}  // namespace gpuproof::doctor
