// Before and after, on the same GPUs. docs/comparing.md describes the method and the JSON form.
#pragma once

#include <array>
#include <functional>

#include "analysis/machines.h"
#include "analysis/metric_class.h"
#include "analysis/outline.h"
#include "analysis/output_hashes.h"

namespace gpuproof::analysis {

/// The worst first.
enum class Trend { regressed, missing, inconclusive, improved, added, same };

constexpr auto names_of(Trend) {
  return std::array{"regressed", "missing", "inconclusive", "improved", "new", "same"};
}

struct MetricChange {
  std::string id{};
  std::string unit{};
  Better better = Better::higher;
  Trend status = Trend::inconclusive;
  std::optional<double> before{};  ///< by the same average as `change`
  std::optional<double> after{};
  std::optional<double> change{};  ///< of the result itself: -0.05 is 5% less
  std::optional<double> low{};     ///< the 90% interval of `change`
  std::optional<double> high{};
  double threshold = 0;
  std::optional<std::string> reason{};
  bool lacks_rounds = false;  ///< which is then the reason
  /// Inconclusive, yet the stack changed and every new round is slower than every old one.
  bool suspect = false;
};

struct GpuChanges {
  GpuName gpu{};
  std::vector<MetricChange> metrics{};  ///< the worst first
};

/// The GPUs of one model, under one command.
struct ModelChanges {
  std::string name{};
  std::string command{};
  std::vector<MetricChange> shift{};  ///< across the GPUs; a lone GPU's own changes
  std::vector<GpuChanges> gpus{};
};

struct StackChange {
  std::string name{};
  std::string before{};
  std::string after{};
  std::vector<GpuName> gpus{};
};

struct CheckChange {
  std::string id{};
  std::string before{};  ///< a status, or "absent"
  std::string after{};
  bool regressed = false;
  std::string detail{};
  std::vector<GpuName> gpus{};
};

struct HostFinding {
  Finding finding{};
  Strings hosts{};
};

struct MissingMachine {
  std::string host{};
  Strings uuids{};
};

struct SideSummary {
  Strings paths{};
  std::size_t records = 0;
  std::size_t machines = 0;
  std::size_t gpus = 0;
  std::string started_at{};  ///< of the latest record
  std::optional<std::string> label{};
  std::optional<std::string> host{};  ///< if there is just one
};

struct Comparison {
  Verdict verdict = Verdict::unproven;
  bool simulated = false;
  SideSummary base{};
  SideSummary next{};
  std::vector<StackChange> stack_changes{};
  std::vector<HostFinding> new_findings{};
  std::vector<CheckChange> check_changes{};
  std::vector<MissingMachine> missing_machines{};
  std::vector<GpuName> missing_gpus{};
  std::vector<GpuName> new_gpus{};
  std::vector<GpuName> left_out_gpus{};
  std::vector<GpuName> unjudged_gpus{};  ///< with no memory or arithmetic metric judged
  std::vector<ModelChanges> models{};
  std::map<std::string, std::size_t> counts{};  ///< of the single GPUs' metrics, by status
  Strings notes{};
  Strings unreadable{};
  std::vector<HostFinding> old_findings{};        ///< that fail both sides
  std::vector<MissingMachine> absent_machines{};  ///< missing, where that is no failure
  std::vector<HashChanges> output_hashes{};       ///< information, which no verdict follows
};

/// The records that one or more paths gave.
struct Side {
  Strings paths{};
  std::vector<Record> records{};
};

/// Throws UsageError if the sides have no command in common.
Comparison compare(const Side& base, const Side& next, const Thresholds& thresholds);

struct CompareOptions {
  Thresholds thresholds{};
  bool only_common = false;
  /// Without it, single GPUs of a model keep only their metrics that moved.
  bool keeps_every_metric = true;
};

using TakeBatch = std::function<void(const Side& base, const Side& next)>;

/// The same, for more records than fit in memory. `read` passes on all of them, a few machines at a
/// time, and keeps together the runs that `group_related` does.
Comparison compare(const SideOutline& base, const SideOutline& next,
                   const std::function<void(const TakeBatch&)>& read,
                   const CompareOptions& options);

/// Adds the host to the entry with the same id and summary.
void add_finding(std::vector<HostFinding>& findings, const Finding& finding,
                 const std::string& host);

}  // namespace gpuproof::analysis
