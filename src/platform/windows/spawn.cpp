#include "platform/windows/spawn.h"

#include <vector>

#include "platform/system.h"

namespace gpuproof::platform {
namespace {

/// By the rules of Microsoft's "Parsing C command-line arguments".
std::string quoted(const std::string& word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

struct IgnoringCase {
  bool operator()(const std::wstring& a, const std::wstring& b) const {
    return ::CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, TRUE) == CSTR_LESS_THAN;
  }
};

/// Windows wants it sorted by name, and "Path" is the same name as "PATH".
std::wstring environment_with(const EnvironmentChanges& changes) {
  std::map<std::wstring, std::wstring, IgnoringCase> variables;
  wchar_t* const own = ::GetEnvironmentStringsW();
  for (std::wstring_view entry = own; !entry.empty(); entry = entry.data() + entry.size() + 1) {
    const std::size_t equals = entry.find(L'=', 1);  // "=C:" names a drive's current directory
    if (equals != std::wstring_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  ::FreeEnvironmentStringsW(own);
  for (const auto& [name, value] : changes) {
    variables.erase(to_utf16(name));
    if (value)
      variables[to_utf16(name)] =
          to_utf16(name == "PATH" ? replace_all(*value, "/", "\\") : *value);
  }
  std::wstring block;
  for (const auto& [name, value] : variables) block += name + L'=' + value + L'\0';
  return block;
}

Handle make_job() {
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // Without the second, a crash would wait for someone to close its dialog.
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  if (!job || !::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                         sizeof limits)) {
    throw_last_error("making a job object");
  }
  return job;
}

/// Workers start from several threads at once, and must not inherit each other's pipes.
class InheritanceList {
 public:
  explicit InheritanceList(std::vector<HANDLE> handles) : handles_(std::move(handles)) {
    for (HANDLE handle : handles_)
      ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SIZE_T bytes = 0;
    ::InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
    room_.resize(bytes);
    if (!::InitializeProcThreadAttributeList(get(), 1, 0, &bytes) ||
        !::UpdateProcThreadAttribute(get(), 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                     static_cast<void*>(handles_.data()),
                                     handles_.size() * sizeof(HANDLE), nullptr, nullptr)) {
      throw_last_error("listing a worker's handles");
    }
  }
  InheritanceList(const InheritanceList&) = delete;
  ~InheritanceList() { ::DeleteProcThreadAttributeList(get()); }

  LPPROC_THREAD_ATTRIBUTE_LIST get() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room_.data());
  }

 private:
  std::vector<HANDLE> handles_;
  std::vector<std::byte> room_;
};

std::wstring command_line_of(const std::wstring& program, const Strings& arguments) {
  std::wstring command = L'"' + program + L'"';
  for (const std::string& word : arguments) {
    // cmd and a few others take quotes for a part of the word.
    const bool is_plain = !word.empty() && word.find_first_of(" \t\n\"*?") == std::string::npos;
    command += L' ' + to_utf16(is_plain ? word : quoted(word));
  }
  return command;
}

/// For a process that was made suspended.
void start_in_job(const PROCESS_INFORMATION& made, Spawned& child) {
  child.process = Handle(made.hProcess);
  const Handle thread(made.hThread);
  if (!::AssignProcessToJobObject(child.job.get(), made.hProcess)) {
    const DWORD cause = ::GetLastError();
    ::TerminateProcess(made.hProcess, 1);
    throw std::system_error(win32_error(cause), "putting a process in a job object");
  }
  ::ResumeThread(thread.get());
}

}  // namespace

Spawned spawn_program(const std::string& executable, const Strings& arguments,
                      const EnvironmentChanges& changes, HANDLE output, HANDLE error) {
  const std::wstring program = to_native_path(executable);
  std::wstring command = command_line_of(program, arguments);
  std::wstring environment = environment_with(changes);
  STARTUPINFOW startup{};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdInput = ::GetStdHandle(STD_INPUT_HANDLE);
  startup.hStdOutput = output;
  startup.hStdError = error;
  for (HANDLE handle : {startup.hStdInput, output, error})
    ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  Spawned child{Handle(::CreateJobObjectW(nullptr, nullptr)), Handle()};
  PROCESS_INFORMATION made{};
  // With no console to share, it would open a window.
  const DWORD console = ::GetConsoleCP() == 0 ? CREATE_NO_WINDOW : 0;
  if (!child.job || !::CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                                      console | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT,
                                      environment.data(), nullptr, &startup, &made)) {
    throw std::system_error(win32_error(::GetLastError()));
  }
  start_in_job(made, child);
  return child;
}

Spawned spawn(const std::string& executable, const Strings& arguments, EnvironmentChanges changes,
              const ChildHandles& handles) {
  const std::wstring program = to_native_path(executable);
  std::wstring command = command_line_of(program, arguments);
  changes[kChannelVariable] = fmt::format("{},{}", reinterpret_cast<std::uintptr_t>(handles.orders),
                                          reinterpret_cast<std::uintptr_t>(handles.replies));
  std::wstring environment = environment_with(changes);

  const Handle no_input = open_existing("NUL", GENERIC_READ);
  if (!no_input) throw_last_error("opening NUL");
  InheritanceList inherited({no_input.get(), handles.output, handles.orders, handles.replies});
  STARTUPINFOEXW startup{};
  startup.StartupInfo.cb = sizeof startup;
  startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  startup.StartupInfo.hStdInput = no_input.get();
  startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError = handles.output;
  startup.lpAttributeList = inherited.get();
  // A venv's python.exe starts another, which would open a window unless it inherits a hidden one.
  const DWORD console = executable == executable_path() ? DETACHED_PROCESS : CREATE_NO_WINDOW;

  Spawned child{make_job(), Handle()};
  PROCESS_INFORMATION made{};
  // The child inherits this mode, in which a DLL that does not load raises no dialog.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  if (!::CreateProcessW(
          program.c_str(), command.data(), nullptr, nullptr, TRUE,
          console | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
          environment.data(), nullptr, &startup.StartupInfo, &made)) {
    throw_last_error("starting a worker");
  }
  start_in_job(made, child);
  return child;
}

}  // namespace gpuproof::platform
