// The user's own program as a child. It keeps this process's input, terminal and signals.
#pragma once

#include <functional>

#include "platform/process.h"
#include "platform/system.h"
#include "util/time.h"

namespace gpuproof::platform {

/// The file that a shell would start for that word. Throws std::system_error.
std::string find_program(const std::string& word);

/// A command line's words, by the system's rules for quotes, with nothing expanded. Throws
/// std::invalid_argument with what is wrong, as in "has a quote that is not closed".
Strings split_words(const std::string& line);

/// For a process whose only child is a Program: it adopts what that orphans, and outlives its own
/// parent, so that it can end them all. On Windows the parent's job object does as much.
void answer_for_descendants();

struct ProgramEnding {
  std::optional<int> exit_status{};
  std::optional<std::string> signal{};  ///< or Windows' exception
  bool timed_out = false;
  bool from_outside = false;  ///< by a signal that no fault of its own raises
};

class Program {
 public:
  /// Gets the output as it comes. False closes that stream, as a reader that has left would.
  using Listener = std::function<bool(Output, std::string_view)>;

  /// `words` begin with the program's name. With `as_terminals`, an output of ours that is a
  /// terminal looks like one to the program too. Throws std::system_error.
  Program(const std::string& path, const Strings& words, const EnvironmentChanges& environment,
          bool as_terminals);
  Program(const Program&) = delete;
  ~Program();

  /// Passes on stop signals. At the deadline it ends the program and what that has started.
  ProgramEnding wait(const Listener& listener, std::optional<Instant> deadline);
  /// Whether it is the program or was started by it. For any thread.
  bool includes(unsigned pid) const;

  // These two are for a process that has called answer_for_descendants().

  /// Kills the program and all that it has started. For any thread.
  void kill_all() const;
  /// The same after `wait`, and waits up to that long until they have gone.
  void end_all(double seconds) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A new directory that only this user can enter. It goes with all that it holds.
class ScratchDirectory {
 public:
  /// Throws std::system_error.
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Up to its end, or to a little over `limit` bytes. Throws std::system_error.
std::string read_standard_input(std::size_t limit);

}  // namespace gpuproof::platform
