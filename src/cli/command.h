// A command is a table of its flags and a function. Only cli/parser.cpp knows how they are parsed.
#pragma once

#include <map>
#include <optional>

#include "cli/exit_code.h"
#include "util/text.h"

namespace gpuproof::cli {

struct Flag {
  std::string name{};   ///< "--out"
  std::string value{};  ///< "PATH"; empty for a switch
  std::string help{};
};

/// What was given on the command line. A value that does not fit throws UsageError.
struct Arguments {
  std::map<std::string, Strings> flags{};
  Strings operands{};
  Strings program{};  ///< the words after "--", for a command that runs one

  bool has(const std::string& flag) const { return flags.contains(flag); }
  /// The last value, if the flag was repeated.
  std::optional<std::string> text(const std::string& flag) const;
  /// All values, split at commas.
  Strings list(const std::string& flag) const;
  std::optional<std::int64_t> integer(const std::string& flag, std::int64_t least,
                                      std::int64_t most) const;
  /// A positive number of seconds, or of minutes, hours or days with the suffix m, h or d.
  std::optional<double> seconds(const std::string& flag) const;
  /// The real path of a directory that exists.
  std::optional<std::string> directory(const std::string& flag) const;
};

struct Command {
  std::string name{};
  std::string summary{};
  std::vector<Flag> flags{};
  /// With a name such as "FILE", if the command takes any number of operands.
  std::optional<Flag> operands{};
  std::string runs_program{};  ///< the help for "-- COMMAND [ARG...]", if it takes that
  int (*run)(const Arguments&) = nullptr;
};

Command verify_command();
Command bench_command();
Command stress_command();
Command network_command();
Command doctor_command();
Command devices_command();
Command inspect_command();
Command compare_command();
Command fleet_command();
Command history_command();
Command report_command();
Command list_command();

/// `words` are the program's arguments, without its name. Returns the exit code. Throws UsageError.
int run_command_line(Strings words);

/// What `flag` prints in place of a command, as --help does. The first command is the default.
std::optional<std::string> manual_text(const std::string& flag, const std::vector<Command>& all);

}  // namespace gpuproof::cli
