#include <atomic>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "platform/files.h"
#include "platform/probes.h"
#include "platform/system.h"
#include "platform/windows/win32.h"

// The C runtime's parser, which gives `main` the same words in the legacy code page.
// NOLINTNEXTLINE(readability-redundant-declaration): no public header has it
extern "C" int __wgetmainargs(int* count, wchar_t*** words, wchar_t*** environment,
                              int expands_wildcards, int* new_mode);

namespace gpuproof::platform {
namespace {

std::atomic<int> first_signal{0};

BOOL WINAPI note_console_event(DWORD event) {
  const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
  int none = 0;
  first_signal.compare_exchange_strong(none, is_key ? SIGINT : SIGTERM);
  // When its console closes, the process ends as this thread returns, or else after 5 s.
  if (!is_key) ::Sleep(INFINITE);
  return TRUE;
}

std::string path_in(const std::string& variable) {
  return with_slashes(environment_variable(variable).value_or(""));
}

Strings matches_of(const std::string& operand) {
  const std::string path = with_slashes(operand);
  const std::size_t wildcard = path.find_first_of("*?", path.starts_with("//?/") ? 4 : 0);
  if (wildcard == std::string::npos) return {};
  const std::size_t slash = path.rfind('/', wildcard);
  if (slash != std::string::npos) return expand(path.substr(0, slash), path.substr(slash + 1));
  Strings matches = expand(".", path);
  for (std::string& match : matches) match.erase(0, 2);
  return matches;
}

}  // namespace

bool is_windows() {
  return true;
}

Strings command_words(int /*count*/, char** /*words*/) {
  int count = 0;
  int new_mode = 0;
  wchar_t** wide = nullptr;
  wchar_t** environment = nullptr;
  __wgetmainargs(&count, &wide, &environment, 0, &new_mode);
  Strings words;
  for (int i = 1; i < count; ++i) words.push_back(to_utf8(wide[i]));
  return words;
}

Strings expand_operands(const Strings& operands) {
  Strings paths;
  for (const std::string& operand : operands) {
    const Strings matches = matches_of(operand);
    paths.insert(paths.end(), matches.begin(), matches.end());
    if (matches.empty()) paths.push_back(with_slashes(operand));
  }
  return paths;
}

Strings variable_names() {
  Strings names;
  for (char** entry = _environ; *entry != nullptr; ++entry)
    names.push_back(split(*entry, '=').front());
  return names;
}

void remove_variables(std::string_view prefix) {
  for (const std::string& name : variable_names()) {
    if (lower_case(name).starts_with(lower_case(prefix))) _putenv_s(name.c_str(), "");
  }
}

std::optional<std::string> environment_variable(const std::string& name) {
  bool is_set = true;
  const std::wstring value = text_from([&, wide = to_utf16(name)](wchar_t* buffer, DWORD room) {
    ::SetLastError(ERROR_SUCCESS);
    const DWORD length = ::GetEnvironmentVariableW(wide.c_str(), buffer, room);
    is_set = ::GetLastError() != ERROR_ENVVAR_NOT_FOUND;
    return length;
  });
  return is_set ? std::optional(to_utf8(value)) : std::nullopt;
}

Strings path_list(const std::string& variable) {
  Strings directories;
  for (std::string directory : split(replace_all(path_in(variable), "\"", ""), ';')) {
    while (directory.ends_with('/') && !directory.ends_with(":/")) directory.pop_back();
    if (!directory.empty()) directories.push_back(directory);
  }
  return directories;
}

std::string executable_path() {
  return real_path(from_native_path(text_from(
      [](wchar_t* buffer, DWORD room) { return ::GetModuleFileNameW(nullptr, buffer, room); })));
}

std::string host_name() {
  wchar_t name[256];
  DWORD length = ARRAYSIZE(name);
  if (::GetComputerNameExW(ComputerNameDnsHostname, name, &length)) return to_utf8({name, length});
  return environment_variable("COMPUTERNAME").value_or("");
}

std::string user_name() {
  return environment_variable("USERNAME").value_or("");
}

std::string home_directory() {
  return path_in("USERPROFILE");
}

std::string state_directory() {
  if (std::string chosen = path_in("LOCALAPPDATA"); is_absolute(chosen)) return chosen;
  if (home_directory().empty())
    throw std::runtime_error("neither LOCALAPPDATA nor USERPROFILE is set");
  return home_directory() + "/AppData/Local";
}

// GetVersionEx says "Windows 8" to a program whose manifest does not list the release.
std::string kernel_release() {
  using Query = LONG(WINAPI*)(OSVERSIONINFOW*);
  OSVERSIONINFOW version{};
  version.dwOSVersionInfoSize = sizeof version;
  reinterpret_cast<Query>(system_function(L"ntdll.dll", "RtlGetVersion"))(&version);
  return fmt::format("Windows {}.{}.{}", version.dwMajorVersion, version.dwMinorVersion,
                     version.dwBuildNumber);
}

std::string processor_architecture() {
  return "x86_64";  // the only one that is built
}

void stay_awake() {
  ::SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED);
}

void catch_stop_signals() {
  ::SetConsoleCtrlHandler(note_console_event, TRUE);
}

int stop_signal() {
  return first_signal;
}

// The device's node is not looked up on Windows, so the thread stays where it is.
NearDevice::NearDevice(const std::string& /*pci_bus_id*/, const std::string& /*host_root*/) {}

NearDevice::~NearDevice() = default;

std::vector<int> allowed_cpus() {
  constexpr int kCpusInAGroup = 64;
  std::vector<int> cpus;
  GROUP_AFFINITY affinity{};
  if (!::GetThreadGroupAffinity(::GetCurrentThread(), &affinity)) return cpus;
  for (int bit = 0; bit < kCpusInAGroup; ++bit) {
    if ((affinity.Mask >> bit & 1) != 0) cpus.push_back(kCpusInAGroup * affinity.Group + bit);
  }
  return cpus;
}

}  // namespace gpuproof::platform
