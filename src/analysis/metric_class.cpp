#include "analysis/metric_class.h"

#include <algorithm>
#include <charconv>

#include "catalog/metrics.h"
#include "record/queries.h"
#include "util/usage_error.h"

namespace gpuproof::analysis {
namespace {

// Each drift is that of real runs, rounded up; tests/analysis/real_noise.h derives them.
constexpr MetricClass kSteady{
    .min_effect_size = 0.02, .drift = 0.002, .gross = 0.2, .least_outlier = 0.05, .core = true};
// Such work nears the power limit, so its speed follows the temperature and the chip.
constexpr MetricClass kLoaded{
    .min_effect_size = 0.03, .drift = 0.005, .gross = 0.25, .least_outlier = 0.075, .core = true};
constexpr MetricClass kNoisy{
    .min_effect_size = 0.15, .drift = 0.015, .gross = 0.35, .least_outlier = 0.2};
constexpr MetricClass kLink{.min_effect_size = 0.05,
                            .drift = 0.005,
                            .gross = 0.35,
                            .least_outlier = 0.15,
                            .busy_drift = 0.045};
constexpr MetricClass kPageable{
    .min_effect_size = 0.15, .drift = 0.07, .gross = 0.6, .host_timed = true};
constexpr MetricClass kDriver{
    .min_effect_size = 0.25, .drift = 0.03, .gross = 0.75, .host_timed = true, .host_swing = 2.5};
// Of a user's own benchmark nothing is known, so it gets twice the drift of our work near the power
// limit. Its rounds show any further noise.
constexpr MetricClass kUsers{
    .min_effect_size = 0.05, .drift = 0.01, .gross = 0.35, .least_outlier = 0.15, .core = true};
// Partners, routes and others' traffic differ from run to run. These are not from real runs. It
// makes no outlier, since `network` has retested what looked slow, and knows which end is to blame.
constexpr MetricClass kFabric{.min_effect_size = 0.15, .drift = 0.02, .gross = 0.35};
constexpr MetricClass kUnknownRate{
    .min_effect_size = kNoisy.min_effect_size, .drift = kNoisy.drift, .gross = kNoisy.gross};

/// What a method reads on a healthy GPU, as a multiple of what kMedianMethod reads.
struct MethodRange {
  double least;
  double most;
};

MethodRange range_of(std::string_view id, std::string_view method) {
  if (method == kMedianMethod) return {1, 1};
  // These are from an H100 and an H200: docs/comparing.md has the results.
  if (method == "bursts") return {1, 1.2};
  if (method == "bursts-graph") return {1, 1.5};
  if (method == "fastest") return {1, 1.25};
  const double most = metric_info(id).noise == NoiseClass::steady ? 1.05 : 1.45;
  return {1 / most, most};
}

}  // namespace

const MetricClass* class_of(const Metric& metric) {
  if (metric.better == Better::neither) return nullptr;
  if (metric.also) return &kUsers;
  const MetricInfo& info = metric_info(metric.id);
  if (info.family == MetricFamily::unknown)
    return metric.better == Better::higher ? &kUnknownRate : &kDriver;
  switch (info.noise) {
    case NoiseClass::steady:
      return &kSteady;
    case NoiseClass::loaded:
      return &kLoaded;
    case NoiseClass::noisy:
      return &kNoisy;
    case NoiseClass::link:
      return &kLink;
    case NoiseClass::pageable:
      return &kPageable;
    case NoiseClass::driver:
      return &kDriver;
    case NoiseClass::fabric:
      return &kFabric;
    case NoiseClass::not_compared:
      break;
  }
  return nullptr;
}

double gross_across_methods(const MetricClass& limits, std::string_view id, std::string_view from,
                            std::string_view to) {
  return 1 - (1 - limits.gross) * range_of(id, to).least / range_of(id, from).most;
}

Thresholds parse_thresholds(const Strings& items) {
  Thresholds thresholds;
  for (const std::string& item : items) {
    const std::size_t equals = item.find('=');
    std::string number = item.substr(equals + 1);
    if (number.ends_with('%')) number.pop_back();
    double percent = 0;
    const char* end = number.data() + number.size();
    if (std::from_chars(number.data(), end, percent).ptr != end ||
        !(percent > 0 && percent < 100) || equals == 0) {
      throw UsageError(fmt::format(
          "--threshold takes a percentage between 0 and 100, such as 5 or 'dram.*=3', not '{}'.",
          item));
    }
    thresholds.push_back(
        {equals == std::string::npos ? "*" : item.substr(0, equals), percent / 100});
  }
  return thresholds;
}

MetricClass with_thresholds(MetricClass limits, const std::string& id,
                            const Thresholds& thresholds) {
  for (const Threshold& threshold : thresholds) {
    if (glob_matches(threshold.pattern, id) || glob_matches(threshold.pattern + ".*", id)) {
      limits.min_effect_size = threshold.min_effect_size;
    }
  }
  return limits;
}

}  // namespace gpuproof::analysis
