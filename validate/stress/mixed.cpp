#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "kernels/mixed.h"
#include "step/kernel_loop.h"
#include "step/reals.h"
#include "validate/stress/block_load.h"

namespace gpuproof::validate {
namespace {

using kernels::kMixedThreads;
using kernels::kMixedValues;
using kernels::MixedEvidence;

/// Of a thread's first value in the last iteration.
struct ExpectedMix {
  u32 bin = 0;
  double probability = 0;
  double normalised = 0;
};

void expect_row(std::span<ExpectedMix> lanes, u32 seed, u32 iteration, u32 warp) {
  const u32 of_row = kernels::row_random(seed, iteration, warp);
  std::array<double, 32 * kMixedValues> values{};
  for (u32 i = 0; i < values.size(); ++i) values[i] = kernels::whole_number(of_row, i);
  const double largest = std::ranges::max(values);
  const auto weight = [&](double value) {
    return std::exp2(std::ldexp(value - largest, kernels::logit_exponent(of_row)));
  };
  double weights = 0;
  double squares = 0;
  for (const double value : values) {
    weights += weight(value);
    squares += value * value;
  }
  for (u32 lane = 0; lane < lanes.size(); ++lane) {
    lanes[lane] = {kernels::bin_of(of_row, lane), weight(values[lane]) / weights,
                   values[lane] / std::sqrt(squares / (32 * kMixedValues))};
  }
}

std::optional<std::string> find_violation(const ExpectedMix& expected,
                                          const MixedEvidence& evidence) {
  // Some twenty roundings and approximations of about 2^-23 each. Tiny weights are flushed to zero.
  constexpr double kRoundoff = 0x1p-18;
  constexpr double kUnderflow = 2 * double{std::numeric_limits<float>::min()};
  if (evidence.bin != expected.bin)
    return fmt::format("last bin should be {} and is {}", expected.bin, evidence.bin);
  for (const auto& [what, right, bits] :
       {std::tuple("softmax", expected.probability, evidence.probability),
        {"normalised value", expected.normalised, evidence.normalised}}) {
    const auto value = std::bit_cast<float>(bits);
    if (!within(value, right, kRoundoff * std::abs(right) + kUnderflow))
      return fmt::format("last {} should be {:.8g} and is {:.8g}", what, right, value);
  }
  return std::nullopt;
}

KnownAnswer make_mixed_problem(u32 seed, u32 iterations) {
  std::vector<ExpectedMix> expected(kMixedThreads);
  for (u32 warp = 0; warp < kMixedThreads / 32; ++warp)
    expect_row(std::span(expected).subspan(32 * warp, 32), seed, iterations - 1, warp);
  KnownAnswer known{{seed}};
  known.find_violation = [expected = std::move(expected),
                          iterations](std::span<const u32> answer) -> std::optional<std::string> {
    std::array<MixedEvidence, kMixedThreads> threads{};
    std::memcpy(threads.data(), answer.data(), sizeof threads);
    u64 tokens = 0;
    for (u32 thread = 0; thread < kMixedThreads; ++thread) {
      if (const auto text = find_violation(expected[thread], threads[thread]))
        return fmt::format("thread {}'s {}", thread, *text);
      tokens += threads[thread].tokens;
    }
    const u64 sent = u64{iterations} * kMixedThreads / kernels::kLanesPerToken;
    if (tokens == sent) return std::nullopt;
    return fmt::format("the scatter should count {} tokens and counts {}", sent, tokens);
  };
  return known;
}

std::string load_mixed(StepContext& context) {
  const auto function = context.gpu.load(kernels::mixed_units);
  const BlockLoad load = {
      .phase = "swept",
      .unit = "the softmax, normalisation and scatter",
      .grid = full_wave(context.gpu, function, kMixedThreads),
      .words_per_thread = sizeof(MixedEvidence) / sizeof(u32),
      .most_iterations = 1 << 16,
      .make_problem = make_mixed_problem,
      .launch = [&](const BlockLaunch& launch) {
        function.launch_on(launch.stream, launch.grid,
                           {launch.input, reinterpret_cast<MixedEvidence*>(launch.answers),
                            launch.places, launch.iterations});
        return static_cast<double>(launch.grid.size() * kMixedValues * sizeof(float)) *
               launch.iterations;
      }};
  Pacer pacer(context, "GB/s", false);
  std::string detail = sustain(context, pacer, load);
  pacer.finish();
  return detail;
}

}  // namespace

Step mixed_stress() {
  return {.id = "compute.mixed",
          .summary =
              "A softmax, a normalisation and a scatter: the integer, special-function, "
              "conversion, shuffle and atomic units",
          .run = load_mixed,
          .weight = 2};
}

}  // namespace gpuproof::validate
