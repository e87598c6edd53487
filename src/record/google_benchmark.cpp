#include "record/google_benchmark.h"

#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>
#include <tuple>

#include "record/metric.h"
#include "util/collections.h"

namespace gpuproof {
namespace {

/// One member of the list "benchmarks": a repetition, or an aggregate of repetitions.
struct BenchmarkRow {
  std::map<std::string, std::string> texts{};
  std::map<std::string, double> numbers{};  ///< true is 1

  std::string text(const std::string& key, const std::string& otherwise = "") const {
    return texts.contains(key) ? texts.at(key) : otherwise;
  }
  double number(const std::string& key) const {
    return numbers.contains(key) ? numbers.at(key) : 0;
  }
};

/// Keeps the plain members of each row, and passes over all else.
class RowCollector : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, RowCollector> {
 public:
  explicit RowCollector(std::vector<BenchmarkRow>& rows) : rows_(rows) {}

  bool has_list = false;

  // NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-*): RapidJSON calls these
  bool Key(const char* text, unsigned length, bool /*copy*/) {
    key_.assign(text, length);
    return true;
  }
  bool String(const char* text, unsigned length, bool /*copy*/) {
    if (is_in_row()) rows_.back().texts[key_].assign(text, length);
    return true;
  }
  bool Double(double value) {
    if (is_in_row()) rows_.back().numbers[key_] = value;
    return true;
  }
  bool Null() { return Double(NAN); }
  bool Bool(bool value) { return Double(value ? 1 : 0); }
  bool Int(int value) { return Double(value); }
  bool Uint(unsigned value) { return Double(value); }
  bool Int64(std::int64_t value) { return Double(static_cast<double>(value)); }
  bool Uint64(std::uint64_t value) { return Double(static_cast<double>(value)); }
  bool StartObject() { return open('{'); }
  bool StartArray() { return open('['); }
  bool EndObject(unsigned /*members*/) { return close(); }
  bool EndArray(unsigned /*items*/) { return close(); }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-*)

 private:
  bool is_in_row() const { return is_in_list_ && path_ == "{[{"; }

  bool open(char bracket) {
    constexpr std::size_t kDeepestJson = 32;
    constexpr std::size_t kMostRows = 100000;
    if (path_.size() == kDeepestJson)
      throw std::invalid_argument(fmt::format("it is nested over {} levels deep", kDeepestJson));
    if (path_.size() == 1) is_in_list_ = bracket == '[' && key_ == "benchmarks";
    has_list |= is_in_list_;
    path_ += bracket;
    if (is_in_row()) rows_.emplace_back();
    if (rows_.size() > kMostRows)
      throw std::invalid_argument(fmt::format("it has over {} entries", kMostRows));
    return true;
  }

  bool close() {
    path_.pop_back();
    return true;
  }

  std::vector<BenchmarkRow>& rows_;
  std::string path_;  // the brackets that are open
  std::string key_;
  bool is_in_list_ = false;
};

/// Where an object begins whose first key is one of Google Benchmark's two.
std::size_t find_benchmark_json(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('{', from); at != std::string_view::npos;
       at = text.find('{', at + 1)) {
    const std::string_view rest =
        text.substr(std::min(text.find_first_not_of(" \t\r\n", at + 1), text.size()));
    if (rest.starts_with("\"context\"") || rest.starts_with("\"benchmarks\"")) return at;
  }
  return std::string_view::npos;
}

/// Of every document in the text; nothing if there is none. Throws std::invalid_argument.
std::optional<std::vector<BenchmarkRow>> read_benchmark_rows(const std::string& text) {
  namespace rj = rapidjson;
  constexpr unsigned kFlags = rj::kParseStopWhenDoneFlag | rj::kParseNanAndInfFlag;
  std::vector<BenchmarkRow> rows;
  bool has_list = false;
  for (std::size_t at = find_benchmark_json(text, 0); at != std::string::npos;) {
    rj::StringStream stream(text.c_str() + at);
    RowCollector collector(rows);
    const bool is_whole = !rj::Reader().Parse<kFlags>(stream, collector).IsError();
    at += std::max<std::size_t>(stream.Tell(), 1);
    // Another program's JSON may have a "context" too.
    if (!is_whole && (collector.has_list || contains(text.substr(at), "\"benchmarks\""))) {
      if (at >= text.size()) throw std::invalid_argument("it is cut short");
      const std::string rest = text.substr(at, std::min<std::size_t>(text.find('\n', at) - at, 40));
      throw std::invalid_argument(fmt::format(
          "it breaks off at '{}'; other text may come before or after it, but not inside",
          printable(valid_utf8(rest))));
    }
    has_list |= collector.has_list;
    if (!is_whole) break;
    at = find_benchmark_json(text, at);
  }
  return has_list ? std::optional(std::move(rows)) : std::nullopt;
}

/// A name that is too long keeps its beginning, and a hash in place of the rest.
std::string fit_benchmark_name(const std::string& name) {
  constexpr std::size_t kMost = BenchmarkReader::kLongestName;
  if (name.size() <= kMost) return printable(valid_utf8(name));
  return fmt::format("{}~{:08x}", printable(valid_utf8(name.substr(0, kMost - 9))),
                     stable_hash(name) >> 32);
}

/// The rows of one benchmark, with one set of arguments.
struct BenchmarkRuns {
  std::string name{};
  /// Under "" its repetitions, and under "median" and "mean" those aggregates.
  std::map<std::string, std::vector<const BenchmarkRow*>> rows{};
};

/// In the order in which they were registered, which interleaved repetitions do not follow.
std::vector<BenchmarkRuns> group_benchmark_rows(const std::vector<BenchmarkRow>& rows) {
  std::map<std::tuple<double, double, std::string>, BenchmarkRuns> groups;
  for (const BenchmarkRow& row : rows) {
    const std::string name = row.text("run_name", row.text("name"));
    if (name.empty()) throw std::invalid_argument("an entry has no name");
    const std::string aggregate = row.text("aggregate_name");
    if (!aggregate.empty() && aggregate != "median" && aggregate != "mean") continue;
    const auto index = [&](const char* key) { return std::fmax(row.number(key), 0); };
    BenchmarkRuns& runs = groups[{index("family_index"), index("per_family_instance_index"), name}];
    runs.name = fit_benchmark_name(name);
    runs.rows[aggregate].push_back(&row);
  }
  std::vector<BenchmarkRuns> list;
  list.reserve(groups.size());
  for (auto& [key, runs] : groups) list.push_back(std::move(runs));
  return list;
}

/// One unit for all, so that a change of the benchmark's own leaves its results comparable.
double microseconds_per_unit(const BenchmarkRow& row) {
  static const std::map<std::string, double> units = {
      {"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}};
  const std::string unit = row.text("time_unit", "ns");
  if (units.contains(unit)) return units.at(unit);
  throw std::invalid_argument(fmt::format("'{}' is no time_unit", fit_benchmark_name(unit)));
}

class BenchmarkMetrics {
 public:
  explicit BenchmarkMetrics(std::string check) : check_(std::move(check)) {}

  BenchmarkResults results;

  void add(const BenchmarkRuns& runs) {
    const auto& rows = runs.rows.at(runs.rows.contains("")         ? ""
                                    : runs.rows.contains("median") ? "median"
                                                                   : "mean");
    if (is_flagged(runs.name, rows, "error_occurred", "error_message", results.errors) ||
        is_flagged(runs.name, rows, "skipped", "skip_message", results.skips))
      return;
    std::vector<double> times;
    std::map<std::string, std::vector<double>> counters;
    for (const BenchmarkRow* row : rows) {
      times.push_back(row->number("real_time") * microseconds_per_unit(*row));
      for (const auto& [key, value] : row->numbers) {
        if (!is_bookkeeping(key)) counters[key].push_back(value);
      }
    }
    const std::string name = unique(runs.name);
    add_metric(name, "us", Better::lower, times, 1, "real_time of one iteration");
    for (const auto& [key, values] : counters) {
      const std::string counter = unique(name + "." + fit_benchmark_name(key));
      if (key == "bytes_per_second") {
        add_metric(counter, "GB/s", Better::higher, values, 1e9, "as the benchmark counts bytes");
      } else if (key == "items_per_second") {
        add_metric(counter, "Mitems/s", Better::higher, values, 1e6, "as it counts items");
      } else {
        // The JSON does not say whether a counter is a rate, a cost or a size.
        add_metric(counter, "", Better::neither, values, 1, "the benchmark's own counter");
      }
    }
  }

 private:
  static bool is_bookkeeping(const std::string& key) {
    static const Strings keys = split(
        "family_index per_family_instance_index repetitions repetition_index threads iterations "
        "real_time cpu_time error_occurred skipped",
        ' ');
    return contains(keys, key);
  }

  static bool is_flagged(const std::string& name, const std::vector<const BenchmarkRow*>& rows,
                         const char* flag, const char* message, Strings& notes) {
    const auto row = std::ranges::find_if(rows, [&](auto* it) { return it->number(flag) == 1; });
    if (row != rows.end()) notes.push_back(name + ": " + fit_benchmark_name((*row)->text(message)));
    return row != rows.end();
  }

  std::string unique(const std::string& name) {
    if (names_.size() == BenchmarkReader::kMostMetrics) {
      throw std::invalid_argument(
          fmt::format("it has over {} results; choose some with --benchmark_filter",
                      BenchmarkReader::kMostMetrics));
    }
    std::string free = name;
    for (int number = 2; !names_.insert(free).second; ++number)
      free = fmt::format("{}#{}", name, number);
    return free;
  }

  void add_metric(const std::string& name, const char* unit, Better better,
                  const std::vector<double>& values, double per_unit, const char* counting) {
    // Far beyond any measurement, and short of where sums and squares overflow.
    constexpr double kLargest = 1e100;
    const auto is_usable = [&](double value) {
      return std::abs(value) < kLargest && (value > 1 / kLargest || better == Better::neither);
    };
    if (!std::ranges::all_of(values, is_usable)) return results.left_out.push_back(name);
    results.metrics.push_back(
        measured(check_ + "." + name, unit, better, median(values) / per_unit, counting));
    results.metrics.back().also = check_;
  }

  std::string check_;
  std::set<std::string> names_;
};

}  // namespace

void BenchmarkReader::feed(std::string_view bytes) {
  constexpr std::size_t kLongestOpening = 1024;
  if (is_full_) return;
  text_ += bytes;
  if (text_.size() <= kLargestJson) return;
  const std::size_t start = find_benchmark_json(text_, 0);
  is_full_ = start == 0;
  text_.erase(0, start == std::string::npos ? text_.size() - kLongestOpening : start);
}

std::optional<BenchmarkResults> BenchmarkReader::finish(const std::string& check) const {
  BenchmarkMetrics metrics(check);
  try {
    // Only output in which nothing is found can be UTF-16.
    const bool is_plain = find_benchmark_json(text_, 0) != std::string::npos;
    const auto rows = read_benchmark_rows(is_plain ? text_ : decode_text(text_));
    if (!rows) return std::nullopt;
    for (const BenchmarkRuns& runs : group_benchmark_rows(*rows)) metrics.add(runs);
    if (!is_full_) return metrics.results;
  } catch (const std::invalid_argument& error) {
    if (!is_full_)
      return BenchmarkResults{.errors = metrics.results.errors, .unreadable = error.what()};
  }
  return BenchmarkResults{
      .errors = metrics.results.errors,
      .unreadable = "with what follows it, it is over the limit of " + byte_size(kLargestJson)};
}

}  // namespace gpuproof
