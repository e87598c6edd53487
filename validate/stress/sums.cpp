#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/arithmetic.h"
#include "kernels/pattern.h"
#include "kernels/running_sums.h"
#include "step/kernel_loop.h"
#include "step/metrics.h"
#include "validate/stress/loads.h"

namespace gpuproof::validate {
namespace {

using kernels::kProductsPerSum;
using kernels::kSums;
using kernels::kSumThreads;

template <class Real>
class OperandSource {
 public:
  using Limits = std::numeric_limits<Real>;
  static constexpr int kFractionBits = Limits::digits - 1;
  static constexpr int kLargestExponent = (kFractionBits - 6) / 2;
  // Powers of two that scale a factor: from subnormals with a few bits left to the largest numbers.
  static constexpr int kLeastScale = Limits::min_exponent - kLargestExponent - kFractionBits + 8;
  static constexpr int kMostScale = Limits::max_exponent - kLargestExponent;
  // And the last place of a sum.
  static constexpr int kLeastUnit = Limits::min_exponent - Limits::digits;
  static constexpr int kMostUnit = Limits::max_exponent - Limits::digits;

  explicit OperandSource(u32 seed) : seed_(seed) {}

  int between(int least, int most) {
    return least + static_cast<int>(next() % static_cast<u64>(most - least + 1));
  }

  /// In the middle of the range of whole numbers, give or take a sixteenth of it.
  Real start() {
    return static_cast<Real>((u64{3} << (kFractionBits - 1)) + (next() >> (68 - kFractionBits)));
  }

  /// Small enough that all the products of an iteration move a sum by under a quarter of that
  /// range. An odd significand keeps a product from falling halfway between two whole numbers,
  /// where the rounding would depend on the sum.
  Real factor(int scale) {
    const u64 random = next();
    const auto significand =
        static_cast<Real>(random >> (63 - kFractionBits) | u64{1} << kFractionBits | 1);
    const int exponent = scale + kLargestExponent - static_cast<int>(random & 3);
    return std::ldexp((random & 4) != 0 ? -significand : significand, exponent - kFractionBits - 1);
  }

 private:
  u64 next() {
    drawn_ += 2;
    return u64{pattern_word(seed_, drawn_)} << 32 | pattern_word(seed_, drawn_ + 1);
  }

  u32 seed_;
  u64 drawn_ = 0;
};

template <class Object>
void append_words(std::vector<u32>& words, const std::vector<Object>& objects) {
  const std::size_t bytes = objects.size() * sizeof(Object);
  words.resize(words.size() + bytes / sizeof(u32));
  std::memcpy(&words[words.size() - bytes / sizeof(u32)], objects.data(), bytes);
}

/// One sum of one thread, which each iteration raises by `unit`.
template <class Real>
struct RunningSum {
  Real start;
  Real right;
  Real unit = 1;

  Real after_products(Real sum, const kernels::LeftFactors<Real>& left) const {
    for (const Real factor : left.of) sum = std::fma(factor, right, sum);
    return sum;
  }
};

/// The same problem, scaled by powers of two so that the factors and the sums sweep the format.
template <class Real>
RunningSum<Real> draw_swept_sum(OperandSource<Real>& source, const kernels::LeftFactors<Real>& left,
                                int left_scale) {
  using Source = OperandSource<Real>;
  for (;;) {
    const int unit = source.between(std::max(Source::kLeastUnit, left_scale + Source::kLeastScale),
                                    std::min(Source::kMostUnit, left_scale + Source::kMostScale));
    Real start = source.start();
    // Subnormal sums have the same last place as the least normal ones.
    if (unit == Source::kLeastUnit) start -= static_cast<Real>(u64{1} << Source::kFractionBits);
    if (source.between(0, 1) == 0) start = -start;
    const RunningSum<Real> sum = {std::ldexp(start, unit), source.factor(unit - left_scale),
                                  std::ldexp(Real{1}, unit)};
    // A subnormal factor has lost its last bits, so a product can fall halfway after all.
    if (sum.after_products(sum.start + sum.unit, left) ==
        sum.after_products(sum.start, left) + sum.unit) {
      return sum;
    }
  }
}

/// The input ends with the left factors: in FP32 one set, and in FP64 one for each thread.
template <class Real, bool kIsSwept>
KnownAnswer make_problem(u32 seed, u32 iterations) {
  using Bits = std::conditional_t<sizeof(Real) == 8, u64, u32>;
  using Source = OperandSource<Real>;
  Source source(seed);
  std::vector<kernels::LeftFactors<Real>> lefts(sizeof(Real) == 8 ? kSumThreads : 1);
  std::vector<int> scales;
  for (auto& left : lefts) {
    scales.push_back(kIsSwept ? source.between(Source::kLeastScale, Source::kMostScale) : 0);
    for (Real& factor : left.of) factor = source.factor(scales.back());
  }
  std::vector<kernels::SumOperands<Real>> threads(kSumThreads);
  KnownAnswer known;
  for (u32 thread = 0; thread < kSumThreads; ++thread) {
    auto& operands = threads[thread];
    const auto& left = lefts[thread % lefts.size()];
    u32 folded = 0;
    for (u32 i = 0; i < kSums; ++i) {
      const RunningSum<Real> sum = kIsSwept
                                       ? draw_swept_sum(source, left, scales[thread % lefts.size()])
                                       : RunningSum<Real>{source.start(), source.factor(0)};
      operands.start[i] = sum.start;
      operands.right[i] = sum.right;
      operands.last_term[i] = sum.start + sum.unit - sum.after_products(sum.start, left);
      const Real end = sum.start + static_cast<Real>(iterations) * sum.unit;
      folded = kernels::fold(folded, std::bit_cast<Bits>(end));
    }
    known.answer.push_back(folded);
  }
  append_words(known.input, threads);
  append_words(known.input, lefts);
  return known;
}

template <class Real>
BlockLoad sum_load(Gpu& gpu, bool is_swept) {
  const auto function =
      gpu.load(sizeof(Real) == 8 ? kernels::running_sums_fp64 : kernels::running_sums_fp32);
  return {.phase = is_swept ? "swept" : "exact",
          .unit = fmt::format("the FP{} unit{}", 8 * sizeof(Real),
                              is_swept ? " (on swept operands)" : ""),
          .grid = full_wave(gpu, function, kSumThreads),
          .most_iterations = 1 << 19,  // another sixteenth of FP32's range
          .make_problem = is_swept ? make_problem<Real, true> : make_problem<Real, false>,
          .launch = [=](const BlockLaunch& launch) {
            kernels::SumArguments arguments = {
                launch.input, launch.answers, launch.places, launch.iterations, {}};
            if constexpr (std::is_same_v<Real, float>) {
              std::memcpy(arguments.left.of, launch.host_input.last(kProductsPerSum).data(),
                          sizeof arguments.left);
            }
            function.launch_on(launch.stream, launch.grid, arguments);
            return static_cast<double>(launch.grid.size()) * launch.iterations * kSums *
                   (2 * kProductsPerSum + 1);
          }};
}

template <class Real>
std::string load_sums(StepContext& context, const char* name, Operation operation,
                      const char* method = kMedianMethod) {
  constexpr double kShareMeasured = 0.6;
  const BlockLoad exact = sum_load<Real>(context.gpu, false);
  const BlockLoad swept = sum_load<Real>(context.gpu, true);
  if (const auto input = replayed_input(context))
    return replay_one_of(context, *input, {exact, swept});
  Pacer pacer(context, "TFLOP/s", true);
  const std::string detail = sustain(context, pacer, exact, kShareMeasured);
  const SmCoverage coverage = *context.outcome.check.sms;
  pacer.stop_measuring();
  sustain(context, pacer, swept);
  context.outcome.check.sms = coverage;
  Metric metric = pacer.finish(name, operation);
  metric.method = method;
  report_metrics(context, {metric});
  return detail + ", on swept operands too";
}

}  // namespace

BlockLoad fp32_load(Gpu& gpu) {
  return sum_load<float>(gpu, false);
}

Step fp32_stress() {
  return {.id = kFp32Load,
          .summary = "Steady FP32 multiply-adds on every SM",
          .run =
              [](StepContext& context) {
                return load_sums<float>(context, "fp32", Operation::fp32, "uniform-factor");
              },
          .metrics = {"sustained.fp32"},
          .judged_by_speed = true,
          .weight = 3};
}

Step fp64_stress() {
  return {
      .id = "compute.fp64",
      .summary = "The same in FP64",
      .run =
          [](StepContext& context) { return load_sums<double>(context, "fp64", Operation::fp64); },
      .metrics = {"sustained.fp64"},
      .weight = 4};
}

}  // namespace gpuproof::validate
