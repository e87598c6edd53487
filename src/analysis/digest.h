// The little that a fleet needs of a record, so that thousands of them fit in memory.
#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "analysis/machines.h"
#include "analysis/metric_class.h"
#include "analysis/output_hashes.h"
#include "analysis/stack_facts.h"

namespace gpuproof::verdict {
struct RunEvidence;
}

namespace gpuproof::analysis {

struct NetworkDigest;

/// What all GPUs' results of one metric and method share.
struct Series {
  std::string command{};
  std::string id{};
  std::string unit{};
  Better better = Better::higher;
  const MetricClass* limits = nullptr;
  std::string method{};
  bool is_users = false;  ///< from --also
};

/// A reading of zero was not taken.
struct Measurement {
  const Series* series = nullptr;
  const std::string* hindrance = nullptr;  ///< what the record itself says held it back
  double value = 0;
  float share_of_peak = 0;
  float sm_clock_mhz = 0;
  std::uint32_t workload = 0;  ///< a hash
  std::uint16_t memory_clock_mhz = 0;
  std::uint8_t temperature_c = 0;
  std::uint8_t pcie_generation = 0;
  std::uint8_t pcie_width = 0;
  bool is_low = false;              ///< against the healthy range of its kind
  bool blames_power_limit = false;  ///< in its hindrance
  bool has_own_peak = false;  ///< false if the peak is in doubt, or belongs to more than this slice
};

struct PassedCheck {
  std::uint64_t id = 0;  ///< a hash
  float seconds = 0;
  bool warned = false;
};

struct GpuDigest {
  GpuName name{};
  std::string model{};
  Verdict verdict = Verdict::unproven;
  bool busy = false;
  float power_limit_w = 0;
  std::vector<Check> problems{};  ///< the checks that failed, or left it unproven
  std::vector<Measurement> measurements{};
  std::vector<PassedCheck> passes{};
  std::string pci_bus_id{};
  std::string parent_uuid{};  ///< of a MIG instance
  std::uint64_t tested_bytes = 0;
  bool has_health = false;
  std::vector<HashSample> hashes{};

  const std::string& board() const { return parent_uuid.empty() ? name.uuid : parent_uuid; }
  /// Null unless the check passed or warned.
  const PassedCheck* passed(const std::string& id) const;
};

struct Digest {
  std::string path{};
  Identity identity{};
  std::string command{};
  std::string started_at{};
  std::optional<std::string> label{};
  Verdict verdict = Verdict::unproven;
  bool simulated = false;
  std::vector<StackFact> software{};
  std::vector<Finding> findings{};
  std::vector<GpuDigest> gpus{};
  // How much it tested, which decides what it can clear.
  Request request{};
  double effort = 0;  ///< the seconds of `stress`, or the rounds of `bench`
  bool cut_short = false;
  bool ran_frameworks = false;
  bool has_spec = false;
  int gpus_present = 0;  ///< those that were left out too
  int gpus_unreachable = 0;
  Strings link_checks{};
  std::shared_ptr<const verdict::RunEvidence> evidence{};  ///< kept only for a spec
  std::shared_ptr<const NetworkDigest> network{};

  bool is_network() const { return command == "network"; }
};

/// Without the measurements: enough to tell which failures stand.
Digest digest_of_checks(const Record& record, const std::string& path);

/// Owns what digests point to. Several threads may use one.
class Digester {
 public:
  Digest digest(const Record& record, const std::string& path);

 private:
  void add_measurements(const Record& record, const Device& device, GpuDigest& gpu);

  std::mutex mutex_;
  std::map<std::string, Series> series_;
  std::set<std::string> hindrances_;
  HashSeriesPool hash_series_;
};

}  // namespace gpuproof::analysis
