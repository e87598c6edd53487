#include <algorithm>
#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "record/names.h"
#include "record/queries.h"
#include "report/formats/formats.h"
#include "util/collections.h"
#include "util/time.h"

namespace gpuproof::report {
namespace {

struct Gauge {
  const char* name;
  const char* help;
};

constexpr Gauge kPassed{"run_passed", "1 if the run's verdict was pass."};
constexpr Gauge kStarted{"run_start_time_seconds", "When the run began."};
constexpr Gauge kInfo{"run_info", "The verdict, the label and the versions of the run."};
constexpr Gauge kFinding{"finding", "1 for each finding."};
constexpr Gauge kGpuPassed{"gpu_passed", "1 if the GPU was proved."};
constexpr Gauge kCheck{
    "check_passed", "1 if the check passed or warned, 0 if it failed; absent if it did not run."};
constexpr Gauge kValue{"metric_value", "The value, in the unit of its label."};
constexpr Gauge kShare{"metric_peak_ratio", "The value as a share of the GPU's rated peak."};
constexpr Gauge kEcc{"gpu_ecc_errors", "ECC errors of the kind since the driver was loaded."};
constexpr Gauge kRemappedRows{"gpu_remapped_rows",
                              "Rows of memory remapped for the kind of error."};
constexpr Gauge kRetiredPages{"gpu_retired_pages", "Pages of memory retired."};
constexpr Gauge kRemapPending{"gpu_remap_pending", "1 if a row remap awaits a reset."};
constexpr Gauge kRemapFailed{"gpu_remap_failed", "1 if remapping a row has failed."};
constexpr Gauge kRecovery{"gpu_recovery_needed",
                          "1 if the driver asks for a drain, a reset or a reboot."};
constexpr Gauge kTemperature{"gpu_temperature_celsius", "The sensor's highest reading in the run."};
constexpr Gauge kTemperatureLimit{"gpu_temperature_limit_celsius",
                                  "The highest operating temperature for the sensor."};
constexpr Gauge kComparePassed{"compare_passed",
                               "1 if speed could be judged and nothing regressed."};
constexpr Gauge kCompareMetrics{"compare_metrics",
                                "How many metrics of single GPUs have the status."};
constexpr Gauge kCompareChange{"compare_change_ratio",
                               "The change of the metric across the GPUs of a model."};
constexpr Gauge kCompareOutputs{"compare_output_gpus",
                                "On how many GPUs the hash of a library's output has the status."};
constexpr Gauge kFleetOutputs{"fleet_odd_outputs",
                              "How many of a GPU's output hashes differ from its peers'."};
constexpr Gauge kFleetPassed{"fleet_passed", "1 if every machine reported and passed."};
constexpr Gauge kFleetMachines{"fleet_machines",
                               "How many machines have the verdict, or are missing."};
constexpr Gauge kFleetFailed{"fleet_failed_checks", "How many checks a GPU failed."};
constexpr Gauge kFleetLoss{"fleet_outlier_loss_ratio",
                           "The speed that an outlier lacks, in its worst metric."};
constexpr Gauge kFleetMedian{"fleet_median",
                             "The median result of a model, in the unit of its label."};

using Labels = std::vector<std::pair<const char*, std::string>>;

Labels operator+(Labels labels, const Labels& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

Labels labels_of(const analysis::GpuName& gpu) {
  return {{"host", gpu.host}, {"gpu", replace_all(gpu.label, "GPU ", "")}, {"uuid", gpu.uuid}};
}

/// A fleet has millions of samples and few sets of labels, so each set is kept once.
class Exposition {
 public:
  explicit Exposition(bool simulated) : simulated_(simulated) {}

  /// The labels of a GPU, say, and those of one of its many samples.
  void add(const Gauge& gauge, const Labels& owner, const Labels& more, double value) {
    samples_[&gauge].push_back({number_of(owner), number_of(more), value});
  }

  void add(const Gauge& gauge, const Labels& labels, double value) {
    add(gauge, labels, {}, value);
  }

  void add_verdict(const Gauge& gauge, const Labels& labels, Verdict verdict) {
    add(gauge, labels, verdict == Verdict::pass ? 1 : 0);
  }

  void write(const TextSink& sink) const {
    constexpr std::size_t kPiece = 1 << 20;
    for (const auto& [gauge, samples] : samples_) {
      std::string text = fmt::format("# HELP gpuproof_{0} {1}\n# TYPE gpuproof_{0} gauge\n",
                                     gauge->name, gauge->help);
      std::vector<Sample> sorted(samples.begin(), samples.end());
      std::ranges::stable_sort(sorted, {}, &Sample::owner);
      std::unordered_set<std::uint32_t> known;
      for (std::size_t at = 0; at < sorted.size(); ++at) {
        const auto [owner, more, value] = sorted[at];
        if (at > 0 && owner != sorted[at - 1].owner) known.clear();
        // One repeated series would make node_exporter drop the whole file.
        if (!known.insert(more).second) continue;
        text += fmt::format("gpuproof_{}{{{}{}simulated=\"{}\"}} {}\n", gauge->name, *texts_[owner],
                            *texts_[more], simulated_, value);
        if (text.size() < kPiece) continue;
        sink(text);
        text.clear();
      }
      sink(text);
    }
  }

  std::string text() const {
    return joined([&](const TextSink& sink) { write(sink); });
  }

 private:
  struct Sample {
    std::uint32_t owner;
    std::uint32_t more;
    double value;
  };

  std::uint32_t number_of(const Labels& labels) {
    std::string text;
    for (const auto& [name, value] : labels)
      text.append(name).append("=\"").append(escape_label(value)).append("\",");
    const auto [at, is_new] = numbers_.try_emplace(text, static_cast<std::uint32_t>(texts_.size()));
    if (is_new) texts_.push_back(&at->first);
    return at->second;
  }

  bool simulated_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::vector<const std::string*> texts_;
  Grouped<const Gauge*, std::deque<Sample>> samples_;
};

/// What was not read has no series. What no longer answers keeps its earlier value.
void add_health(Exposition& out, const Labels& gpu, const Device& device) {
  const Health& health = *device.health;
  const auto add = [&](const Gauge& gauge, const auto& value, const Labels& more) {
    if (value) out.add(gauge, gpu, more, static_cast<double>(*value));
  };
  const auto latest = [&](auto counter) {
    return health.after && (*health.after).*counter ? (*health.after).*counter
                                                    : health.before.*counter;
  };
  const Labels corrected = {{"kind", "corrected"}};
  const Labels uncorrected = {{"kind", "uncorrected"}};
  add(kEcc, latest(&HealthCounters::ecc_corrected), corrected);
  add(kEcc, latest(&HealthCounters::ecc_uncorrected), uncorrected);
  const auto rows = latest(&HealthCounters::remapped_rows);
  const auto bad_rows = latest(&HealthCounters::remapped_rows_uncorrected);
  if (bad_rows && rows >= bad_rows) out.add(kRemappedRows, gpu, corrected, *rows - *bad_rows);
  add(kRemappedRows, bad_rows, uncorrected);
  add(kRetiredPages, latest(&HealthCounters::retired_pages), {});
  add(kRemapPending, latest(&HealthCounters::remap_pending), {});
  add(kRemapFailed, latest(&HealthCounters::remap_failed), {});
  if (const auto action = latest(&HealthCounters::recovery_action))
    out.add(kRecovery, gpu, action == RecoveryAction::none ? 0 : 1);

  const Readings idle = device.readings_before.value_or(Readings{});
  const Labels core = {{"sensor", "core"}};
  const Labels memory = {{"sensor", "memory"}};
  add(kTemperature, std::max(health.load.peak_temperature_c, idle.temperature_c), core);
  add(kTemperature, std::max(health.load.peak_memory_temperature_c, idle.memory_temperature_c),
      memory);
  add(kTemperatureLimit, health.limits.operating_c, core);
  add(kTemperatureLimit, health.limits.memory_c, memory);
}

void add_device(Exposition& out, const Record& record, const Device& device) {
  const Labels gpu = labels_of(analysis::name_gpu(record, device)) +
                     Labels{{"model", device.name}, {"command", record.command}};
  out.add_verdict(kGpuPassed, gpu, device.verdict);
  if (device.health) add_health(out, gpu, device);
  for (const Check& check : device.checks) {
    if (check.status == Status::skip || check.status == Status::error) continue;
    if (is_advisory(check) && check.status == Status::fail) continue;  // alerts watch this gauge
    out.add(kCheck, gpu, Labels{{"check", check.id}}, check.status == Status::fail ? 0 : 1);
  }
  for (const Metric& metric : device.metrics) {
    out.add(kValue, gpu, Labels{{"metric", metric.id}, {"unit", metric.unit}}, metric.value);
    if (metric.share_of_peak)
      out.add(kShare, gpu, Labels{{"metric", metric.id}}, *metric.share_of_peak);
  }
}

/// All that `add_runs` needs.
Record without_results(const Record& record) {
  Record run{.command = record.command,
             .verdict = record.verdict,
             .started_at = record.started_at,
             .label = record.label,
             .tool = record.tool,
             .host = {.name = record.host.name},
             .stack = {.driver_version = record.stack.driver_version}};
  if (!record.devices.empty()) run.devices = {{.uuid = record.devices.front().uuid}};
  for (const Finding& finding : record.findings)
    run.findings.push_back({finding.id, finding.severity});
  return run;
}

void add_runs(Exposition& out, const Records& records) {
  std::map<std::string, int> namesakes;
  for (const Record& record : records) ++namesakes[record.command + ' ' + record.host.name];
  for (const Record& record : records) {
    Labels run = {{"host", record.host.name}, {"command", record.command}};
    if (namesakes[record.command + ' ' + record.host.name] > 1) {
      run.emplace_back("uuid", record.devices.empty() ? "" : record.devices.front().uuid);
    }
    out.add_verdict(kPassed, run, record.verdict);
    out.add(kStarted, run, static_cast<double>(parse_timestamp(record.started_at).value_or(0)));
    out.add(kInfo,
            run + Labels{{"verdict", name_of(record.verdict)},
                         {"label", record.label.value_or("")},
                         {"driver", record.stack.driver_version.value_or("")},
                         {"version", record.tool.version}},
            1);
    for (const Finding& finding : record.findings) {
      out.add(kFinding, run + Labels{{"id", finding.id}, {"severity", name_of(finding.severity)}},
              1);
    }
  }
}

}  // namespace

Pieces prometheus_in_pieces(bool simulated, const std::function<void(const TakeEach&)>& read) {
  const auto out = std::make_shared<Exposition>(simulated);
  Records runs;
  read([&](const Record& record) {
    runs.push_back(without_results(record));
    for (const Device& device : record.devices) add_device(*out, record, device);
  });
  add_runs(*out, runs);
  return [out](const TextSink& sink) { out->write(sink); };
}

std::string to_prometheus(const Records& records) {
  return joined(prometheus_in_pieces(analysis::is_simulated(records), [&](const TakeEach& take) {
    for (const Record& record : records) take(record);
  }));
}

std::string to_prometheus(const analysis::Comparison& comparison) {
  Exposition out(comparison.simulated);
  out.add_verdict(kComparePassed, {}, comparison.verdict);
  for (const auto& [status, count] : comparison.counts)
    out.add(kCompareMetrics, {{"status", status}}, static_cast<double>(count));
  for (const analysis::HashCount& it : analysis::count_hash_changes(comparison.output_hashes)) {
    out.add(kCompareOutputs,
            {{"command", it.command}, {"output", it.id}, {"status", name_of(it.status)}},
            static_cast<double>(it.gpus));
  }
  for (const analysis::ModelChanges& model : comparison.models) {
    for (const analysis::MetricChange& it : model.shift) {
      if (it.change)
        out.add(kCompareChange,
                {{"model", model.name}, {"command", model.command}, {"metric", it.id}}, *it.change);
    }
  }
  return out.text();
}

std::string to_prometheus(const analysis::Lineup& lineup) {
  Exposition out(lineup.simulated);
  for (const analysis::LineupColumn& column : lineup.columns) {
    for (const analysis::LineupMetric& it : column.metrics) {
      const Labels labels = {{"label", column.label}, {"model", column.model}, {"metric", it.id}};
      out.add(kValue, labels + Labels{{"unit", it.unit}}, it.value);
      if (it.share_of_peak) out.add(kShare, labels, *it.share_of_peak);
    }
  }
  return out.text();
}

std::string to_prometheus(const analysis::Fleet& fleet) {
  Exposition out(fleet.simulated);
  out.add_verdict(kFleetPassed, {}, fleet.verdict);
  std::map<std::string, double> counts = {
      {"pass", 0}, {"unproven", 0}, {"fail", 0}, {"missing", fleet.missing_hosts.size()}};
  for (const analysis::MachineState& machine : fleet.machines) ++counts[name_of(machine.verdict)];
  for (const auto& [verdict, count] : counts)
    out.add(kFleetMachines, {{"verdict", verdict}}, count);
  for (const analysis::GpuProblem& it : fleet.failures) {
    out.add(kFleetFailed, labels_of(it.gpu) + Labels{{"command", it.command}},
            static_cast<double>(it.checks.size()));
  }
  for (const analysis::Outlier& it : fleet.outliers) {
    out.add(kFleetLoss, labels_of(it.gpu) + Labels{{"metric", it.metrics.front().id}},
            it.metrics.front().loss);
  }
  for (const analysis::OddOutputs& it : fleet.odd_outputs)
    out.add(kFleetOutputs, labels_of(it.gpu), static_cast<double>(it.hashes.size()));
  for (const analysis::ModelGroup& group : fleet.groups) {
    for (const analysis::Spread& it : group.metrics) {
      out.add(
          kFleetMedian,
          {{"model", group.model}, {"command", it.command}, {"metric", it.id}, {"unit", it.unit}},
          it.median);
    }
  }
  return out.text();
}

}  // namespace gpuproof::report
