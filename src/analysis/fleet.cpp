#include "analysis/fleet.h"

#include <algorithm>
#include <deque>
#include <unordered_set>
#include <utility>

#include "analysis/fleet_network.h"
#include "analysis/standing.h"
#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

/// Names in lower case. "node1" also stands for "node1.example.org", but "node1.a" is not
/// "node1.b".
class HostNames {
 public:
  explicit HostNames(const std::vector<MachineState>& machines) : taken_(machines.size()) {
    for (std::size_t at = 0; at < machines.size(); ++at) {
      const std::string host = lower_case(machines[at].host);
      by_name_.emplace(host, at);
      if (contains(host, ".")) by_name_.emplace(split(host, '.').front(), at);
      if (machines[at].label) by_name_.emplace(lower_case(*machines[at].label), at);
    }
  }

  /// Each machine answers once, so a name that is listed twice needs two machines.
  bool take(const std::string& name, const std::vector<MachineState>& machines) {
    for (const std::string& key : {lower_case(name), lower_case(split(name, '.').front())}) {
      for (auto at = by_name_.lower_bound(key); at != by_name_.end() && at->first == key;) {
        const std::size_t machine = at->second;
        if (key != lower_case(name) && contains(machines[machine].host, ".")) {
          ++at;
          continue;
        }
        at = by_name_.erase(at);
        if (taken_[machine]) continue;
        taken_[machine] = true;
        return true;
      }
    }
    return false;
  }

 private:
  std::multimap<std::string, std::size_t> by_name_;
  std::vector<bool> taken_;
};

class Survey {
 public:
  Survey(const std::vector<Digest>& digests, const FailureLedger& ledger, Fleet& fleet)
      : digests_(digests), ledger_(ledger), fleet_(fleet) {}

  void add_machine(const MachineRecords& records) {
    const Digest& newest = digests_[records.front()];
    MachineState machine{newest.identity.host, newest.label, Verdict::pass, newest.started_at};
    std::map<std::string, Run> runs;
    for (const std::size_t at : records) {
      const Digest& digest = digests_[at];
      if (digest.evidence) machine.evidence.push_back(digest.evidence);
      Run& run = runs.emplace(digest.command, Run{&digest}).first->second;
      if (run.latest == &digest) add_record(digest, machine);
      for (const GpuDigest& gpu : digest.gpus) {
        if (!ledger_.is_replaced(records, at, gpu) && !ledger_.has_moved(at, gpu))
          add_gpu(digest, gpu, run, machine);
      }
    }
    const std::size_t known = fleet_.failures.size();
    for (const Failure& failure : ledger_.standing(records)) {
      const Digest& digest = digests_[failure.record];
      add_failure(failure, known, machine);
      if (runs[digest.command].latest == &digest) continue;
      // The latest of a command's failed runs stands for the others.
      if (std::exchange(runs[digest.command].has_uncleared, true)) continue;
      fleet_.uncleared.push_back({machine.host, digest.command, digest.started_at, digest.path});
    }
    count_gpus(records, machine);
    add_versions(records);
    fleet_.machines.push_back(std::move(machine));
  }

  void finish(const FleetRequest& request) {
    find_odd_machines(request, fleet_);
    find_slow_gpus(gpus_, fleet_);
    fleet_.odd_outputs = find_odd_outputs(gpus_);
    std::unordered_set<std::string_view> slow;
    for (const Outlier& outlier : fleet_.outliers) slow.insert(outlier.gpu.uuid);
    // A lowered power limit is a setting, so it is a warning here as it was in the run.
    const auto fails = [&](const Spread& it) { return it.slow && (request.strict || !it.capped); };
    for (const ModelGroup& group : fleet_.groups) {
      if (std::ranges::any_of(group.metrics, fails))
        slow.insert(group.uuids.begin(), group.uuids.end());
    }
    for (MachineState& machine : fleet_.machines) {
      if (std::ranges::any_of(machine.uuids, [&](auto& uuid) { return slow.contains(uuid); })) {
        machine.verdict = Verdict::fail;
      }
      fleet_.verdict = std::max(fleet_.verdict, machine.verdict);
    }
    for (const auto& [name, hosts_by_version] : versions_) {
      if (hosts_by_version.size() < 2) continue;
      Drift drift{name};
      for (const auto& [version, hosts] : hosts_by_version)
        drift.versions.push_back({version, hosts});
      std::ranges::stable_sort(drift.versions,
                               [](auto& a, auto& b) { return a.hosts.size() > b.hosts.size(); });
      fleet_.drift.push_back(std::move(drift));
    }
    std::ranges::stable_partition(fleet_.findings,
                                  [](auto& it) { return it.finding.severity == Severity::error; });
  }

 private:
  /// One machine under one command.
  struct Run {
    const Digest* latest = nullptr;
    std::map<std::string, std::vector<const GpuDigest*>> by_uuid{};  ///< the latest first
    bool has_uncleared = false;
  };

  /// What fails is for the ledger to say.
  void add_record(const Digest& digest, MachineState& machine) {
    machine.records.push_back(digest.path);
    machine.commands.push_back(digest.command);
    if (digest.verdict == Verdict::unproven) machine.verdict = Verdict::unproven;
    for (const Finding& finding : digest.findings) {
      if (!is_failure(finding, digest)) add_finding(fleet_.findings, finding, machine.host);
    }
  }

  void add_gpu(const Digest& digest, const GpuDigest& gpu, Run& run, MachineState& machine) {
    const Identity& latest = run.latest->identity;
    // MIG instances come and go by design.
    if (!gpu.parent_uuid.empty() && !contains(latest.uuids, gpu.name.uuid)) return;
    std::vector<const GpuDigest*>& later = run.by_uuid[gpu.name.uuid];
    if (!later.empty() && !gpu.name.uuid.empty()) {
      if (add_results_not_repeated(gpu, later)) add_once(machine.records, digest.path);
      return;
    }
    later.push_back(&gpu);
    gpus_.push_back(&gpu);
    add_once(machine.uuids, gpu.name.uuid);
    add_once(machine.records, digest.path);
    // A run that checks nothing, as `doctor` may, leaves the verdict to its record.
    if (gpu.verdict != Verdict::unproven || gpu.problems.empty()) return;
    // A bad NIC leaves its GPU unproven, and the node's finding says all there is to say.
    if (digest.is_network() && digest.verdict == Verdict::fail) return;
    machine.verdict = Verdict::unproven;
    GpuProblem problem{gpu.name, digest.command, {}, gpu.problems.front().detail};
    for (const Check& check : gpu.problems) problem.checks.push_back(check.id);
    fleet_.unproven.push_back(std::move(problem));
  }

  /// A slow result stands until the same metric is measured again, with the GPU idle, and a hash
  /// until the same output is hashed again.
  bool add_results_not_repeated(const GpuDigest& gpu, std::vector<const GpuDigest*>& later) {
    if (gpu.busy) return false;
    std::unordered_set<std::string_view> repeated;
    for (const GpuDigest* again : later) {
      if (again->busy) continue;
      for (const Measurement& it : again->measurements) repeated.insert(it.series->id);
    }
    GpuDigest rest{gpu.name, gpu.model, gpu.verdict, false, gpu.power_limit_w};
    std::ranges::copy_if(gpu.measurements, std::back_inserter(rest.measurements),
                         [&](const Measurement& it) { return !repeated.contains(it.series->id); });
    std::ranges::copy_if(gpu.hashes, std::back_inserter(rest.hashes), [&](const HashSample& it) {
      return std::ranges::none_of(later, [&](const GpuDigest* again) {
        return std::ranges::any_of(again->hashes, [&](const HashSample& hash) {
          return hash.series->id == it.series->id;
        });
      });
    });
    if (rest.measurements.empty() && rest.hashes.empty()) return false;
    later.push_back(&earlier_results_.emplace_back(std::move(rest)));
    gpus_.push_back(later.back());
    return true;
  }

  /// The machine's own entries begin at `first`.
  void add_failure(const Failure& failure, std::size_t first, MachineState& machine) {
    const Digest& digest = digests_[failure.record];
    machine.verdict = Verdict::fail;
    add_once(machine.records, digest.path);
    if (failure.finding != nullptr) add_finding(fleet_.findings, *failure.finding, machine.host);
    if (failure.check == nullptr) return;
    for (std::size_t at = first; at < fleet_.failures.size(); ++at) {
      GpuProblem& known = fleet_.failures[at];
      if (known.gpu.uuid != failure.gpu->name.uuid || known.command != digest.command) continue;
      add_once(known.checks, failure.check->id);
      return;
    }
    fleet_.failures.push_back(
        {failure.gpu->name, digest.command, {failure.check->id}, failure.check->detail});
  }

  /// Jobs that are each given a part of a machine add up to the whole.
  void count_gpus(const MachineRecords& records, MachineState& machine) const {
    const auto latest = std::ranges::find_if(
        records, [&](std::size_t at) { return !digests_[at].identity.uuids.empty(); });
    if (latest == records.end()) return;
    Strings boards;
    for (const std::size_t at : records) {
      for (const GpuDigest& gpu : digests_[at].gpus) {
        if (contains(boards, gpu.board())) continue;
        boards.push_back(gpu.board());
        if (machine.model.empty()) machine.model = gpu.model;
        if (contains(digests_[*latest].identity.uuids, gpu.board())) {
          ++machine.gpus;
        } else if (!ledger_.is_replaced(records, at, gpu)) {
          machine.vanished.push_back(gpu.name);
        }
      }
    }
  }

  /// Each version from the latest record that has it, since a run loads only what it needs.
  void add_versions(const MachineRecords& records) {
    const std::string& host = digests_[records.front()].identity.host;
    Strings known;
    for (const std::size_t at : records) {
      for (const StackFact& fact : digests_[at].software) {
        if (!contains(known, fact.name)) versions_[fact.name][fact.value].push_back(host);
        add_once(known, fact.name);
      }
    }
  }

  const std::vector<Digest>& digests_;
  const FailureLedger& ledger_;
  Fleet& fleet_;
  std::deque<GpuDigest> earlier_results_;
  std::vector<const GpuDigest*> gpus_;
  Grouped<std::string, std::map<std::string, Strings>> versions_;
};

}  // namespace

Fleet survey_fleet(std::vector<Digest> digests, const FleetRequest& request) {
  Fleet fleet;
  fleet.records_too_old = std::erase_if(digests, [&](const Digest& digest) {
    return request.not_before && digest.identity.time < *request.not_before;
  });
  KindGuard kinds;
  for (const Digest& digest : digests) {
    kinds.admit(digest.path, digest.simulated, !digest.gpus.empty());
    fleet.simulated = fleet.simulated || digest.simulated;
  }

  const FailureLedger ledger(digests);
  auto machines = ledger.machines();
  std::ranges::stable_sort(machines, [&](const auto& a, const auto& b) {
    return digests[a.front()].identity.host < digests[b.front()].identity.host;
  });
  Survey survey(digests, ledger, fleet);
  for (const MachineRecords& records : machines) survey.add_machine(records);
  judge_networks(digests, machines, fleet);
  survey.finish(request);

  HostNames names(fleet.machines);
  const Strings absent = fleet.missing_hosts;
  for (const std::string& host : request.expected_hosts) {
    if (!names.take(host, fleet.machines) && !contains(absent, host))
      fleet.missing_hosts.push_back(host);
  }
  if (fleet.machines.empty()) fleet.verdict = Verdict::unproven;
  if (!fleet.missing_hosts.empty()) fleet.verdict = Verdict::fail;
  return fleet;
}

}  // namespace gpuproof::analysis
