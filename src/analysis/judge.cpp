#include "analysis/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

constexpr std::size_t kFewestRounds = 3;

using Values = std::vector<double>;

bool all_positive(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value > 0; });
}

bool is_usable(const MetricPair& pair) {
  return !pair.before.empty() && !pair.after.empty() && !pair.obstacle &&
         all_positive(pair.before) && all_positive(pair.after);
}

/// Logarithms of speed: more is better, whichever way the result runs.
Values speeds(Values values, Better better) {
  for (double& value : values)
    value = better == Better::higher ? std::log(value) : -std::log(value);
  return values;
}

/// The change of the result itself, for a difference in the logarithm of speed.
double change_for(double difference, Better better) {
  constexpr double kLargest = 600;  // keeps the result finite
  return std::expm1(std::min(better == Better::higher ? difference : -difference, kLargest));
}

bool matters(double difference, const MetricChange& change) {
  return std::abs(change_for(difference, change.better)) >= change.threshold;
}

MetricChange begin_change(const MetricPair& pair) {
  MetricChange change{.id = pair.metric->id,
                      .unit = pair.metric->unit,
                      .better = pair.metric->better,
                      .threshold = pair.limits.min_effect_size};
  if (!pair.before.empty()) change.before = median(pair.before);
  if (!pair.after.empty()) change.after = median(pair.after);
  if (!change.after) change.status = Trend::missing;
  if (!change.before) change.status = Trend::added;
  if (change.before > 0.0 && change.after >= 0.0) {
    change.change = change_for(std::log(*change.after) - std::log(*change.before), Better::higher);
  }
  return change;
}

double geometric_mean(const Values& values) {
  const Values logarithms = speeds(values, Better::higher);
  return std::exp(std::reduce(logarithms.begin(), logarithms.end()) /
                  static_cast<double>(values.size()));
}

/// A change must be beyond doubt and matter. "Same" is the two one-sided tests of equivalence.
void decide(MetricChange& change, const Estimate& estimate, double significance_level) {
  const double margin = estimate.margin();
  const double slowest = estimate.difference - margin;
  const double fastest = estimate.difference + margin;
  change.change = change_for(estimate.difference, change.better);
  change.after = *change.before * (1 + *change.change);
  change.low = change_for(change.better == Better::higher ? slowest : fastest, change.better);
  change.high = change_for(change.better == Better::higher ? fastest : slowest, change.better);
  if (matters(estimate.difference, change) && estimate.p_value() < significance_level) {
    change.status = estimate.difference < 0 ? Trend::regressed : Trend::improved;
  } else if (!matters(slowest, change) && !matters(fastest, change)) {
    change.status = Trend::same;
  } else {
    change.reason = "too much noise";
  }
}

void withhold(MetricChange& change, const std::string& reason) {
  change.status = Trend::inconclusive;
  change.reason = reason;
}

void withhold_for_rounds(MetricChange& change) {
  withhold(change, "too few rounds");
  change.lacks_rounds = true;
}

void allow_for_host(MetricChange& change, double difference, const MetricClass& limits) {
  const bool has_moved = change.status == Trend::regressed || change.status == Trend::improved;
  if (has_moved && std::abs(difference) < std::log(limits.host_swing)) {
    withhold(change, "a busy host can do as much");
  }
}

/// By the medians, which then replace the means in what is shown.
void decide_if_gross(MetricChange& change, const MetricPair& pair, double gross) {
  constexpr double kDeviations = 6;
  const Values before = speeds(pair.before, change.better);
  const Values after = speeds(pair.after, change.better);
  const double difference = median(after) - median(before);
  const double noise = std::sqrt(std::max(sample_variance(before), sample_variance(after)));
  if (std::abs(difference) > std::max(-std::log1p(-gross), kDeviations * noise) &&
      matters(difference, change)) {
    change = begin_change(pair);
    change.status = difference < 0 ? Trend::regressed : Trend::improved;
    change.reason = "far beyond any noise";
  }
}

double drift_of(const MetricPair& pair) {
  // A brief measurement also differs by how far the clocks had risen, on all GPUs alike.
  constexpr double kDriftOfBriefRuns = 3;
  const MetricClass& limits = pair.limits;
  if (!pair.has_enough_rounds())
    return std::max(kDriftOfBriefRuns * limits.drift, limits.busy_drift.value_or(0));
  if (!limits.busy_drift) return limits.drift;
  const double variance = std::max(sample_variance(speeds(pair.before, Better::higher)),
                                   sample_variance(speeds(pair.after, Better::higher)));
  // Twice, since so few rounds may show only half of their deviation.
  return std::max(limits.drift, 2 * std::sqrt(variance));
}

bool is_slower_throughout(const MetricPair& pair) {
  if (!pair.stack_changed || !pair.has_enough_rounds()) return false;
  const Better better = pair.metric->better;
  const Values before = speeds(pair.before, better);
  const Values after = speeds(pair.after, better);
  return std::ranges::max(after) < std::ranges::min(before) &&
         std::abs(change_for(median(after) - median(before), better)) >=
             pair.limits.min_effect_size;
}

void suspect_if(bool is_slower, MetricChange& change) {
  if (!is_slower || change.status != Trend::inconclusive) return;
  change.suspect = true;
  change.reason = "slower in every round";
}

MetricChange spare_if(bool is_advisory, MetricChange change) {
  if (is_advisory && change.status == Trend::regressed) withhold(change, "slower, but advisory");
  return change;
}

MetricChange judge_speed_of_gpu(const MetricPair& pair, double significance_level) {
  MetricChange change = begin_change(pair);
  if (!change.before || !change.after) return change;
  if (!is_usable(pair)) {
    change.reason = pair.obstacle.value_or("a result is not above zero");
    const bool has_stopped =
        change.better == Better::higher && change.before > 0.0 && change.after <= 0.0;
    if (has_stopped && !pair.obstacle) change.status = Trend::regressed;
    return change;
  }
  const Values before = speeds(pair.before, change.better);
  const Values after = speeds(pair.after, change.better);
  if (pair.gross_across_methods) {
    decide_if_gross(change, pair, *pair.gross_across_methods);
    if (change.status != Trend::regressed) withhold(change, kMethodChanged);
    return change;
  }
  if (pair.has_enough_rounds()) {
    change.before = geometric_mean(pair.before);
    decide(change, difference_of_means(before, after).widened(drift_of(pair)), significance_level);
  } else {
    withhold_for_rounds(change);
  }
  if (change.status == Trend::inconclusive) decide_if_gross(change, pair, pair.limits.gross);

  // Other work on the host only ever slows a round, so one that kept its speed clears the stack.
  const double best = *std::max_element(after.begin(), after.end()) - median(before);
  if (pair.limits.host_timed && change.status == Trend::regressed &&
      (best > 0 || !matters(best, change))) {
    withhold(change, "too much noise");
  }
  allow_for_host(change, median(after) - median(before), pair.limits);
  suspect_if(is_slower_throughout(pair), change);
  return change;
}

}  // namespace

bool MetricPair::has_enough_rounds() const {
  return std::min(before.size(), after.size()) >= kFewestRounds;
}

MetricChange judge_gpu(const MetricPair& pair, double significance_level) {
  return spare_if(pair.is_advisory, judge_speed_of_gpu(pair, significance_level));
}

void Shift::add(const MetricPair& pair, std::size_t machine) {
  const Better better = pair.metric->better;
  if (metric_.id.empty()) {
    metric_ = {pair.metric->id, pair.metric->unit, better};
    first_ = pair;
    first_.metric = nullptr;
    across_methods_.limits = pair.limits;
  }
  if (!is_usable(pair)) return;
  if (pair.gross_across_methods) {
    across_methods_.before.push_back(median(pair.before));
    across_methods_.after.push_back(median(pair.after));
    across_methods_.gross_across_methods =
        std::max(across_methods_.gross_across_methods, pair.gross_across_methods);
    return;
  }
  const Estimate own = difference_of_means(speeds(pair.before, better), speeds(pair.after, better));
  if (machines_ == 0 || machine != last_machine_) ++machines_;
  last_machine_ = machine;
  differences_.push_back(own.difference);
  drifts_.push_back(drift_of(pair));
  within_.variance += own.variance;
  within_.degrees_of_freedom += own.degrees_of_freedom;
  enough_rounds_ = enough_rounds_ && pair.has_enough_rounds();
  if (is_slower_throughout(pair)) ++suspects_;
  before_.push_back(geometric_mean(pair.before));
  after_.push_back(geometric_mean(pair.after));
}

MetricChange Shift::judge(double significance_level) const {
  return spare_if(first_.is_advisory, judge_speed(significance_level));
}

MetricChange Shift::judge_speed(double significance_level) const {
  constexpr std::size_t kHostsThatEvenOut = 5;
  if (differences_.empty()) {
    MetricPair pair = across_methods_.before.empty() ? first_ : across_methods_;
    pair.metric = &metric_;
    return judge_gpu(pair, significance_level);
  }
  MetricChange change = begin_change({&metric_, first_.limits, before_, after_});
  if (!enough_rounds_ && differences_.size() < kFewestRounds) {
    withhold_for_rounds(change);
    return change;
  }

  // A few GPUs can agree by luck, better than their own rounds do.
  Estimate shift = trimmed_mean(differences_);
  const double within = within_.variance / std::pow(differences_.size(), 2);
  if (within >= shift.variance) shift = {shift.difference, within, within_.degrees_of_freedom};
  decide(change, shift.widened(median(drifts_)), significance_level);
  if (machines_ < kHostsThatEvenOut) allow_for_host(change, shift.difference, first_.limits);
  if (!enough_rounds_ && change.status != Trend::regressed) withhold_for_rounds(change);
  suspect_if(2 * suspects_ > differences_.size(), change);
  return change;
}

bool is_worse(const MetricChange& a, const MetricChange& b) {
  const auto rank = [](const MetricChange& it) {
    const double growth = std::log1p(it.change.value_or(0));
    return std::pair(it.status, it.better == Better::higher ? growth : -growth);
  };
  return rank(a) < rank(b);
}

void sort_worst_first(std::vector<MetricChange>& changes) {
  std::ranges::stable_sort(changes, is_worse);
}

}  // namespace gpuproof::analysis
