// The pure parts of --also and of the output hashes.
#include <benchmark/benchmark.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <sstream>

#include "platform/program.h"
#include "record/google_benchmark.h"
#include "step/number_buffer.h"
#include "step/output_hash.h"

namespace gpuproof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::optional<BenchmarkResults> read_output(std::string_view text, std::size_t piece = 7) {
  BenchmarkReader reader;
  for (std::size_t at = 0; at < text.size(); at += piece) reader.feed(text.substr(at, piece));
  return reader.finish("also.x");
}

BenchmarkResults read_rows(const std::string& rows) {
  return read_output(R"({"context": {"caches": [{"level": 1}]}, "benchmarks": [)" + rows + "]}")
      .value_or(BenchmarkResults{.unreadable = "not found"});
}

Strings shown(const BenchmarkResults& results) {
  Strings lines;
  for (const Metric& it : results.metrics)
    lines.push_back(trim(fmt::format("{} {:.6g} {}", it.id, it.value, it.unit)));
  return lines;
}

void take_two_milliseconds(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(0.002);
  state.SetBytesProcessed(state.iterations() * 4000000);
  state.SetComplexityN(state.range(0));
  state.counters["occupancy"] = 0.5;
  state.counters["undefined"] = NAN;
}

TEST(GoogleBenchmark, ReadsWhatTheLibraryItselfWrites) {
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns them
  benchmark::RegisterBenchmark("own<\"a\", 2>", take_two_milliseconds)
      ->Arg(1)
      ->Arg(2)
      ->UseManualTime()
      ->Iterations(2)
      ->Repetitions(3)
      ->Unit(benchmark::kMillisecond)
      ->Complexity(benchmark::oN);
  benchmark::RegisterBenchmark("own_error",
                               [](benchmark::State& state) { state.SkipWithError("no good"); });
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  std::ostringstream output;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&output);
  benchmark::RunSpecifiedBenchmarks(&reporter, "own");
  benchmark::ClearRegisteredBenchmarks();

  const auto results =
      read_output("a log {with: braces}\n" + output.str() + "done {").value_or(BenchmarkResults{});
  const std::string id = "also.x.own<\"a\", 2>/1/iterations:2/repeats:3/manual_time";
  Strings lines = shown(results);
  ASSERT_EQ(lines.size(), 6U) << output.str();
  lines.resize(3);
  EXPECT_THAT(lines,
              ElementsAre(id + " 2000 us", id + ".bytes_per_second 2 GB/s", id + ".occupancy 0.5"));
  EXPECT_THAT(results.errors, ElementsAre("own_error: no good"));
  EXPECT_THAT(results.left_out, ElementsAre(HasSubstr("undefined"), HasSubstr("undefined")));
}

TEST(GoogleBenchmark, TakesTheMedianOfRepetitionsOrElseAnAggregate) {
  EXPECT_THAT(shown(read_rows(R"(
      {"name": "a", "real_time": 9000}, {"name": "a", "real_time": 1, "time_unit": "us"},
      {"name": "a", "real_time": 2e-6, "time_unit": "s"},
      {"name": "a_mean", "run_name": "a", "aggregate_name": "mean", "real_time": 4000},
      {"run_name": "b", "aggregate_name": "mean", "real_time": 5000},
      {"run_name": "b", "aggregate_name": "median", "real_time": 6000, "items_per_second": 3e6},
      {"run_name": "b", "aggregate_name": "stddev", "real_time": 1},
      {"run_name": "c", "aggregate_name": "mean", "real_time": 7000})")),
              ElementsAre("also.x.a 2 us", "also.x.b 6 us", "also.x.b.items_per_second 3 Mitems/s",
                          "also.x.c 7 us"));
}

TEST(GoogleBenchmark, LeavesOutWhatIsNoMeasurement) {
  const BenchmarkResults results = read_rows(R"(
      {"name": "a", "real_time": NaN}, {"name": "b", "real_time": -NaN},
      {"name": "c", "real_time": Infinity}, {"name": "d", "real_time": 0},
      {"name": "e", "real_time": null}, {"name": "f", "real_time": "1"},
      {"name": "g", "real_time": 1, "skipped": true, "skip_message": "no FP8"})");
  EXPECT_THAT(shown(results), ElementsAre());
  EXPECT_THAT(results.left_out, ElementsAre("a", "b", "c", "d", "e", "f"));
  EXPECT_THAT(results.skips, ElementsAre("g: no FP8"));
}

TEST(GoogleBenchmark, GivesEachBenchmarkAnIdOfItsOwn) {
  const std::string stem(300, 'n');
  const BenchmarkResults results = read_rows(fmt::format(
      R"({{"name": "a", "family_index": 1, "real_time": 2000}}, {{"name": "a", "real_time": 1000}},
         {{"name": "\u001b[0m", "family_index": 2, "real_time": 1}},
         {{"name": "{0}1", "family_index": 3, "real_time": 1}},
         {{"name": "{0}2", "family_index": 4, "real_time": 1}})",
      stem));
  EXPECT_THAT(shown(results),
              ElementsAre("also.x.a 1 us", "also.x.a#2 2 us", "also.x. [0m 0.001 us",
                          HasSubstr("n~"), HasSubstr("n~")));
  EXPECT_EQ(results.metrics.back().id.size(), 7 + BenchmarkReader::kLongestName);
}

TEST(GoogleBenchmark, PassesOverOtherOutput) {
  for (const char* text : {"", "{", R"({"loss": 1})", R"({"context": "train"})", R"({"context" x)"})
    EXPECT_FALSE(read_output(text)) << text;
  const std::string json = R"({"benchmarks": [{"name": "a", "real_time": 1000}]})";
  std::string wide = "\xff\xfe";
  for (const char letter : json) wide += {letter, '\0'};
  for (const std::string& text :
       {"\xef\xbb\xbf" + json + "\r\n", wide, R"({"context": "train"})" + json,
        std::string(BenchmarkReader::kLargestJson - 5, '\0') + json}) {
    EXPECT_THAT(shown(read_output(text, 1 << 16).value_or(BenchmarkResults{})),
                ElementsAre("also.x.a 1 us"));
  }
}

TEST(GoogleBenchmark, SaysWhyItCannotRead) {
  const std::string start = R"({"context": {}, "benchmarks": [{"name": "a", "real_time": 1})";
  std::string many = start;
  for (std::size_t i = 0; i < BenchmarkReader::kMostMetrics; ++i)
    many += fmt::format(R"(, {{"name": "b{}", "real_time": 1}})", i);
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {start, "cut short"},
           {start + "warming up\n]}", "breaks off at 'warming up'"},
           {start + "," + std::string(40, '['), "32 levels"},
           {start + R"(, {"real_time": 1}]})", "no name"},
           {start + R"(, {"name": "b", "time_unit": "h"}]})", "'h' is no time_unit"},
           {many + "]}", "over 500 results"},
           {start + "]}" + std::string(BenchmarkReader::kLargestJson, '\0'), "16 MiB"}}) {
    const auto results = read_output(text, 1 << 16).value_or(BenchmarkResults{});
    EXPECT_THAT(results.unreadable.value_or(""), HasSubstr(words));
    EXPECT_THAT(shown(results), ElementsAre());
  }
}

TEST(SplitWords, SeesToQuotesAndExpandsNothing) {
  EXPECT_THAT(platform::split_words(R"x( a  'b "c"' --d="e f" g\ h '' "it's" )x"),
              ElementsAre("a", "b \"c\"", "--d=e f", "g h", "", "it's"));
  EXPECT_THAT(platform::split_words("$HOME ~ /* `id` $(id) {a,b} #c %24 '|;'"),
              ElementsAre("$HOME", "~", "/*", "`id`", "$(id)", "{a,b}", "#c", "%24", "|;"));
  for (const char* line : {"a 'b", "a | b", "a > b", "a; b", "a && b"})
    EXPECT_THROW(platform::split_words(line), std::invalid_argument) << line;
}

std::vector<double> operands_in(kernels::Format format, std::size_t count, u32 operand) {
  const std::vector<u32> words = hash_operand_words(format, count, operand);
  std::vector<double> values;
  for (std::size_t i = 0; i < count; ++i) {
    u64 code = 0;
    std::memcpy(&code, reinterpret_cast<const char*>(words.data()) + i * format.bytes,
                format.bytes);
    const u64 one = u64{1} << format.fraction_bits;
    const int bias = (1 << (format.exponent_bits - 1)) - 1;
    const auto exponent = static_cast<int>(code >> format.fraction_bits) & (2 * bias + 1);
    EXPECT_TRUE(exponent > 0 && exponent < 2 * bias + 1);
    const double size = std::ldexp(static_cast<double>(one + code % one),
                                   exponent - bias - static_cast<int>(format.fraction_bits));
    values.push_back(code >> (8 * format.bytes - 1) != 0 ? -size : size);
  }
  return values;
}

TEST(HashOperands, ShowTheOrderOfSummationInEveryFormat) {
  constexpr std::size_t kTerms = 128;
  constexpr std::size_t kSums = 100;
  for (const kernels::Format format : {kFp32Format, kFp16Format, kBf16Format, kFp8Format}) {
    const std::vector<double> a = operands_in(format, kTerms * kSums, 0);
    const std::vector<double> b = operands_in(format, kTerms * kSums, 1);
    int differing = 0;
    for (std::size_t first = 0; first < a.size(); first += kTerms) {
      float whole = 0;
      float halves[2] = {};
      for (std::size_t i = 0; i < kTerms; ++i) {
        for (float* sum : {&whole, &halves[2 * i / kTerms]})
          *sum = static_cast<float>(*sum + a[first + i] * b[first + i]);
      }
      differing += whole != halves[0] + halves[1] ? 1 : 0;
    }
    EXPECT_GT(differing, 25) << format.fraction_bits;
  }
}

// Saved records are compared with new ones, so other operands need another `call`.
TEST(HashOperands, NeverChange) {
  std::uint64_t hash = 0;
  for (const kernels::Format format :
       {kFp64Format, kFp32Format, kFp16Format, kBf16Format, kFp8Format}) {
    for (const u32 word : hash_operand_words(format, 64, 1)) hash = 31 * hash + word;
  }
  EXPECT_EQ(hash, 9271122685676341267U);
}

}  // namespace
}  // namespace gpuproof
