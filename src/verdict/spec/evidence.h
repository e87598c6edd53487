// What a machine's records show, as far as a spec can ask. It is small, so that a fleet's fits in
// memory.
#pragma once

#include "record/record.h"

namespace gpuproof::verdict {

struct MetricKind {
  std::string id{};
  std::string unit{};
  Better better = Better::higher;
  std::optional<std::string> also{};
};

struct MetricEvidence {
  double value = 0;
  double share_of_peak = 0;  ///< zero if no peak is known
  std::uint32_t kind = 0;    ///< its position among the run's
  bool shared = false;
  bool doubted = false;  ///< it is more than the GPU can do
};

struct GpuEvidence {
  std::string uuid{};
  std::string board{};  ///< the parent's UUID, for a MIG instance
  std::string label{};
  std::string model{};
  std::string vbios{};
  Verdict verdict = Verdict::unproven;
  bool busy = false;
  double memory_share = 0;                       ///< of what was free, that its checks swept
  Strings excluded{};                            ///< the checks that --only or --skip left out
  std::map<std::string, std::string> stopped{};  ///< why others gave no result, by id
  std::vector<MetricEvidence> metrics{};
};

/// Of the ports that serve the GPUs.
struct NicEvidence {
  int active_ports = 0;
  Strings idle_ports{};
  double least_gbps = 0;  ///< of the active ones, with their PCIe links allowed for
  std::string slowest_port{};
  Strings firmware{};       ///< each version once, and empty for one that could not be read
  std::string gpudirect{};  ///< empty if it is not known
};

struct RunEvidence {
  std::string command{};
  bool ended = false;  ///< by itself
  std::string driver{};
  double duration_seconds = 0;
  Strings left_alone{};  ///< the UUIDs of GPUs that it was not given, or not asked to use
  std::vector<MetricKind> kinds{};
  std::vector<GpuEvidence> gpus{};
  std::string nccl{};
  std::optional<NicEvidence> nics{};
};

RunEvidence evidence_of(const Record& record);

/// One machine's, the latest first.
using Runs = std::vector<const RunEvidence*>;

/// A step that gives a metric.
struct MetricSource {
  std::string command{};
  std::string check{};
};

/// All that the runs show of one GPU.
class GpuRuns {
 public:
  struct Entry {
    const RunEvidence* run;
    const GpuEvidence* gpu;
  };
  struct Result {
    const MetricKind* kind;
    const MetricEvidence* metric;
  };

  std::vector<Entry> entries;  ///< the latest first

  const std::string& label() const { return entries.front().gpu->label; }
  /// From the latest run that could read it.
  std::string text(std::string GpuEvidence::* member) const;

  /// The latest sound result of each command. The brief timings of `verify` count only if they are
  /// later than those of `bench`.
  std::vector<Result> results(const std::string& id) const;
  std::string why_no_result(const std::string& id, const std::vector<MetricSource>& sources) const;

  /// The runs of the command since it last failed here, that passed whole on an idle GPU.
  std::vector<Entry> passes(const std::string& command, const Strings& may_skip) const;
  std::string why_no_pass(const std::string& command, const Strings& may_skip) const;
  /// The longest such run of `stress`, or zero.
  double stress_seconds(const Strings& may_skip) const;
  /// The most memory that such a run of at least that length swept, or zero.
  double stress_memory_share(const Strings& may_skip, double seconds) const;
};

struct NodeEvidence {
  explicit NodeEvidence(const Runs& runs);

  /// Those that the latest run saw and some run used, so a GPU that was replaced is not among them.
  std::vector<GpuRuns> gpus;
  std::size_t boards = 0;    ///< the same, with the MIG instances of a GPU as one
  std::size_t untested = 0;  ///< seen, but used by no run
  // From the latest run that could read them.
  std::string driver;
  std::string nccl;
  std::optional<NicEvidence> nics;
};

}  // namespace gpuproof::verdict
