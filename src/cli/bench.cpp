#include "cli/also.h"
#include "cli/recording.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

constexpr int kDefaultRounds = 7;
constexpr int kMostRounds = 1000;

int bench_main(const Arguments& arguments) {
  const bool quick = arguments.has("--quick");
  const auto rounds = arguments.integer("--rounds", 1, kMostRounds);
  if (quick && rounds) throw UsageError("--quick is one round, so it takes no --rounds.");
  Request request = read_request(arguments);
  read_user_commands(arguments, request);
  request.quick = quick;
  request.rounds = quick ? 1 : static_cast<int>(rounds.value_or(kDefaultRounds));
  return run_and_print("bench", request, arguments);
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .summary = "Measure every GPU, with each result against its peak",
          .flags = measuring_flags(
              {{"--rounds", "N",
                fmt::format("Each in a fresh worker process (default {})", kDefaultRounds)},
               {"--quick", "", "One short round"},
               also_flag(),
               experimental_flag()}),
          .run = bench_main};
}

}  // namespace gpuproof::cli
