#include <algorithm>
#include <charconv>

#include "cli/acceptance.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "record/metric.h"
#include "record/queries.h"
#include "step/load_input.h"
#include "util/usage_error.h"
#include "worker/registry.h"

namespace gpuproof::cli {
namespace {

constexpr double kDefaultSeconds = 120;
constexpr double kLeastSeconds = 10;

/// `required` is the spec's line, if there is one.
double read_duration(const Arguments& arguments, const verdict::SpecLine* required) {
  const double seconds =
      arguments.seconds("--duration")
          .value_or(required != nullptr ? std::max(required->number, kLeastSeconds)
                                        : kDefaultSeconds);
  if (seconds < kLeastSeconds) {
    throw UsageError(fmt::format(
        "--duration takes at least {:g} s, not '{}'. For a quicker look, use `gpuproof verify`.",
        kLeastSeconds, *arguments.text("--duration")));
  }
  if (const auto deadline = arguments.seconds("--deadline"); deadline && *deadline <= seconds) {
    throw UsageError(
        fmt::format("--deadline would end the run before its --duration of {:g} s.", seconds));
  }
  if (required != nullptr && seconds < required->number) {
    complain(fmt::format("--duration is under the spec's {}, so this run cannot meet it",
                         format_duration(required->number)));
  }
  return seconds;
}

/// All units are powers of two, as nvidia-smi's are.
void read_memory(const Arguments& arguments, Request& request) {
  constexpr double kMiB = 0x1p20;
  constexpr double kLargest = 0x1p50;
  const auto text = arguments.text("--memory");
  if (!text) return;
  double number = 0;
  const std::string unit =
      lower_case(trim(std::from_chars(text->data(), text->data() + text->size(), number).ptr));
  if (unit == "%" && number > 0 && number <= 99) {
    request.memory_share = number / 100;
    return;
  }
  for (double bytes = number * kMiB; const std::string letter : {"m", "g", "t"}) {
    if (contains(Strings{letter, letter + "b", letter + "ib"}, unit) && bytes >= kMiB &&
        bytes <= kLargest) {
      request.memory_bytes = static_cast<std::uint64_t>(bytes);
      return;
    }
    bytes *= 1024;
  }
  throw UsageError(
      fmt::format("--memory takes a share of the free memory up to 99%, or a size from 1M such as "
                  "512M or 20G, not '{}'.",
                  *text));
}

void read_replay(const Arguments& arguments, Request& request) {
  const auto text = arguments.text("--replay");
  if (!text) return;
  const auto input = LoadInput::parse(trim(*text));
  if (!input) {
    throw UsageError(
        fmt::format("--replay takes the input of a wrong answer as its record gives it, such as "
                    "compute.fp32:swept:09c4e1f7:3120, not '{}'.",
                    *text));
  }
  Strings loads;
  for (const Step& step : worker::stress_steps()) {
    // A wrong word in memory depends on its place and not on an input, and gets a second read.
    if (step.id != kContextCheck && step.id != "memory.patterns") loads.push_back(step.id);
  }
  if (!contains(loads, input->load)) {
    throw UsageError(fmt::format("--replay takes an input of {}, not of '{}'.{}",
                                 join_as_prose(loads), input->load,
                                 suggestion(input->load, loads)));
  }
  for (const char* flag : {"--only", "--skip", "--spec", "--baseline"}) {
    if (arguments.has(flag))
      throw UsageError(fmt::format("--replay runs one input, and does not go with {}.", flag));
  }
  request.replay = input->text();
  request.only = {input->load};
}

int stress_main(const Arguments& arguments) {
  Request request = read_request(arguments);
  read_replay(arguments, request);
  const std::optional<verdict::Spec> spec = read_spec(arguments);
  request.duration_seconds =
      read_duration(arguments, spec ? spec->line("node.stress_duration") : nullptr);
  read_memory(arguments, request);
  return run_and_print("stress", request, arguments, spec);
}

}  // namespace

Command stress_command() {
  const std::vector<Flag> flags = measuring_flags(
      {{"--duration", "TIME",
        "From 10s to days, such as 90s, 30m or 2d (default: the spec's, or 2m)"},
       {"--memory", "SIZE",
        "How much to test: a share of what is free, or such as 20G (default 95%)"},
       {"--replay", "INPUT",
        "Run only the input of an earlier wrong answer, again and again; its record names it"}});
  return {.name = "stress",
          .summary = "Load every GPU for minutes or days, and check every result",
          .flags = flags,
          .run = stress_main};
}

}  // namespace gpuproof::cli
