#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/output.h"
#include "platform/system.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

/// The first is the default.
const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      verify_command(), bench_command(),   stress_command(),  network_command(),
      doctor_command(), devices_command(), inspect_command(), compare_command(),
      fleet_command(),  history_command(), report_command(),  list_command(),
  };
  return all;
}

const Command& take_command(Strings& words) {
  if (words.empty() || words.front().starts_with('-')) return commands().front();
  const std::string name = words.front();
  words.erase(words.begin());
  Strings names;
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw UsageError(fmt::format("there is no command '{}'.{} `gpuproof --help` lists them.", name,
                               suggestion(name, names)));
}

[[noreturn]] void reject_extra(const Command& command, const std::string& word) {
  Strings names = {"--help"};
  for (const Flag& flag : command.flags) names.push_back(flag.name);
  for (const Command& other : commands()) {
    if (other.name == word)
      throw UsageError(fmt::format("the command '{}' must come first.", word));
  }
  if (!command.runs_program.empty() && !word.starts_with('-')) {
    throw UsageError(
        fmt::format("{0} does not take '{1}'. To run it, put -- before it; to read it, --from.",
                    command.name, word));
  }
  const std::string name = split(word, '=').front();
  const std::string as_flag =
      "--" + name.substr(std::min(name.find_first_not_of('-'), name.size()));
  throw UsageError(fmt::format("{} does not take '{}'.{} `gpuproof {} --help` lists its options.",
                               command.name, name, suggestion(as_flag, names), command.name));
}

CLI::Option* declare(CLI::App& app, const Flag& flag) {
  if (flag.value.empty())
    return app.add_flag(flag.name)->description(flag.help)->disable_flag_override();
  return app.add_option(flag.name)->description(flag.help)->type_name(flag.value)->take_all();
}

int run_command(const Command& command, Strings words) {
  CLI::App app(command.summary, "gpuproof " + command.name);
  app.allow_extras();
  app.get_formatter()->column_width(24);
  Arguments arguments;
  for (const Flag& flag : command.flags) declare(app, flag);
  if (!command.runs_program.empty()) {
    app.footer(fmt::format("  -- COMMAND [ARG...]   {}\n", command.runs_program));
    if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
      arguments.program.assign(dashes + 1, words.end());
      if (arguments.program.empty()) throw UsageError("-- must be followed by a command to run.");
      words.erase(dashes, words.end());
    }
  }
  if (command.operands) {
    app.add_option(command.operands->name, arguments.operands, command.operands->help)
        ->type_name("");
  }
  try {
    std::reverse(words.begin(), words.end());  // as CLI11 wants them
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print_result(app.help(), kExitOk);
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}.", error.what()));
  }
  for (const std::string& extra : app.remaining()) {
    if (extra != "--") reject_extra(command, extra);
  }
  for (const Flag& flag : command.flags) {
    const Strings& values = app.get_option(flag.name)->results();
    if (values.empty()) continue;
    // CLI11 takes whatever follows as the value, even the next flag.
    if (app.get_option_no_throw(values.back()) != nullptr && values.back().starts_with("--")) {
      throw UsageError(fmt::format("{} needs a value: {}.", flag.name, flag.value));
    }
    arguments.flags[flag.name] = values;
  }
  arguments.operands = platform::expand_operands(arguments.operands);
  return command.run(arguments);
}

}  // namespace

int run_command_line(Strings words) {
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (const auto text = manual_text(words.empty() ? "" : words.front(), commands()))
    return print_result(*text, kExitOk);
  const Command& command = take_command(words);
  return run_command(command, words);
}

}  // namespace gpuproof::cli
