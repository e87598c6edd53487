#include "cli/also.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <stdexcept>
#include <system_error>

#include "platform/files.h"
#include "platform/program.h"
#include "record/queries.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

constexpr std::size_t kLongestCommandName = 40;

bool suits_an_id(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

std::string last_part_of(const std::string& path) {
  return platform::file_name(platform::with_slashes(path));
}

/// After the script that an interpreter is given, or else after the program.
std::string default_name_of(const Strings& words) {
  const auto is_script = [](const std::string& word) {
    return !word.starts_with('-') && !contains(word, " ") &&
           (word.ends_with(".py") || word.ends_with(".sh"));
  };
  const auto script = std::ranges::find_if(words, is_script);
  std::string name = last_part_of(script != words.end() ? *script : words.front());
  if (is_script(name) || lower_case(name).ends_with(".exe")) name.erase(name.rfind('.'));
  std::ranges::replace_if(name, std::not_fn(suits_an_id), '_');
  return name.empty() ? "command" : name.substr(0, kLongestCommandName);
}

/// Removes a first word such as "gemm:", and returns the name in it.
std::optional<std::string> take_given_name(Strings& words) {
  if (words.empty() || !words.front().ends_with(':')) return std::nullopt;
  std::string name = words.front().substr(0, words.front().size() - 1);
  if (name.empty() || name.size() > kLongestCommandName ||
      !std::ranges::all_of(name, suits_an_id)) {
    throw UsageError(fmt::format("a name for --also has up to {} letters, digits, - and _.",
                                 kLongestCommandName));
  }
  words.erase(words.begin());
  return name;
}

void require_program(const std::string& word, bool redacts) {
  try {
    platform::find_program(word);
  } catch (const std::system_error& error) {
    const bool sets_variable = contains(word, "=");
    const std::string shown =
        sets_variable ? split(word, '=').front() + "=..." : (redacts ? last_part_of(word) : word);
    std::string hint;
    if (sets_variable) hint = " There is no shell: put `env` before it.";
    if (word.starts_with('~') || word.starts_with('$')) hint = " There is no shell to expand it.";
    if (word == last_part_of(word) && platform::exists(word) && !platform::is_windows())
      hint = fmt::format(" Did you mean ./{}?", word);
    throw UsageError(
        fmt::format("--also cannot run {}: {}.{}", printable(shown), error.code().message(), hint));
  }
}

struct TypedCommand {
  UserCommand command{};
  bool was_named = false;
};

TypedCommand read_typed_command(const std::string& text, bool redacts) {
  Strings words;
  try {
    words = platform::split_words(text);
  } catch (const std::invalid_argument& error) {
    throw UsageError(fmt::format("a command of --also {}.", error.what()));
  }
  const std::optional<std::string> name = take_given_name(words);
  if (words.empty() || words.front().empty()) throw UsageError("--also needs a command to run.");
  require_program(words.front(), redacts);
  return {{fmt::format("{}.{}", kAlsoFamily, name.value_or(default_name_of(words))), words},
          name.has_value()};
}

}  // namespace

Flag also_flag() {
  return {"--also", "COMMAND",
          "Also run this on each GPU, with no shell; repeatable. Its exit code is a check, and "
          "Google Benchmark's JSON gives metrics. 'NAME: COMMAND' names it"};
}

void read_user_commands(const Arguments& arguments, Request& request) {
  if (!arguments.has("--also")) return;
  std::vector<TypedCommand> typed;
  std::map<std::string, int> namesakes;
  for (const std::string& text : arguments.flags.at("--also")) {
    typed.push_back(read_typed_command(text, arguments.has("--redact")));
    ++namesakes[typed.back().command.id];
  }
  std::vector<UserCommand>& commands = request.also.emplace();
  for (auto& [command, was_named] : typed) {
    // By their words and not by their places, so that the order of the flags does not matter.
    if (!was_named && namesakes[command.id] > 1)
      command.id += fmt::format("-{:06x}", stable_hash(join(command.words, "\n")) >> 40);
    if (find_by_id(commands, command.id) != nullptr) {
      throw UsageError(fmt::format(
          "two commands of --also would be {}. Give each a name: --also 'NAME: COMMAND'.",
          command.id));
    }
    commands.push_back(command);
  }
}

}  // namespace gpuproof::cli
