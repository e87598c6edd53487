#include "platform/program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <wordexp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "platform/files.h"
#include "platform/posix/descriptor.h"
#include "platform/posix/spawn.h"

namespace gpuproof::platform {
namespace {

struct Stream {
  Descriptor ours;
  Descriptor theirs;
};

/// A program buffers and colours its output by whether that is a terminal.
Stream make_stream(int our_output, bool as_terminal) {
  if (!as_terminal || ::isatty(our_output) != 1) {
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) throw_errno("pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }
  Stream stream{Descriptor(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)), Descriptor()};
  char name[64];
  if (!stream.ours || ::unlockpt(stream.ours.get()) != 0 ||
      ::ptsname_r(stream.ours.get(), name, sizeof name) != 0)
    throw_errno("opening a terminal");
  stream.theirs = Descriptor(::open(name, O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios modes{};
  if (!stream.theirs || ::tcgetattr(stream.theirs.get(), &modes) != 0) throw_errno(name);
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);  // our own terminal does that
  ::tcsetattr(stream.theirs.get(), TCSANOW, &modes);
  winsize size{};
  if (::ioctl(our_output, TIOCGWINSZ, &size) == 0) ::ioctl(stream.theirs.get(), TIOCSWINSZ, &size);
  return stream;
}

pid_t parent_of(pid_t pid) {
  // "PID (NAME) STATE PARENT", where the name may hold anything.
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const Strings fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  return static_cast<pid_t>(fields.size() > 2 ? parse_integer(fields[2]).value_or(0) : 0);
}

}  // namespace

std::string find_program(const std::string& word) {
  if (contains(word, "/")) {
    if (::access(word.c_str(), X_OK) != 0) throw std::system_error(errno, std::generic_category());
    if (is_directory(word)) throw std::system_error(EISDIR, std::generic_category());
    return word;
  }
  for (const std::string& directory : split(environment_variable("PATH").value_or(""), ':')) {
    std::string path = (directory.empty() ? "." : directory) + "/" + word;
    if (::access(path.c_str(), X_OK) == 0 && !is_directory(path)) return path;
  }
  throw std::system_error(ENOENT, std::generic_category());
}

Strings split_words(const std::string& line) {
  // wordexp is to see to quotes alone, so what it would expand goes through it as a code.
  constexpr std::string_view kKeptAsTyped = "$`~*?[(){}#%";
  const auto code_of = [](char letter) { return fmt::format("%{:x}", static_cast<int>(letter)); };
  std::string coded;
  for (const char letter : line)
    coded += contains(kKeptAsTyped, {&letter, 1}) ? code_of(letter) : std::string(1, letter);
  wordexp_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the command line is read before any thread starts
  const int failure = ::wordexp(coded.c_str(), &found, WRDE_NOCMD);
  if (failure == WRDE_BADCHAR) {
    throw std::invalid_argument(
        "has |, &, ;, <, > or a line break outside quotes, and there is no shell. Quote it, or "
        "use sh -c");
  }
  if (failure != 0) throw std::invalid_argument("has a quote that is not closed");
  Strings words(found.we_wordv, found.we_wordv + found.we_wordc);
  ::wordfree(&found);
  for (std::string& word : words) {
    for (const char letter : kKeptAsTyped) word = replace_all(word, code_of(letter), {&letter, 1});
  }
  return words;
}

void answer_for_descendants() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, 0);
  // Where it is inherited as ignored, no exit status is kept.
  std::signal(SIGCHLD, SIG_DFL);
}

struct Program::State {
  pid_t pid = 0;
  std::array<Descriptor, 2> streams;  // in the order of Output

  /// False if nothing came in that time.
  bool pump(const Listener& listener, int milliseconds) {
    pollfd watched[] = {{streams[0].get(), POLLIN, 0}, {streams[1].get(), POLLIN, 0}};
    if (::poll(watched, 2, milliseconds) <= 0) return false;
    for (std::size_t i = 0; i < 2; ++i) {
      std::string bytes;
      if (watched[i].revents != 0 &&
          (!read_some(watched[i].fd, bytes) || !listener(static_cast<Output>(i), bytes)))
        streams[i] = Descriptor();
    }
    return true;
  }
};

Program::Program(const std::string& path, const Strings& words,
                 const EnvironmentChanges& environment, bool as_terminals)
    : state_(std::make_unique<State>()) {
  Stream output = make_stream(STDOUT_FILENO, as_terminals);
  Stream error = make_stream(STDERR_FILENO, as_terminals);
  Strings arguments = words;
  Strings variables = environment_with(environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.theirs.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, error.theirs.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t ignored_by_us;
  ::sigemptyset(&ignored_by_us);
  ::sigaddset(&ignored_by_us, SIGPIPE);
  ::sigaddset(&ignored_by_us, SIGXFSZ);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const int failure = ::posix_spawn(&state_->pid, path.c_str(), &actions, &attributes,
                                    pointers_to(arguments).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::system_error(failure, std::generic_category());
  state_->streams = {std::move(output.ours), std::move(error.ours)};
}

Program::~Program() = default;

bool Program::includes(unsigned pid) const {
  constexpr int kDeepest = 64;
  auto ancestor = static_cast<pid_t>(pid);
  for (int depth = 0; depth < kDeepest && ancestor > 1 && ancestor != state_->pid; ++depth)
    ancestor = parent_of(ancestor);
  return ancestor == state_->pid;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): on Windows it needs the job
void Program::kill_all() const {
  // As each dies its children become ours, and end_all() comes to them.
  for (const std::string& name : list_directory("/proc").value_or(Strings{})) {
    const auto pid = static_cast<pid_t>(parse_integer(name).value_or(0));
    if (pid > 0 && parent_of(pid) == ::getpid()) ::kill(pid, SIGKILL);
  }
}

void Program::end_all(double seconds) const {
  const Instant limit = seconds_from_now(seconds);
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, nullptr, WNOHANG)) >= 0 && Clock::now() < limit;) {
    if (reaped > 0) continue;
    kill_all();
    ::poll(nullptr, 0, 5);
  }
}

ProgramEnding Program::wait(const Listener& listener, std::optional<Instant> deadline) {
  constexpr double kGraceSeconds = 5;
  const auto signal_all = [&](int number) {
    std::vector<pid_t> family;
    for (const std::string& name : list_directory("/proc").value_or(Strings{})) {
      const auto pid = parse_integer(name);
      if (pid && *pid != state_->pid && includes(static_cast<unsigned>(*pid)))
        family.push_back(static_cast<pid_t>(*pid));
    }
    ::kill(state_->pid, number);
    for (const pid_t pid : family) ::kill(pid, number);
  };
  ProgramEnding ending;
  bool has_passed_signal = false;
  int status = 0;
  pid_t reaped = 0;
  while ((reaped = ::waitpid(state_->pid, &status, WNOHANG)) == 0) {
    state_->pump(listener, 10);
    if (stop_signal() != 0 && !std::exchange(has_passed_signal, true)) {
      // The terminal's Ctrl-C has reached it already.
      const Descriptor terminal(::open("/dev/tty", O_RDONLY | O_CLOEXEC));
      if (stop_signal() != SIGINT || ::tcgetpgrp(terminal.get()) != ::getpgrp())
        ::kill(state_->pid, stop_signal());
    }
    if (deadline && Clock::now() >= *deadline) {
      signal_all(std::exchange(ending.timed_out, true) ? SIGKILL : SIGTERM);
      deadline = seconds_from_now(kGraceSeconds);
    }
  }
  // A child that it left behind may hold the streams open, and go on writing.
  constexpr int kReadsToEmptyThem = 128;
  for (int i = 0; i < kReadsToEmptyThem && state_->pump(listener, 20); ++i) {
  }
  if (reaped > 0 && WIFEXITED(status)) ending.exit_status = WEXITSTATUS(status);
  if (reaped > 0 && WIFSIGNALED(status)) {
    constexpr std::array kFromOutside = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGXCPU, SIGXFSZ};
    ending.signal = signal_name(WTERMSIG(status));
    ending.from_outside = std::ranges::count(kFromOutside, WTERMSIG(status)) > 0;
  }
  return ending;
}

ScratchDirectory::ScratchDirectory() {
  const std::string parent = environment_variable("TMPDIR").value_or("");
  path_ = real_path(parent.empty() ? "/tmp" : parent) + "/gpuproof-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) throw_errno(path_);
}

ScratchDirectory::~ScratchDirectory() {
  for (const std::string& name : list_directory(path_).value_or(Strings{}))
    ::unlink((path_ + "/" + name).c_str());
  ::rmdir(path_.c_str());
}

std::string read_standard_input(std::size_t limit) {
  std::string bytes;
  while (bytes.size() <= limit && read_some(STDIN_FILENO, bytes)) {
  }
  if (bytes.size() <= limit && errno != 0) throw_errno("standard input");
  return bytes;
}

}  // namespace gpuproof::platform
