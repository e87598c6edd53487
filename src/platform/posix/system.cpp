#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "platform/files.h"
#include "platform/inquiry.h"
#include "platform/probes.h"
#include "platform/system.h"

namespace gpuproof::platform {
namespace {

std::atomic<int> first_signal{0};

void note_signal(int number) {
  int none = 0;
  first_signal.compare_exchange_strong(none, number);
}

utsname system_names() {
  utsname names{};
  ::uname(&names);
  return names;
}

}  // namespace

bool is_windows() {
  return false;
}

Strings command_words(int count, char** words) {
  return {words + 1, words + count};
}

Strings expand_operands(const Strings& operands) {
  return operands;
}

std::optional<std::string> environment_variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the environment changes only before main()
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  return value;
}

Strings variable_names() {
  Strings names;
  for (char** entry = environ; *entry != nullptr; ++entry)
    names.push_back(split(*entry, '=').front());
  return names;
}

void remove_variables(std::string_view prefix) {
  for (const std::string& name : variable_names()) {
    if (name.starts_with(prefix)) ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe)
  }
}

Strings path_list(const std::string& variable) {
  const std::string value = environment_variable(variable).value_or("");
  if (value.empty()) return {};
  Strings directories = split(replace_all(value, ";", ":"), ':');  // the loader takes either
  for (std::string& directory : directories) {
    while (directory.size() > 1 && directory.ends_with('/')) directory.pop_back();
    if (directory.empty()) directory.push_back('.');
  }
  return directories;
}

std::string executable_path() {
  return real_path("/proc/self/exe");
}

std::string host_name() {
  return system_names().nodename;
}

std::string user_name() {
  return environment_variable("USER").value_or(environment_variable("LOGNAME").value_or(""));
}

std::string home_directory() {
  return environment_variable("HOME").value_or("");
}

std::string state_directory() {
  // The XDG specification says to ignore a relative path.
  std::string chosen = environment_variable("XDG_STATE_HOME").value_or("");
  if (chosen.starts_with('/')) return chosen;
  if (home_directory().empty()) throw std::runtime_error("neither XDG_STATE_HOME nor HOME is set");
  return home_directory() + "/.local/state";
}

std::string kernel_release() {
  const utsname names = system_names();
  return std::string(names.sysname) + " " + names.release;
}

std::string processor_architecture() {
  return system_names().machine;
}

void stay_awake() {}

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);  // nohup stays nohup

  // A closed pipe, to a dead worker or to `head`, must not cost the record.
  action.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &action, nullptr);
}

int stop_signal() {
  return first_signal;
}

std::optional<HostReport> inquire_host() {
  return std::nullopt;
}

std::map<std::string, std::string> inquire_system() {
  return {};
}

ProcessReport inquire_process(unsigned /*pid*/) {
  return {};
}

std::optional<std::string> program_files_directory() {
  return std::nullopt;
}

}  // namespace gpuproof::platform
