#include "platform/program.h"

#include <array>
#include <random>
#include <stdexcept>

#include "platform/files.h"
#include "platform/windows/spawn.h"

namespace gpuproof::platform {

std::string find_program(const std::string& word) {
  const std::wstring name = to_utf16(replace_all(word, "/", "\\"));
  const std::wstring directories = to_utf16(".;" + environment_variable("PATH").value_or(""));
  const std::wstring path = text_from([&](wchar_t* buffer, DWORD room) {
    return ::SearchPathW(directories.c_str(), name.c_str(), L".exe", room, buffer, nullptr);
  });
  if (path.empty()) throw std::system_error(make_error_code(std::errc::no_such_file_or_directory));
  // Windows would hand a batch file to cmd, which reads the arguments by other rules.
  const std::string lower = lower_case(to_utf8(path));
  if (lower.ends_with(".bat") || lower.ends_with(".cmd"))
    throw std::system_error(make_error_code(std::errc::executable_format_error));
  return from_native_path(path);
}

Strings split_words(const std::string& line) {
  // shell32 brings the desktop's DLLs with it, so no other run loads it.
  using Split = wchar_t**(WINAPI*)(const wchar_t*, int*);
  const auto split_line =
      reinterpret_cast<Split>(system_function(L"shell32.dll", "CommandLineToArgvW"));
  int count = 0;
  // The first word has rules of its own.
  wchar_t** wide =
      split_line != nullptr ? split_line(to_utf16("first " + line).c_str(), &count) : nullptr;
  if (wide == nullptr)
    throw std::invalid_argument("cannot be split into words without shell32.dll");
  Strings words;
  for (int i = 1; i < count; ++i) words.push_back(to_utf8(wide[i]));
  ::LocalFree(static_cast<void*>(wide));
  return words;
}

void answer_for_descendants() {}

struct Program::State {
  Handle job;
  Handle process;
  std::array<Handle, 2> streams;  // in the order of Output

  /// False if nothing has come.
  bool pump(const Listener& listener) {
    bool has_come = false;
    for (std::size_t i = 0; i < streams.size(); ++i) {
      DWORD waiting = 0;
      if (!::PeekNamedPipe(streams[i].get(), nullptr, 0, nullptr, &waiting, nullptr) ||
          waiting == 0)
        continue;
      has_come = true;
      std::string bytes;
      if (!read_some(streams[i].get(), bytes) || !listener(static_cast<Output>(i), bytes))
        streams[i] = Handle();
    }
    return has_come;
  }
};

Program::Program(const std::string& path, const Strings& words,
                 const EnvironmentChanges& environment, bool /*as_terminals*/)
    : state_(std::make_unique<State>()) {
  constexpr DWORD kRoom = 256 << 10;
  std::array<Handle, 2> theirs;
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    HANDLE reading = nullptr;
    HANDLE writing = nullptr;
    if (!::CreatePipe(&reading, &writing, nullptr, kRoom)) throw_last_error("making a pipe");
    state_->streams[i] = Handle(reading);
    theirs[i] = Handle(writing);
  }
  Spawned child = spawn_program(path, Strings(words.begin() + 1, words.end()), environment,
                                theirs[0].get(), theirs[1].get());
  state_->job = std::move(child.job);
  state_->process = std::move(child.process);
}

Program::~Program() = default;

bool Program::includes(unsigned pid) const {
  const Handle process(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid));
  BOOL is_in_job = FALSE;
  return process && ::IsProcessInJob(process.get(), state_->job.get(), &is_in_job) && is_in_job;
}

void Program::kill_all() const {
  ::TerminateJobObject(state_->job.get(), 1);
}

void Program::end_all(double seconds) const {
  kill_all();
  const Instant limit = seconds_from_now(seconds);
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION job{};
  while (::QueryInformationJobObject(state_->job.get(), JobObjectBasicAccountingInformation, &job,
                                     sizeof job, nullptr) &&
         job.ActiveProcesses > 0 && Clock::now() < limit) {
    ::Sleep(5);
  }
}

// The program shares this console, so Ctrl-C reaches it by itself.
ProgramEnding Program::wait(const Listener& listener, std::optional<Instant> deadline) {
  ProgramEnding ending;
  while (::WaitForSingleObject(state_->process.get(), state_->pump(listener) ? 0 : 10) ==
         WAIT_TIMEOUT) {
    if (deadline && Clock::now() >= *deadline && !std::exchange(ending.timed_out, true))
      ::TerminateJobObject(state_->job.get(), 1);
  }
  constexpr int kReadsToEmptyThem = 128;
  for (int i = 0; i < kReadsToEmptyThem && state_->pump(listener); ++i) {
  }
  DWORD status = 0;
  ::GetExitCodeProcess(state_->process.get(), &status);
  if (status == STATUS_DLL_NOT_FOUND) {
    ending.signal = "a missing DLL (0xC0000135)";
  } else if (status >> 28 == 0xC) {
    ending.signal = fmt::format("the exception 0x{:08X}", status);
  } else {
    ending.exit_status = static_cast<int>(status);
  }
  return ending;
}

ScratchDirectory::ScratchDirectory() {
  std::random_device random;
  const std::wstring parent =
      text_from([](wchar_t* buffer, DWORD room) { return ::GetTempPathW(room, buffer); });
  path_ = from_native_path(parent + to_utf16(fmt::format("gpuproof-{:08x}", random())));
  if (!::CreateDirectoryW(to_native_path(path_).c_str(), nullptr)) throw_last_error(path_);
}

ScratchDirectory::~ScratchDirectory() {
  for (const std::string& name : list_directory(path_).value_or(Strings{}))
    ::DeleteFileW(to_native_path(path_ + "/" + name).c_str());
  ::RemoveDirectoryW(to_native_path(path_).c_str());
}

std::string read_standard_input(std::size_t limit) {
  std::string bytes;
  while (bytes.size() <= limit && read_some(::GetStdHandle(STD_INPUT_HANDLE), bytes)) {
  }
  if (bytes.size() <= limit && ::GetLastError() != ERROR_SUCCESS)
    throw_last_error("standard input");
  return bytes;
}

}  // namespace gpuproof::platform
