// Each GPU over time. docs/history.md describes the method and the JSON form.
#pragma once

#include <array>

#include "analysis/digest.h"
#include "analysis/machines.h"
#include "analysis/metric_class.h"
#include "analysis/stack_facts.h"

namespace gpuproof::analysis {

/// `changed` has a step or a slope, but ends no worse and no better by its minimum effect size.
enum class Course { regressed, improved, changed, steady, one_run };
constexpr auto names_of(Course) {
  return std::array{"regressed", "improved", "changed", "steady", "one-run"};
}

enum class ShiftKind { step, slope };
constexpr auto names_of(ShiftKind) {
  return std::array{"step", "slope"};
}

struct LevelShift {
  ShiftKind kind = ShiftKind::step;
  std::size_t from_run = 0;  ///< positions in the GPU's runs; of a step, those on either side
  std::size_t to_run = 0;
  double before = 0;
  double after = 0;
  double change = 0;  ///< of speed, so that less than zero is worse
  std::vector<FactChange> stack_changes{};
};

/// The results of one command, method and workload.
struct MetricHistory {
  std::string id{};
  std::string command{};
  std::string unit{};
  Better better = Better::higher;
  std::string method{};
  std::string workload{};
  bool quick = false;
  Course status = Course::one_run;
  std::vector<std::size_t> runs{};  ///< positions in the GPU's runs
  std::vector<double> values{};
  double level = 0;  ///< the latest
  /// Of speed: from the best earlier level if it regressed, and otherwise from the first.
  double change = 0;
  double threshold = 0;
  double noise = 0;  ///< the deviation of one run
  std::vector<LevelShift> shifts{};
};

/// Unlike the other counters, it counts within each run.
constexpr const char* kXidCounter = "xids";

struct CounterHistory {
  std::string id{};
  std::vector<std::size_t> runs{};
  std::vector<double> values{};
  double increase = 0;  ///< over all runs, across the resets of a reboot
  std::optional<std::size_t> last_rise{};
};

struct PastRun {
  std::string started_at{};
  std::string command{};
  Verdict verdict = Verdict::unproven;  ///< of this GPU
  std::optional<std::string> label{};
  std::string record{};
  bool shared = false;    ///< some results are left out, since others were using the GPU
  std::int64_t time = 0;  ///< `started_at`, in seconds since 1970
};

struct GpuHistory {
  GpuName gpu{};
  std::string model{};
  Verdict verdict = Verdict::unproven;
  std::vector<PastRun> runs{};                   ///< the oldest first
  std::vector<std::size_t> standing_failures{};  ///< runs whose failure has not been retested
  std::vector<MetricHistory> metrics{};
  std::vector<CounterHistory> counters{};
};

/// What `network` held against a machine and against none of its GPUs, and has not cleared since.
struct NetworkFailure {
  std::string host{};
  std::string started_at{};
  std::string id{};  ///< of the finding
  std::string summary{};
  std::string record{};
};

struct History {
  std::string kind = "history";
  Verdict verdict = Verdict::unproven;
  bool simulated = false;
  std::size_t records = 0;
  bool is_selection = false;  ///< of the metrics, by the user
  std::vector<GpuHistory> gpus{};
  Strings hosts_without_gpus{};  ///< in their latest record
  std::vector<NetworkFailure> network_failures{};
  Strings unreadable{};
};

/// What a history needs of a record, which is a small part of it.
struct HistoryEntry {
  struct Result {
    std::string id, unit, method, workload;
    Better better;
    const MetricClass* limits;
    double value;
    std::optional<double> standard_error;  ///< relative, by its rounds
  };
  struct Gpu {
    std::vector<Result> results{};
    std::vector<std::pair<const char*, double>> counters{};
    bool shared = false;
  };

  std::string name{};
  std::int64_t time = 0;
  Record outline{};  ///< what tells its stack and its verdicts
  Digest checks{};
  std::vector<Gpu> gpus{};  ///< in the order of its devices
};

HistoryEntry history_entry(const Record& record, const std::string& name);

History trace_history(const std::vector<HistoryEntry>& entries, const Thresholds& thresholds);

}  // namespace gpuproof::analysis
