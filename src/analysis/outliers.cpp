#include "analysis/fleet.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "catalog/metrics.h"
#include "record/metric.h"
#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

struct Sample {
  const GpuDigest* gpu;
  const Measurement* measurement;
};
using Samples = std::vector<Sample>;

constexpr std::size_t kFewestPeers = 3;

template <class Read>
std::vector<double> sorted_values(const Samples& samples, const Read& read) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples) values.push_back(read(sample));
  std::sort(values.begin(), values.end());
  return values;
}

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

/// The logarithm of speed, whichever way the result runs.
double speed_of(const Sample& sample) {
  constexpr double kNearZero = 1e-30;
  const double logarithm = std::log(std::max(sample.measurement->value, kNearZero));
  return sample.measurement->series->better == Better::higher ? logarithm : -logarithm;
}

/// Each reason that the readings give, against those of a GPU of ordinary speed.
std::string likely_reason(const Sample& slow, const Sample& peer) {
  constexpr double kLower = 0.97;
  constexpr int kHotter = 10;
  const Measurement& own = *slow.measurement;
  const Measurement& usual = *peer.measurement;
  const auto is_lower = [](double ours, double theirs) {
    return ours > 0 && ours < kLower * theirs;
  };
  Strings reasons;
  if (own.hindrance != nullptr) reasons.push_back(*own.hindrance);
  const auto add_if_lower = [&](const char* name, double ours, double theirs, const char* unit) {
    if (!is_lower(ours, theirs)) return;
    reasons.push_back(
        fmt::format("{} {} {} against {}", name, format_value(ours), unit, format_value(theirs)));
  };
  if (own.series->is_users || metric_info(own.series->id).limited_by != LimitedBy::host) {
    if (!own.blames_power_limit)
      add_if_lower("power limit", slow.gpu->power_limit_w, peer.gpu->power_limit_w, "W");
    add_if_lower("SM clock", own.sm_clock_mhz, usual.sm_clock_mhz, "MHz");
    add_if_lower("memory clock", own.memory_clock_mhz, usual.memory_clock_mhz, "MHz");
    if (usual.temperature_c > 0 && own.temperature_c >= usual.temperature_c + kHotter) {
      reasons.push_back(fmt::format("{} C against {}", own.temperature_c, usual.temperature_c));
    }
  } else if (is_lower(own.pcie_generation, usual.pcie_generation) ||
             is_lower(own.pcie_width, usual.pcie_width)) {
    reasons.push_back(fmt::format("link {} against {}",
                                  describe_link({own.pcie_generation, own.pcie_width}),
                                  describe_link({usual.pcie_generation, usual.pcie_width})));
  }
  return join(reasons, "; ");
}

void judge_as_whole(const Samples& peers, Spread& spread) {
  Samples rated = peers;
  std::erase_if(rated, [](const Sample& it) { return !it.measurement->has_own_peak; });
  if (rated.empty()) {
    // What has no peak may still have a reference, in its model's records.
    std::ranges::copy_if(peers, std::back_inserter(rated),
                         [](const Sample& it) { return it.measurement->share_of_peak == 0; });
  } else {
    spread.share_of_peak =
        median(sorted_values(rated, [](auto& it) { return it.measurement->share_of_peak; }));
  }
  std::erase_if(rated, [](const Sample& it) { return it.gpu->busy; });
  if (!peers.front().measurement->series->limits->core) return;
  std::size_t low = 0;
  std::size_t capped = 0;
  for (const auto& [gpu, measurement] : rated) {
    if (!measurement->is_low) continue;
    ++low;
    if (measurement->blames_power_limit) ++capped;
    if (measurement->hindrance != nullptr) spread.reason = *measurement->hindrance;
  }
  spread.slow = 2 * low > rated.size();
  spread.capped = spread.slow && capped == low;
  if (!spread.slow) spread.reason.reset();
}

Spread spread_of(const Samples& peers) {
  const Series& series = *peers.front().measurement->series;
  const auto values = sorted_values(peers, [](const Sample& it) { return it.measurement->value; });
  Spread spread{series.id,
                series.command,
                series.unit,
                series.better,
                values.size(),
                median(values),
                quantile(values, 0.05),
                quantile(values, 0.95),
                values.front(),
                values.back()};
  spread.method = series.method;
  judge_as_whole(peers, spread);
  return spread;
}

/// The speed below which a GPU stands out.
double cutoff_for(const Samples& peers, double deviations) {
  constexpr double kDeviationPerMad = 1.4826;
  const MetricClass& limits = *peers.front().measurement->series->limits;
  const auto speeds = sorted_values(peers, speed_of);
  // This holds where the median cannot: with two GPUs, or with half of them slow.
  const double gross = quantile(speeds, 0.75) + std::log1p(-limits.gross);
  if (speeds.size() < kFewestPeers) return gross;
  const double centre = median(speeds);
  const double mad =
      median(sorted_values(peers, [&](auto& it) { return std::abs(speed_of(it) - centre); }));
  const double robust =
      centre + std::min(std::log1p(-*limits.least_outlier), -deviations * kDeviationPerMad * mad);
  // Hosts of two PCIe generations may share a model, so only the GPU's own speed is held to this.
  return limits.core ? std::max(robust, gross) : robust;
}

class Outliers {
 public:
  void add(const Sample& slow, const Sample& peer, const std::string& reason) {
    const auto [at, is_new] = positions_.emplace(slow.gpu->name.uuid, list_.size());
    if (is_new) list_.push_back({slow.gpu->name, slow.gpu->model});
    Outlier& outlier = list_[at->second];
    const Series& series = *slow.measurement->series;
    const SlowMetric measurement{series.id,
                                 series.command,
                                 series.unit,
                                 slow.measurement->value,
                                 peer.measurement->value,
                                 -std::expm1(speed_of(slow) - speed_of(peer))};
    const auto place =
        std::ranges::find_if(outlier.metrics, [&](auto& it) { return it.loss < measurement.loss; });
    const bool is_worst = place == outlier.metrics.begin();
    if (!reason.empty() && (is_worst || outlier.reason.empty())) outlier.reason = reason;
    outlier.metrics.insert(place, measurement);
  }

  std::vector<Outlier> worst_first() && {
    for (Outlier& outlier : list_) {
      if (outlier.reason.empty()) outlier.reason = "its readings show no cause";
    }
    std::ranges::stable_sort(list_, [](const Outlier& a, const Outlier& b) {
      return a.metrics.front().loss > b.metrics.front().loss;
    });
    return std::move(list_);
  }

 private:
  std::unordered_map<std::string, std::size_t> positions_;
  std::vector<Outlier> list_;
};

Samples idle_ones(Samples samples) {
  std::erase_if(samples, [](const Sample& it) { return it.gpu->busy; });
  return samples;
}

Sample middle_of(Samples samples) {
  const auto middle = samples.begin() + static_cast<std::ptrdiff_t>(samples.size() / 2);
  std::nth_element(samples.begin(), middle, samples.end(), [](const Sample& a, const Sample& b) {
    return a.measurement->value < b.measurement->value;
  });
  return *middle;
}

/// Returns the peers that do not stand out.
Samples find_among(const Samples& samples, Samples peers, double deviations, Outliers& outliers,
                   Outliers& excused) {
  const MetricClass& limits = *peers.front().measurement->series->limits;
  const double cutoff = cutoff_for(peers, deviations);
  std::erase_if(peers, [&](const Sample& it) { return speed_of(it) < cutoff; });
  const Sample middle = middle_of(peers);
  for (const Sample& sample : samples) {
    if (speed_of(sample) >= cutoff) continue;
    const bool is_gross = speed_of(sample) < speed_of(middle) + std::log1p(-limits.gross);
    if (sample.gpu->busy) {
      excused.add(sample, middle, "others were using the GPU");
    } else if (sample.measurement->workload != middle.measurement->workload && !is_gross) {
      excused.add(sample, middle, "measured at another size");
    } else {
      outliers.add(sample, middle, likely_reason(sample, middle));
    }
  }
  return peers;
}

/// The GPUs that measured the same metric in another way.
struct OtherMethod {
  Sample middle;
  double cutoff;  ///< the speed of a gross loss against it
};

std::optional<OtherMethod> strictest_other_method(const Series& own,
                                                  const std::vector<Samples>& metrics) {
  std::optional<OtherMethod> strictest;
  for (const Samples& samples : metrics) {
    const Series& other = *samples.front().measurement->series;
    if (&other == &own || other.id != own.id || other.command != own.command ||
        other.unit != own.unit) {
      continue;
    }
    const Samples peers = idle_ones(samples);
    if (peers.empty()) continue;
    const Sample middle = middle_of(peers);
    const double cutoff = speed_of(middle) + std::log1p(-gross_across_methods(
                                                 *own.limits, own.id, other.method, own.method));
    if (!strictest || cutoff > strictest->cutoff) strictest = OtherMethod{middle, cutoff};
  }
  return strictest;
}

/// A lesser loss is listed only where the GPU has too few peers of its own method to clear it.
void find_across_methods(const Samples& peers, const OtherMethod& other, Outliers& outliers,
                         Outliers& excused) {
  const MetricClass& limits = *other.middle.measurement->series->limits;
  const bool are_few = peers.size() < kFewestPeers;
  const double usual = speed_of(other.middle) + std::log1p(-*limits.least_outlier);
  for (const Sample& sample : peers) {
    if (speed_of(sample) < other.cutoff && (limits.core || are_few)) {
      outliers.add(sample, other.middle, likely_reason(sample, other.middle));
    } else if (speed_of(sample) < usual && are_few) {
      excused.add(sample, other.middle, kMethodChanged);
    }
  }
}

std::vector<Samples> by_metric(const std::vector<const GpuDigest*>& gpus) {
  std::unordered_map<const Series*, Samples> found;
  for (const GpuDigest* gpu : gpus) {
    for (const Measurement& measurement : gpu->measurements)
      found[measurement.series].push_back({gpu, &measurement});
  }
  std::vector<Samples> metrics;
  metrics.reserve(found.size());
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): sorted below
  for (auto& [series, samples] : found) metrics.push_back(std::move(samples));
  std::sort(metrics.begin(), metrics.end(), [](const Samples& a, const Samples& b) {
    const auto place = [](const Samples& it) {
      const auto& [gpu, measurement] = it.front();
      return std::tuple(measurement->series->command, measurement - gpu->measurements.data(),
                        measurement->series->id, measurement->series->method);
    };
    return place(a) < place(b);
  });
  return metrics;
}

}  // namespace

void find_slow_gpus(const std::vector<const GpuDigest*>& gpus, Fleet& fleet) {
  constexpr double kFalseOutlierChance = 0.002;
  std::map<std::string_view, std::vector<const GpuDigest*>> models;
  double measurements = 1;
  for (const GpuDigest* gpu : gpus) {
    models[gpu->model].push_back(gpu);
    measurements += static_cast<double>(gpu->measurements.size());
  }
  // The normal tail beyond z is under exp(-z^2 / 2), and every result has a chance to fall there.
  const double deviations = std::sqrt(2 * std::log(measurements / kFalseOutlierChance));

  Outliers outliers;
  Outliers excused;
  for (const auto& [model, members] : models) {
    std::set<std::string> uuids;
    for (const GpuDigest* gpu : members) uuids.insert(gpu->name.uuid);
    ModelGroup group{std::string(model), {uuids.begin(), uuids.end()}};
    const std::vector<Samples> metrics = by_metric(members);
    for (const Samples& samples : metrics) {
      const Samples peers = idle_ones(samples);
      group.metrics.push_back(spread_of(peers.empty() ? samples : peers));
      if (peers.empty() || !peers.front().measurement->series->limits->least_outlier) continue;
      const Samples rest = find_among(samples, peers, deviations, outliers, excused);
      if (const auto other = strictest_other_method(*peers.front().measurement->series, metrics))
        find_across_methods(rest, *other, outliers, excused);
    }
    fleet.groups.push_back(std::move(group));
  }
  fleet.outliers = std::move(outliers).worst_first();
  fleet.excused = std::move(excused).worst_first();
}

}  // namespace gpuproof::analysis
