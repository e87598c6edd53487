// Many machines at one time. docs/comparing.md describes the method and the JSON form.
#pragma once

#include "analysis/comparison.h"
#include "analysis/digest.h"

namespace gpuproof::analysis {

struct MachineState {
  std::string host{};
  std::optional<std::string> label{};
  Verdict verdict = Verdict::pass;  ///< `fail` for a slow GPU too
  std::string started_at{};         ///< of its latest record
  Strings uuids{};
  Strings records{};  ///< the paths of those that were used
  std::string model{};
  int gpus = 0;  ///< that it still has, and that some record tested
  Strings commands{};
  std::vector<GpuName> vanished{};
  std::vector<std::shared_ptr<const verdict::RunEvidence>> evidence{};  ///< the latest first
  std::optional<Acceptance> acceptance{};
};

struct GpuProblem {
  GpuName gpu{};
  std::string command{};
  Strings checks{};
  std::string detail{};  ///< of the first
};

/// A failed run that is no longer the latest of its command.
struct UnclearedRun {
  std::string host{};
  std::string command{};
  std::string started_at{};
  std::string record{};
};

enum class Oddity { gpu_count, gpu_vanished, no_record };

constexpr auto names_of(Oddity) {
  return std::array{"gpu-count", "gpu-vanished", "no-record"};
}

struct OddMachine {
  std::string host{};
  Oddity kind = Oddity::gpu_count;
  std::string detail{};
  bool fails = false;
};

struct SlowMetric {
  std::string id{};
  std::string command{};
  std::string unit{};
  double value = 0;
  double median = 0;  ///< of its peers
  double loss = 0;    ///< of speed: 0.1 is 10% slower
};

struct Outlier {
  GpuName gpu{};
  std::string model{};
  std::string reason{};
  std::vector<SlowMetric> metrics{};  ///< the worst first
};

/// One metric across the GPUs of a model that measured it by one method.
struct Spread {
  std::string id{};
  std::string command{};
  std::string unit{};
  Better better = Better::higher;
  std::size_t gpus = 0;
  double median = 0;
  double low = 0;   ///< the 5th percentile
  double high = 0;  ///< the 95th
  double minimum = 0;
  double maximum = 0;
  std::optional<double> share_of_peak{};  ///< the median
  bool slow = false;                      ///< as a whole
  std::optional<std::string> reason{};
  std::string method{};
  bool capped = false;  ///< each of the slow GPUs has a lowered power limit
};

struct ModelGroup {
  std::string model{};
  Strings uuids{};
  std::vector<Spread> metrics{};
};

struct VersionUse {
  std::string version{};
  Strings hosts{};
};

struct Drift {
  std::string name{};
  std::vector<VersionUse> versions{};  ///< the commonest first
};

struct Fleet {
  Verdict verdict = Verdict::pass;
  bool simulated = false;
  std::vector<MachineState> machines{};
  std::vector<HostFinding> findings{};
  std::vector<GpuProblem> failures{};
  std::vector<GpuProblem> unproven{};
  std::vector<Outlier> outliers{};
  std::vector<Outlier> excused{};  ///< slow, but shared or measured in another way
  std::vector<ModelGroup> groups{};
  std::vector<Drift> drift{};
  Strings missing_hosts{};
  std::size_t records_too_old = 0;
  Strings unreadable{};
  std::vector<UnclearedRun> uncleared{};
  std::vector<OddMachine> odd_machines{};
  std::vector<OddOutputs> odd_outputs{};  ///< a warning, which no verdict follows
  std::optional<std::string> spec{};      ///< its name; every machine then has an acceptance
};

struct FleetRequest {
  std::optional<std::int64_t> not_before{};  ///< seconds since 1970
  Strings expected_hosts{};
  std::optional<int> expected_gpus{};  ///< of each machine
  bool strict = false;                 ///< a lowered power limit excuses no slow model
};

/// Throws UsageError for a mixture of simulated and real records.
Fleet survey_fleet(std::vector<Digest> digests, const FleetRequest& request);

/// Fills in the odd machines, and fails those that lack what the request expects.
void find_odd_machines(const FleetRequest& request, Fleet& fleet);

/// Fills in the fleet's groups, outliers and excused GPUs. A GPU gives each result once.
void find_slow_gpus(const std::vector<const GpuDigest*>& gpus, Fleet& fleet);

}  // namespace gpuproof::analysis
