// How much each kind of metric may move before it matters. docs/comparing.md has the table.
#pragma once

#include <optional>
#include <string_view>

#include "record/record.h"

namespace gpuproof::analysis {

/// All are ratios: 0.02 is 2%.
struct MetricClass {
  double min_effect_size = 0;
  double drift = 0;  ///< the deviation between two runs that their rounds do not show
  double gross = 0;  ///< a loss of speed beyond any plausible noise
  std::optional<double>
      least_outlier{};  ///< none if the result tells more of the host than the GPU
  bool core = false;    ///< memory or arithmetic, and steady enough to show a GPU unchanged
  bool host_timed = false;
  double host_swing = 1;  ///< the factor by which other work on a host can slow a whole run
  /// The drift on a busy host, if that is more. Rounds show such a host by spreading as widely.
  std::optional<double> busy_drift{};
};

/// Null for a result that describes a run rather than a speed.
const MetricClass* class_of(const Metric& metric);

/// Whether it comes from an advisory benchmark, whose slowness fails nothing.
inline bool is_advisory_result(const Device& device, std::string_view metric_id) {
  const Check* check = find_by_id(device.checks, metric_id);
  return check != nullptr && check->advisory == true;
}

constexpr const char* kMethodChanged = "the method changed";

/// The loss that is gross from a result of one method to a result of another: the class's own, on
/// top of the most that a healthy GPU loses by that change.
double gross_across_methods(const MetricClass& limits, std::string_view id, std::string_view from,
                            std::string_view to);

/// The user's minimum effect sizes. The last pattern that matches an id holds.
struct Threshold {
  std::string pattern{};
  double min_effect_size = 0;
};
using Thresholds = std::vector<Threshold>;

/// From items such as "5", "5%" and "dram.*=3". Throws UsageError.
Thresholds parse_thresholds(const Strings& items);
MetricClass with_thresholds(MetricClass limits, const std::string& id,
                            const Thresholds& thresholds);

}  // namespace gpuproof::analysis
