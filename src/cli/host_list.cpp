#include "cli/host_list.h"

#include <algorithm>
#include <stdexcept>

#include "record/io.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

constexpr std::size_t kMostHosts = 1'000'000;
constexpr std::size_t kLongestHostWord = 4096;

/// Split at spaces and commas, except in a range. Quotes go, and the brackets of a JSON list.
Strings words_of_host_line(const std::string& line) {
  Strings words(1);
  bool is_in_range = false;
  for (const char letter : replace_all(printable(line), "\u00a0", " ")) {
    if (letter == '"' || letter == '\'') continue;
    if (letter == '[' && !words.back().empty()) is_in_range = true;
    if (is_in_range || !contains(" ,[]", {&letter, 1})) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
    if (letter == ']') is_in_range = false;
  }
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "-"; });
  return words;
}

/// The numbers of "01-16,20", as wide as they are written.
Strings numbers_in_range(const std::string& range) {
  Strings numbers;
  for (const std::string& part : split(replace_all(range, ":", "-"), ',')) {
    const Strings ends = split(trim(part), '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first)
      throw std::invalid_argument(fmt::format("[{}] is not a range such as [01-16,20]", range));
    const auto more = static_cast<std::size_t>(*last - *first);
    if (numbers.size() + more >= kMostHosts) throw std::length_error("");
    for (std::size_t step = 0; step <= more; ++step) {
      numbers.push_back(
          fmt::format("{:0{}}", static_cast<std::size_t>(*first) + step, ends.front().size()));
    }
  }
  return numbers;
}

void expand_hosts(const std::string& word, Strings& hosts) {
  if (hosts.size() == kMostHosts) throw std::length_error("");
  const std::size_t open = word.find('[');
  if (open == std::string::npos) {
    // Without "node/" before it, or the slots of "node1:8" after it.
    const std::string name = word.substr(word.find_last_of("/@") + 1);
    hosts.push_back(std::ranges::count(name, ':') == 1 ? name.substr(0, name.find(':')) : name);
    if (hosts.back().empty()) throw std::invalid_argument(fmt::format("'{}' is no name", word));
    return;
  }
  const std::size_t close = word.find(']', open);
  if (close == std::string::npos) throw std::invalid_argument("a range has no closing bracket");
  for (const std::string& number : numbers_in_range(word.substr(open + 1, close - open - 1)))
    expand_hosts(word.substr(0, open) + number + word.substr(close + 1), hosts);
}

void add_host_line(const std::string& line, Strings& hosts) {
  constexpr std::string_view kSlurmKey = "nodename=";
  const Strings words = words_of_host_line(line);
  const bool is_section = glob_matches("[*]", line) && line.find_first_of("\"', ") == line.npos;
  if (words.empty() || is_section || lower_case(words.front()) == "nodename=default") return;
  const bool is_slurm = lower_case(words.front()).starts_with(kSlurmKey);
  if (!is_slurm && contains(words.front(), "="))
    throw std::invalid_argument(fmt::format("'{}' names no host", words.front()));
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string word = words[at].substr(is_slurm && at == 0 ? kSlurmKey.size() : 0);
    // A setting of Slurm's may hold commas, so nothing after one is a name.
    if (is_slurm && contains(word, "=")) break;
    if (word.size() > kLongestHostWord) throw std::invalid_argument("a name is too long");
    if (!contains(word, "=")) expand_hosts(word, hosts);
  }
}

}  // namespace

Strings hosts_in_line(const std::string& line) {
  Strings hosts;
  try {
    add_host_line(line, hosts);
  } catch (const std::logic_error&) {
    return {};
  }
  return hosts;
}

Strings read_host_list(const std::string& path) {
  Strings hosts;
  std::size_t number = 0;
  for (const std::string& line : split(load_text(path), '\n')) {
    ++number;
    try {
      add_host_line(trim(line.substr(0, line.find('#'))), hosts);
    } catch (const std::invalid_argument& error) {
      throw UsageError(fmt::format("{}, line {}: {}.", path, number, error.what()));
    } catch (const std::length_error&) {
      throw UsageError(
          fmt::format("{}, line {}: the limit is {} hosts.", path, number, kMostHosts));
    }
  }
  if (hosts.empty()) throw UsageError(fmt::format("{} names no host.", path));
  return hosts;
}

}  // namespace gpuproof::cli
