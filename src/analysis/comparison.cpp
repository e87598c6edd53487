#include "analysis/comparison.h"

#include <algorithm>
#include <set>

#include "analysis/judge.h"
#include "analysis/stack_facts.h"
#include "record/names.h"
#include "util/collections.h"

namespace gpuproof::analysis {
namespace {

// Of a false regression in a whole comparison. Half goes to single GPUs, and half to the shifts.
constexpr double kSignificanceLevel = 0.005;

GpuName name_of_gpu(const Repeats& repeats) {
  return name_gpu(*repeats.front().record, *repeats.front().device);
}

void add_gpu_once(std::vector<GpuName>& gpus, const GpuName& gpu) {
  const auto is_it = [&](const GpuName& known) { return known.uuid == gpu.uuid; };
  if (std::none_of(gpus.rbegin(), gpus.rend(), is_it)) gpus.push_back(gpu);
}

/// Of a false regression, which each test may add.
struct SignificanceLevels {
  double of_gpu = 0;
  double of_shift = 0;
};

SignificanceLevels divide_significance(const SideOutline& base, const SideOutline& next) {
  using Key = std::pair<std::string_view, std::string_view>;
  std::set<Key> known;
  for (const RunOutline& run : base.runs) {
    for (const GpuOutline& gpu : run.gpus) known.emplace(run.command, gpu.uuid);
  }
  std::map<std::pair<std::string_view, std::uint64_t>, std::map<std::string_view, std::size_t>>
      models;
  for (const RunOutline& run : next.runs) {
    for (const GpuOutline& gpu : run.gpus) {
      if (!known.contains({run.command, gpu.uuid})) continue;
      std::size_t& metrics = models[{run.command, gpu.model}][gpu.uuid];
      metrics = std::max(metrics, gpu.metrics);
    }
  }
  double tests = 0;
  double shifts = 0;
  for (const auto& [model, gpus] : models) {
    for (const auto& [uuid, metrics] : gpus) tests += static_cast<double>(metrics);
    if (gpus.size() > 1) shifts += static_cast<double>(gpus.begin()->second);
  }
  const double share = shifts > 0 ? kSignificanceLevel / 2 : kSignificanceLevel;
  return {share / std::max(tests, 1.0), share / std::max(shifts, 1.0)};
}

/// With `every_repeat`, not only each GPU's latest.
std::vector<const Record*> records_of(const MachineRuns& machine, bool every_repeat) {
  std::vector<const Record*> records = {machine.latest};
  for (const Repeats& gpu : machine.gpus) {
    for (const GpuRun& run : gpu) {
      if (std::ranges::count(records, run.record) == 0) records.push_back(run.record);
      if (!every_repeat) break;
    }
  }
  return records;
}

/// Whether the base had it as badly, on each GPU that has it now.
bool was_found_before(const Finding& finding, const std::vector<const Record*>& base) {
  const auto had_it = [&](const std::string& uuid) {
    const auto covers = [&](const Finding& old) {
      return old.id == finding.id && old.severity <= finding.severity &&
             old.verdict.value_or(Verdict::pass) >= finding.verdict.value_or(Verdict::pass) &&
             (uuid.empty() || !old.devices || contains(*old.devices, uuid));
    };
    return std::ranges::any_of(base,
                               [&](auto* it) { return std::ranges::any_of(it->findings, covers); });
  };
  return had_it("") && std::ranges::all_of(finding.devices.value_or(Strings{}), had_it);
}

/// Finds the machine on the new side that a machine of the base has become.
class Successors {
 public:
  explicit Successors(const std::vector<MachineRuns>& machines) {
    for (const MachineRuns& machine : machines) {
      for (const std::string& uuid : machine.identity.uuids) by_uuid_[uuid] = &machine;
      for (const Repeats& gpu : machine.gpus) gpus_[gpu.front().device->uuid] = &gpu;
      if (machine.identity.uuids.empty()) without_gpus_[machine.identity.host] = &machine;
    }
    gpus_.erase("");
  }

  const MachineRuns* machine(const Identity& old) const {
    for (const std::string& uuid : old.uuids) {
      if (by_uuid_.contains(uuid)) return by_uuid_.at(uuid);
    }
    return without_gpus_.contains(old.host) ? without_gpus_.at(old.host) : nullptr;
  }

  const Repeats* gpu(const std::string& uuid) const {
    return gpus_.contains(uuid) ? gpus_.at(uuid) : nullptr;
  }

 private:
  std::map<std::string, const MachineRuns*> by_uuid_;
  std::map<std::string, const MachineRuns*> without_gpus_;
  std::map<std::string, const Repeats*> gpus_;
};

class Comparer {
 public:
  /// With `is_of_network`, that is the only command, and its speeds are the ones that count.
  Comparer(Comparison& result, const CompareOptions& options, SignificanceLevels levels,
           bool is_of_network)
      : result_(result), options_(options), levels_(levels), is_of_network_(is_of_network) {}

  void pair_up(const std::vector<MachineRuns>& base, const std::vector<MachineRuns>& next) {
    const Successors successors(next);
    std::map<const MachineRuns*, std::vector<const Record*>> forerunners;
    for (const MachineRuns& old : base) {
      const MachineRuns* now = successors.machine(old.identity);
      forerunners[now] = records_of(old, false);
      ++machine_;
      if (now == nullptr) {
        note_missing_machine(old);
        continue;
      }
      for (const Repeats& gpu : old.gpus)
        pair_gpu(gpu, successors.gpu(name_of_gpu(gpu).uuid), *now);
    }
    const Successors known(base);
    for (const MachineRuns& now : next) {
      note_findings(forerunners[&now], now);
      for (const Repeats& gpu : now.gpus) {
        if (known.gpu(name_of_gpu(gpu).uuid) != nullptr) continue;
        add_gpu_once(result_.new_gpus, name_of_gpu(gpu));
        note_checks({.after = gpu});
      }
    }
  }

  void finish() {
    for (std::size_t at = 0; at < result_.models.size(); ++at) {
      ModelChanges& model = result_.models[at];
      if (model.gpus.size() == 1) {
        model.shift = model.gpus.front().metrics;
      } else {
        for (const auto& [id, shift] : shifts_[at])
          model.shift.push_back(shift.judge(levels_.of_shift));
        sort_worst_first(model.shift);
      }
      for (const GpuChanges& gpu : model.gpus) {
        if (!judged_.contains(gpu.gpu.uuid)) add_gpu_once(result_.unjudged_gpus, gpu.gpu);
      }
    }
    if (!left_out_.empty()) {
      result_.notes.push_back(fmt::format(
          "{} left out by --only, --skip, --also or another build of gpuproof, and not compared.",
          counted(left_out_.size(), "id")));
    }
    if (!low_ids_.empty()) {
      result_.notes.push_back(
          fmt::format("Below the healthy range on the new side, changed or not: {}, on {}.",
                      join_as_prose(low_ids_), counted(low_gpus_.size(), "GPU")));
    }
  }

  bool has_judged_speed() const { return !judged_.empty(); }

 private:
  void note_missing_machine(const MachineRuns& old) {
    MissingMachine machine{old.identity.host};
    for (const Repeats& gpu : old.gpus) machine.uuids.push_back(name_of_gpu(gpu).uuid);
    const auto is_it = [&](const MissingMachine& other) { return other.uuids == machine.uuids; };
    auto& known = options_.only_common ? result_.absent_machines : result_.missing_machines;
    // A machine that had no GPU to show had nothing to lose.
    if (!machine.uuids.empty() && std::ranges::none_of(known, is_it)) known.push_back(machine);
  }

  void pair_gpu(const Repeats& before, const Repeats* after, const MachineRuns& machine) {
    const auto& [base, old] = before.front();
    if (after == nullptr) {
      const Strings& chosen = machine.latest->request.devices;
      const bool on_purpose =
          contains(machine.identity.left_out, old->uuid) ||
          (!chosen.empty() && chosen != base->request.devices && !machine.gpus.empty());
      add_gpu_once(on_purpose ? result_.left_out_gpus : result_.missing_gpus, name_of_gpu(before));
      note_stack(all_changes(*base, nullptr, *machine.latest, nullptr), name_of_gpu(before));
      return;
    }
    const GpuPair pair{before, *after};
    const auto& [next, now] = after->front();
    note_stack(all_changes(*base, old, *next, now), name_of_gpu(*after));
    note_checks(pair);
    note_hashes(pair);
    note_low_metrics(*now);
    const auto [at, is_new] =
        model_positions_.emplace(Strings{now->name, next->command}, result_.models.size());
    if (is_new) {
      result_.models.push_back({now->name, next->command});
      shifts_.emplace_back();
    }
    std::vector<MetricPair> metrics = pair.metric_pairs(options_.thresholds, left_out_);
    for (MetricPair& metric : metrics) {
      metric.is_advisory = is_advisory_result(*now, metric.metric->id);
      shifts_[at->second][metric.metric->id].add(metric, machine_);
    }
    // The first may prove to be the only one.
    result_.models[at->second].gpus.push_back(
        judge_one(name_of_gpu(*after), metrics, options_.keeps_every_metric || is_new));
  }

  void note_stack(const std::vector<FactChange>& changes, const GpuName& gpu) {
    for (const auto& [name, before, after] : changes) {
      const auto [at, is_new] =
          stack_positions_.emplace(Strings{name, before, after}, result_.stack_changes.size());
      if (is_new) result_.stack_changes.push_back({name, before, after});
      add_gpu_once(result_.stack_changes[at->second].gpus, gpu);
    }
  }

  void note_hashes(const GpuPair& pair) {
    HashChanges changes = compare_hashes(pair);
    if (changes.results.empty()) {
      if (pair.after.front().device->hashes && !pair.before.front().device->hashes) {
        add_once(result_.notes,
                 "The base has no hashes of the libraries' output, so that is not compared.");
      }
      return;
    }
    Strings key = {changes.command, changes.stack_changed ? "changed" : ""};
    for (const HashChange& it : changes.results)
      key.insert(key.end(),
                 {it.id, it.before.value_or(""), it.after.value_or(it.reason.value_or(""))});
    const auto [at, is_new] = hash_positions_.emplace(key, result_.output_hashes.size());
    if (is_new) result_.output_hashes.push_back(std::move(changes));
    result_.output_hashes[at->second].gpus.push_back(name_of_gpu(pair.after));
  }

  void note_low_metrics(const Device& device) {
    for (const Metric& metric : device.metrics) {
      if (metric.rating != Rating::low || metric.shared == true) continue;
      add_once(low_ids_, metric.id);
      low_gpus_.insert(device.uuid);
    }
  }

  void note_checks(const GpuPair& pair) {
    for (const CheckChange& change : pair.check_changes(left_out_)) {
      const auto [at, is_new] = check_positions_.emplace(
          Strings{change.id, change.before, change.after}, result_.check_changes.size());
      if (is_new) result_.check_changes.push_back(change);
      add_gpu_once(result_.check_changes[at->second].gpus, name_of_gpu(pair.after));
    }
  }

  void note_findings(const std::vector<const Record*>& base, const MachineRuns& now) {
    for (const Record* record : records_of(now, true)) {
      for (const Finding& finding : record->findings) {
        if (finding.severity == Severity::info) continue;
        if (!was_found_before(finding, base)) {
          add_finding(result_.new_findings, finding, now.identity.host);
        } else if (finding.verdict == Verdict::fail) {
          add_finding(result_.old_findings, finding, now.identity.host);
        }
      }
    }
  }

  GpuChanges judge_one(const GpuName& gpu, const std::vector<MetricPair>& metrics, bool keeps_all) {
    GpuChanges changes{gpu};
    if (keeps_all) changes.metrics.reserve(metrics.size());
    for (const MetricPair& pair : metrics) {
      MetricChange change = judge_gpu(pair, levels_.of_gpu);
      const Trend status = change.status;
      ++result_.counts[name_of(status)];
      const bool is_judged =
          status == Trend::regressed || (pair.has_enough_rounds() && status != Trend::inconclusive);
      if ((pair.limits.core || is_of_network_) && is_judged) judged_.insert(gpu.uuid);
      if (keeps_all || (status != Trend::same && status != Trend::inconclusive))
        changes.metrics.push_back(std::move(change));
    }
    sort_worst_first(changes.metrics);
    return changes;
  }

  Comparison& result_;
  const CompareOptions& options_;
  SignificanceLevels levels_;
  bool is_of_network_;
  std::size_t machine_ = 0;                          ///< the number of the one in hand
  std::vector<Grouped<std::string, Shift>> shifts_;  ///< of each model, by id
  std::map<Strings, std::size_t> model_positions_;
  std::map<Strings, std::size_t> stack_positions_;
  std::map<Strings, std::size_t> check_positions_;
  std::map<Strings, std::size_t> hash_positions_;
  std::set<std::string> judged_;
  Strings left_out_;
  Strings low_ids_;
  std::set<std::string> low_gpus_;
};

bool has_regressed(const Comparison& result) {
  using std::ranges::any_of;
  const auto has_shifted = [](const ModelChanges& model) {
    return !model.shift.empty() && model.shift.front().status == Trend::regressed;
  };
  return result.counts.at("regressed") + result.counts.at("missing") > 0 ||
         !result.missing_gpus.empty() || !result.missing_machines.empty() ||
         any_of(result.models, has_shifted) ||
         any_of(result.check_changes, &CheckChange::regressed) ||
         any_of(result.new_findings, [](auto& it) { return it.finding.verdict == Verdict::fail; });
}

}  // namespace

Comparison compare(const Side& base, const Side& next, const Thresholds& thresholds) {
  return compare({base.paths, outlines_of(base.records)}, {next.paths, outlines_of(next.records)},
                 [&](const TakeBatch& take) { take(base, next); }, {thresholds});
}

Comparison compare(const SideOutline& base, const SideOutline& next,
                   const std::function<void(const TakeBatch&)>& read,
                   const CompareOptions& options) {
  Comparison result{.base = summarise_side(base), .next = summarise_side(next)};
  for (const char* status : names_of(Trend{})) result.counts[status] = 0;
  const Strings commands = shared_commands(base, next);
  Comparer comparer(result, options, divide_significance(base, next),
                    commands == Strings{"network"});
  read([&](const Side& before, const Side& after) {
    for (const std::string& command : commands)
      comparer.pair_up(sort_into_machines(before, command), sort_into_machines(after, command));
  });
  for (const SideOutline* side : {&base, &next}) {
    for (const RunOutline& run : side->runs) {
      result.simulated = result.simulated || run.simulated;
      if (contains(commands, run.command)) continue;
      add_once(result.notes,
               fmt::format("Only one side ran {}, so that is not compared.", run.command));
    }
  }
  comparer.finish();
  std::ranges::stable_partition(result.check_changes,
                                [](const CheckChange& change) { return change.regressed; });
  if (comparer.has_judged_speed()) result.verdict = Verdict::pass;
  if (has_regressed(result)) result.verdict = Verdict::fail;
  return result;
}

void add_finding(std::vector<HostFinding>& findings, const Finding& finding,
                 const std::string& host) {
  for (HostFinding& known : findings) {
    if (known.finding.id != finding.id || known.finding.summary != finding.summary) continue;
    if (finding.verdict > known.finding.verdict) known.finding = finding;
    if (known.hosts.back() != host) known.hosts.push_back(host);
    return;
  }
  findings.push_back({finding, {host}});
}

}  // namespace gpuproof::analysis
