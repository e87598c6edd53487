// Google Benchmark's JSON, as a user's command prints it. docs/own-kernels.md has the rules.
#pragma once

#include "record/record.h"

namespace gpuproof {

struct BenchmarkResults {
  std::vector<Metric> metrics{};  ///< of one round
  Strings errors{};               ///< each a benchmark's name and its message
  Strings skips{};                ///< the same
  Strings left_out{};             ///< the names of values that are no measurement, such as NaN
  std::optional<std::string> unreadable{};  ///< why, if JSON began and could not be read
};

/// Takes a program's standard output as it comes, of any length and with any text around the JSON.
class BenchmarkReader {
 public:
  static constexpr std::size_t kLargestJson = 16 << 20;
  static constexpr std::size_t kMostMetrics = 500;
  static constexpr std::size_t kLongestName = 200;

  void feed(std::string_view bytes);
  /// Nothing if there was no such JSON. Each metric's id begins with `check`.
  std::optional<BenchmarkResults> finish(const std::string& check) const;

 private:
  std::string text_;
  bool is_full_ = false;
};

}  // namespace gpuproof
