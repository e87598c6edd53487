#include "run/rounds.h"

#include <algorithm>

#include "record/metric.h"
#include "util/collections.h"

namespace gpuproof::run {
namespace {

/// Rounds that others shared are of another method, so only the commoner kind is kept.
void keep_one_kind(std::vector<Metric>& rounds) {
  const bool most_are_shared =
      2 * std::ranges::count(rounds, true, &Metric::shared) > std::ssize(rounds);
  std::erase_if(rounds, [&](const Metric& it) { return it.shared.has_value() != most_are_shared; });
}

Metric combine(std::vector<Metric> rounds) {
  keep_one_kind(rounds);
  std::vector<double> values;
  std::vector<int> throttled;
  Strings workloads;
  for (const Metric& round : rounds) {
    if (round.throttled_rounds) throttled.push_back(static_cast<int>(values.size()));
    values.push_back(round.value);
    add_once(workloads, round.workload.value_or(""));
  }
  std::sort(rounds.begin(), rounds.end(), [](auto& a, auto& b) { return a.value < b.value; });
  Metric metric = rounds[(rounds.size() - 1) / 2];
  metric.rounds = values;
  metric.value = median(values);
  set_peak(metric, metric.peak);
  // The share at the measured clock stays the middle round's, whose clock and result belong
  // together.
  metric.throttled_rounds = throttled.empty() ? std::nullopt : std::optional(throttled);
  if (workloads.size() > 1) metric.note = "free memory changed, so the rounds differ in size";
  return metric;
}

Curve combine(const std::vector<Curve>& rounds) {
  std::map<std::uint64_t, std::vector<double>> values;
  for (const Curve& round : rounds) {
    for (const CurvePoint& point : round.points) values[point.bytes].push_back(point.value);
  }
  Curve curve{rounds.front().id, rounds.front().unit};
  for (const auto& [bytes, measurements] : values)
    curve.points.push_back({bytes, median(measurements)});
  return curve;
}

template <class Item>
std::vector<Item> combine_each(const std::vector<Outcome>& outcomes,
                               std::vector<Item> Outcome::* items) {
  std::vector<Item> combined;
  for (const Item& first : outcomes.front().*items) {
    std::vector<Item> rounds;
    for (const Outcome& outcome : outcomes) {
      if (const Item* item = find_by_id(outcome.*items, first.id)) rounds.push_back(*item);
    }
    combined.push_back(combine(rounds));
  }
  return combined;
}

}  // namespace

void Rounds::add(const Outcome& outcome) {
  seconds_ += outcome.check.seconds;
  if (outcome.check.status == Status::pass) {
    passed_.push_back(outcome);
  } else {
    problem_ = outcome.check;
  }
}

Outcome Rounds::combined() const {
  Outcome outcome{problem_ ? *problem_ : passed_.back().check};
  outcome.check.seconds = seconds_;
  if (problem_ && !passed_.empty())
    outcome.check.detail += fmt::format(", in round {}", passed_.size() + 1);
  if (passed_.empty() || (problem_ && problem_->status != Status::skip)) return outcome;
  outcome.metrics = combine_each(passed_, &Outcome::metrics);
  outcome.curves = combine_each(passed_, &Outcome::curves);
  // A user's command may give hundreds.
  if (!problem_ && !outcome.metrics.empty() && !outcome.metrics.front().also)
    outcome.check.detail = describe_metrics(outcome.metrics);
  return outcome;
}

}  // namespace gpuproof::run
