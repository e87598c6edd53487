#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "catalog/metrics.h"
#include "record/queries.h"
#include "util/duration.h"
#include "util/usage_error.h"
#include "verdict/spec/spec.h"
#include "verdict/toml/reader.h"

namespace gpuproof::verdict {
namespace {

using Kind = TomlEntry::Kind;

constexpr const char* kMaySkip = "may_skip";

[[noreturn]] void refuse(const TomlEntry& entry, const std::string& message) {
  throw TomlError(entry.line, message);
}

[[noreturn]] void refuse_value(const TomlEntry& entry, std::string_view wanted) {
  std::string hint;
  if (entry.kind == Kind::text && parse_integer(entry.texts.front()) && contains(wanted, "number"))
    hint = fmt::format(" Did you mean {}, with no quotes?", entry.texts.front());
  refuse(entry, fmt::format("{} takes {}, not {}.{}", entry.key, wanted, entry.shown, hint));
}

Strings read_texts(const TomlEntry& entry, std::string_view wanted) {
  if ((entry.kind != Kind::text && entry.kind != Kind::texts) || contains(entry.texts, ""))
    refuse_value(entry, wanted);
  Strings texts;
  for (const std::string& text : entry.texts) add_once(texts, text);
  return texts;
}

Strings read_commands(const TomlEntry& entry) {
  const Strings known = {"verify", "bench", "stress", "network"};
  Strings commands = read_texts(entry, R"(a list such as ["verify", "bench", "stress"])");
  for (const std::string& command : commands) {
    if (contains(known, command)) continue;
    refuse(entry, fmt::format("{} takes {}, not '{}'.{}", entry.key, join_as_prose(known), command,
                              suggestion(command, known)));
  }
  return commands;
}

/// Zero unless it is a percentage that some GPU could reach.
double share_in(const std::string& text) {
  constexpr double kMostPercent = 250;
  double percent = 0;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  return trim(rest) == "%" && percent > 0 && percent <= kMostPercent ? percent / 100 : 0;
}

SpecLine read_key(const TomlEntry& entry, const SpecKey& key) {
  constexpr int kLargestCount = 4096;
  SpecLine line{.key = entry.table + '.' + entry.key, .about = &key, .number = entry.number};
  switch (key.kind) {
    case ValueKind::count:
    case ValueKind::least:
      if (entry.kind != Kind::integer || entry.number < 1 || entry.number > kLargestCount)
        refuse_value(entry, fmt::format("a whole number from 1 to {}", kLargestCount));
      break;
    case ValueKind::globs:
      line.texts = read_texts(entry, "a glob in quotes, or a list of them");
      break;
    case ValueKind::commands:
      line.texts = read_commands(entry);
      break;
    case ValueKind::share:
      line.number = entry.kind == Kind::text ? share_in(entry.texts.front()) : 0;
      if (line.number == 0 || line.number >= 1)
        refuse_value(entry, R"(a percentage under 100 in quotes, such as "90%")");
      break;
    case ValueKind::duration: {
      // A bare 12 would be seconds, and its author is likely to mean hours.
      const std::string text = entry.kind == Kind::text ? entry.texts.front() : "";
      line.number = parse_duration(text).value_or(0);
      if (line.number == 0 || !contains("smhd", text.substr(text.size() - 1)))
        refuse_value(entry, R"(a time with its unit, such as "90s", "30m", "12h" or "2d")");
    }
  }
  return line;
}

/// For a limit on "also.NAME.BENCHMARK", the id of the user's command. Only a run can tell which
/// benchmarks that has, so a mistyped one is a line that is not met.
std::optional<std::string> command_named_in(const TomlEntry& entry) {
  const Strings parts = split(entry.key, '.');
  const bool is_limit = entry.table == "min" || entry.table == "max";
  if (!is_limit || parts.size() < 3 || parts[0] != kAlsoFamily) return std::nullopt;
  return parts[0] + '.' + parts[1];
}

class SpecReader {
 public:
  explicit SpecReader(const std::vector<KnownStep>& steps) : steps_(steps) {
    for (const SpecKey& key : spec_keys()) keys_[key.table].emplace_back(key.name);
    keys_["node"].emplace_back(kMaySkip);
    for (const KnownStep& step : steps) {
      for (const std::string& id : step.metrics) add_once(keys_["min"], id);
    }
    keys_["max"] = keys_["min"];
  }

  void add(const TomlEntry& entry, Spec& spec) {
    check_name(entry);
    if (entry.key.empty()) return;
    if (!seen_.insert(entry.table + '.' + entry.key).second)
      refuse(entry, fmt::format("[{}] has {} twice.", entry.table, entry.key));
    if (entry.key == kMaySkip) {
      spec.may_skip = read_checks(entry);
      return;
    }
    const auto keys = spec_keys();
    const auto key = std::ranges::find_if(
        keys, [&](const SpecKey& it) { return it.table == entry.table && it.name == entry.key; });
    spec.lines.push_back(key != keys.end() ? read_key(entry, *key) : read_limit(entry, spec));
  }

 private:
  void check_name(const TomlEntry& entry) const {
    if (command_named_in(entry)) return;
    const auto own = keys_.find(entry.table);
    const bool is_heading = entry.key.empty() && entry.kind == Kind::empty_table;
    if (own != keys_.end() && (is_heading || contains(own->second, entry.key))) return;
    Strings tables;
    Strings homes;
    for (const auto& [table, keys] : keys_) {
      tables.push_back('[' + table + ']');
      if (contains(keys, entry.key)) homes.push_back(tables.back());
    }
    if (own == keys_.end() && !entry.table.empty()) {
      refuse(entry,
             fmt::format("there is no table [{}].{} A spec has {}.", entry.table,
                         suggestion('[' + entry.table + ']', tables), join_as_prose(tables)));
    }
    if (!homes.empty())
      refuse(entry, fmt::format("{} belongs under {}.", entry.key, join(homes, " or ")));
    if (own == keys_.end()) {
      refuse(entry, fmt::format("'{}' is in no table. A spec has {}, each once.", entry.key,
                                join_as_prose(tables)));
    }
    const bool is_limit = entry.table == "min" || entry.table == "max";
    refuse(entry, fmt::format("{} '{}'.{} {}",
                              is_limit ? "there is no metric" : '[' + entry.table + "] has no key",
                              entry.key, suggestion(entry.key, own->second),
                              is_limit ? "`gpuproof list` shows them all."
                                       : "It takes " + join_as_prose(own->second) + '.'));
  }

  SpecLine read_limit(const TomlEntry& entry, const Spec& spec) const {
    SpecLine line{.key = entry.table + '.' + entry.key,
                  .number = entry.kind == Kind::text ? share_in(entry.texts.front()) : entry.number,
                  .metric = entry.key,
                  .is_minimum = entry.table == "min",
                  .is_share = entry.kind == Kind::text};
    if (!std::isfinite(line.number) || line.number <= 0)
      refuse_value(entry,
                   R"(a number above zero in its unit, or a share of its peak such as "85%")");
    const MetricInfo& info = metric_info(line.metric);
    const bool is_power = info.family == MetricFamily::run && info.limited_by == LimitedBy::power;
    if (line.is_share && info.peak_basis == PeakBasis::none && !is_power)
      refuse(entry, fmt::format("{} has no peak, so it takes a number in its unit.", entry.key));
    const SpecLine* other = spec.line((line.is_minimum ? "max." : "min.") + entry.key);
    if (other != nullptr && other->is_share == line.is_share &&
        (line.is_minimum ? line.number > other->number : line.number < other->number))
      refuse(entry, fmt::format("the minimum of {} is above its maximum.", entry.key));
    for (const KnownStep& step : steps_) {
      if (contains(step.metrics, line.metric)) line.sources.push_back({step.command, step.id});
    }
    if (const auto command = command_named_in(entry))
      line.sources = {{"bench", *command}, {"verify", *command}};
    return line;
  }

  /// The patterns are those of --skip.
  Strings read_checks(const TomlEntry& entry) const {
    Strings checks;
    for (const std::string& pattern : read_texts(entry, R"(a list such as ["cudnn", "peer.*"])")) {
      Strings all;
      bool has_match = false;
      for (const KnownStep& step : steps_) {
        Strings ids = step.metrics;
        ids.push_back(step.id);
        for (const std::string& id : ids) {
          all.insert(all.end(), {id, check_family(id)});
          if (!glob_matches(pattern, id) && !glob_matches(pattern, check_family(id))) continue;
          add_once(checks, step.id);
          has_match = true;
        }
      }
      if (has_match) continue;
      refuse(entry, fmt::format("'{}' matches no id.{} `gpuproof list` shows them all.", pattern,
                                suggestion(pattern, all)));
    }
    return checks;
  }

  const std::vector<KnownStep>& steps_;
  std::map<std::string, Strings> keys_;  ///< by table
  std::set<std::string> seen_;
};

}  // namespace

const SpecLine* Spec::line(std::string_view key) const {
  const auto found = std::ranges::find(lines, key, &SpecLine::key);
  return found == lines.end() ? nullptr : &*found;
}

Spec parse_spec(const std::string& text, const std::string& path,
                const std::vector<KnownStep>& steps) {
  Spec spec{.name = path.substr(path.find_last_of("/\\") + 1)};
  try {
    SpecReader reader(steps);
    for (const TomlEntry& entry : read_toml(text)) reader.add(entry, spec);
  } catch (const TomlError& error) {
    throw UsageError(fmt::format("{}, line {}: {}", path, error.line, error.what()));
  }
  // An empty file, as a failed copy leaves, would accept every machine.
  if (spec.lines.empty())
    throw UsageError(path + " requires nothing. `gpuproof fleet --write-spec` drafts a spec.");
  return spec;
}

}  // namespace gpuproof::verdict
