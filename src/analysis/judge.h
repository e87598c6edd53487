// From the rounds of one metric, before and after, to its trend.
#pragma once

#include "analysis/comparison.h"
#include "analysis/estimate.h"
#include "analysis/repeats.h"

namespace gpuproof::analysis {

/// One metric of one GPU, with the rounds of all the repeats on each side.
struct MetricPair {
  const Metric* metric = nullptr;  ///< for its id, unit and direction
  MetricClass limits{};
  std::vector<double> before{};
  std::vector<double> after{};
  std::optional<std::string> obstacle{};  ///< why the two cannot be compared
  bool stack_changed = false;
  /// If the methods differ: the only loss that counts.
  std::optional<double> gross_across_methods{};
  bool is_advisory = false;  ///< so a loss is shown, and is no regression

  bool has_enough_rounds() const;
};

/// `significance_level` is that of a false regression which this one test may add.
MetricChange judge_gpu(const MetricPair& pair, double significance_level);

/// The same across GPUs, which keeps four numbers of each.
class Shift {
 public:
  /// The pairs of one machine come together.
  void add(const MetricPair& pair, std::size_t machine);
  /// There must be one pair at least.
  MetricChange judge(double significance_level) const;

 private:
  MetricChange judge_speed(double significance_level) const;

  Metric metric_;
  MetricPair first_;
  /// Where no GPU has two results of one method, each GPU's medians stand in for rounds.
  MetricPair across_methods_;
  // Of the pairs of one method.
  std::vector<double> before_, after_, differences_, drifts_;
  Estimate within_;
  std::size_t machines_ = 0;
  std::size_t last_machine_ = 0;
  std::size_t suspects_ = 0;
  bool enough_rounds_ = true;
};

/// By status, and then by how much speed was lost.
void sort_worst_first(std::vector<MetricChange>& changes);
bool is_worse(const MetricChange& a, const MetricChange& b);

// What one GPU did before and after.

struct GpuPair {
  Repeats before{};  ///< empty for a new GPU
  Repeats after{};

  /// The checks that changed their status or still fail, with no GPU filled in. Adds the ids that
  /// the user left out, or that the new side's build lacks, to `left_out`.
  std::vector<CheckChange> check_changes(Strings& left_out) const;
  std::vector<MetricPair> metric_pairs(const Thresholds& thresholds, Strings& left_out) const;
};

}  // namespace gpuproof::analysis
