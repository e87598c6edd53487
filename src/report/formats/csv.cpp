#include "record/names.h"
#include "record/queries.h"
#include "report/formats/formats.h"

namespace gpuproof::report {
namespace {

/// Text is escaped, and a number is left as a number, even if it is negative.
struct Field {
  Field() = default;
  Field(const std::string& text) : written(escape_csv(text)) {}
  Field(const char* text) : written(escape_csv(text)) {}
  Field(double number) : written(fmt::format("{}", number)) {}
  template <class T>
  Field(const std::optional<T>& value) : Field(value ? Field(*value) : Field()) {}

  std::string written;
};

using Fields = std::map<std::string, Field>;

class Sheet {
 public:
  Sheet(const char* columns, bool simulated)
      : columns_(split(columns, ',')), simulated_(simulated), text_(fmt::format("{}\n", columns)) {}

  /// `subject` names what the row is about, and `more` fills other columns by name.
  void add(Fields subject, const Field& kind, const Field& id, const Field& status,
           const Field& detail = {}, Fields more = {}) {
    subject.merge(more);
    subject.insert({{"kind", kind}, {"id", id}, {"status", status}, {"detail", detail}});
    subject["simulated"] = simulated_ ? "true" : "false";
    for (const std::string& column : columns_) text_ += subject[column].written + ',';
    text_.back() = '\n';
  }

  const std::string& text() const { return text_; }

 private:
  Strings columns_;
  bool simulated_;
  std::string text_;
};

Fields about(const analysis::GpuName& gpu) {
  return {{"host", gpu.host}, {"gpu", gpu.label}, {"uuid", gpu.uuid}};
}

void add_changes(Sheet& sheet, const char* kind, const analysis::ModelChanges& model,
                 const analysis::GpuName& gpu, const std::vector<analysis::MetricChange>& changes) {
  Fields subject = about(gpu);
  subject.insert({{"command", model.command}, {"model", model.name}});
  for (const analysis::MetricChange& it : changes) {
    Fields values = {{"before", it.before}, {"after", it.after}, {"unit", it.unit}};
    values.insert({{"change", it.change}, {"low", it.low}, {"high", it.high}});
    sheet.add(subject, kind, it.id, name_of(it.status), it.reason, values);
  }
}

void add_spec_rows(Sheet& sheet, const Fields& machine, const Acceptance& acceptance) {
  for (const LineResult& line : acceptance.lines) {
    for (const Observation& it : line.observations) {
      sheet.add(machine, "spec", line.key, it.met ? "met" : "not-met",
                fmt::format("required {}; observed {}", line.required, it.observed),
                {{"gpu", it.gpu}, {"value", it.value}});
    }
  }
}

void add_gpu_rows(Sheet& sheet, Fields gpu, const Device& device) {
  gpu.insert({{"gpu", device_label(device)}, {"uuid", device.uuid}, {"model", device.name}});
  for (const Check& it : device.checks)
    sheet.add(gpu, is_advisory(it) ? "advisory" : "check", it.id, name_of(it.status), it.detail);
  for (const Metric& it : device.metrics) {
    Fields values = {{"value", it.value}, {"unit", it.unit}, {"share_of_peak", it.share_of_peak}};
    values.insert({{"method", it.method}, {"shared", it.shared == true ? "true" : "false"}});
    sheet.add(gpu, "metric", it.id, it.rating ? name_of(*it.rating) : "", it.low_reason, values);
  }
  for (const OutputHash& it : device.hashes.value_or(std::vector<OutputHash>{})) {
    const char* status = it.repeats == true ? "repeats" : "varies";
    sheet.add(gpu, "hash", it.id, it.hash ? status : "none", it.hash ? it.hash : it.problem);
  }
}

}  // namespace

std::string to_csv(const Records& records) {
  Sheet sheet(
      "started_at,command,label,host,driver,gpu,uuid,model,kind,id,status,value,unit,share_of_peak,"
      "detail,simulated,method,shared",
      analysis::is_simulated(records));
  for (const Record& record : records) {
    Fields run = {{"started_at", record.started_at}, {"command", record.command}};
    run.insert({{"label", record.label}, {"host", record.host.name}});
    run["driver"] = record.stack.driver_version;
    sheet.add(run, "verdict", "", name_of(record.verdict));
    for (const Finding& it : record.findings)
      sheet.add(run, "finding", it.id, name_of(it.severity), it.summary);
    if (record.acceptance) add_spec_rows(sheet, run, *record.acceptance);
    for (const Device& device : record.devices) add_gpu_rows(sheet, run, device);
  }
  return sheet.text();
}

std::string to_csv(const analysis::Comparison& comparison) {
  Sheet sheet(
      "kind,command,host,gpu,uuid,model,id,status,before,after,unit,change,low,high,detail,"
      "simulated",
      comparison.simulated);
  sheet.add({}, "verdict", "", name_of(comparison.verdict));
  for (const analysis::StackChange& it : comparison.stack_changes) {
    const Fields change = {{"before", it.before}, {"after", it.after}};
    for (const analysis::GpuName& gpu : it.gpus)
      sheet.add(about(gpu), "stack", it.name, "", "", change);
  }
  for (const analysis::CheckChange& it : comparison.check_changes) {
    const Fields change = {{"before", it.before}, {"after", it.after}};
    for (const analysis::GpuName& gpu : it.gpus)
      sheet.add(about(gpu), "check", it.id, it.regressed ? "regressed" : "", it.detail, change);
  }
  for (const analysis::HashChanges& alike : comparison.output_hashes) {
    for (const analysis::HashChange& it : alike.results) {
      const Fields change = {
          {"command", alike.command}, {"before", it.before}, {"after", it.after}};
      for (const analysis::GpuName& gpu : alike.gpus)
        sheet.add(about(gpu), "hash", it.id, name_of(it.status), it.reason, change);
    }
  }
  for (const analysis::MissingMachine& it : comparison.missing_machines)
    sheet.add({{"host", it.host}}, "machine", "", "missing");
  for (const analysis::GpuName& gpu : comparison.missing_gpus)
    sheet.add(about(gpu), "gpu", "", "missing");
  for (const analysis::ModelChanges& model : comparison.models) {
    if (model.gpus.size() > 1) add_changes(sheet, "shift", model, {}, model.shift);
    for (const analysis::GpuChanges& gpu : model.gpus)
      add_changes(sheet, "metric", model, gpu.gpu, gpu.metrics);
  }
  return sheet.text();
}

std::string to_csv(const analysis::Lineup& lineup) {
  Sheet sheet("label,model,id,value,unit,share_of_peak,ratio,simulated", lineup.simulated);
  for (const analysis::LineupColumn& column : lineup.columns) {
    for (const analysis::LineupMetric& it : column.metrics) {
      Fields values = {{"value", it.value}, {"share_of_peak", it.share_of_peak}};
      values.insert({{"unit", it.unit}, {"ratio", it.ratio}});
      sheet.add({{"label", column.label}, {"model", column.model}}, "", it.id, "", "", values);
    }
  }
  return sheet.text();
}

std::string to_csv(const analysis::Fleet& fleet) {
  Sheet sheet("kind,host,gpu,uuid,model,id,status,value,median,unit,detail,simulated",
              fleet.simulated);
  sheet.add({}, "verdict", "", name_of(fleet.verdict));
  for (const analysis::MachineState& it : fleet.machines) {
    sheet.add({{"host", it.host}}, "machine", "", name_of(it.verdict));
    if (it.acceptance) add_spec_rows(sheet, {{"host", it.host}}, *it.acceptance);
  }
  for (const std::string& host : fleet.missing_hosts)
    sheet.add({{"host", host}}, "machine", "", "missing");
  for (const auto& [it, hosts] : fleet.findings) {
    for (const std::string& host : hosts)
      sheet.add({{"host", host}}, "finding", it.id, name_of(it.severity), it.summary);
  }
  for (const analysis::GpuProblem& it : fleet.failures)
    sheet.add(about(it.gpu), "check", join(it.checks, " "), "fail", it.detail);
  for (const analysis::GpuProblem& it : fleet.unproven)
    sheet.add(about(it.gpu), "check", join(it.checks, " "), "unproven", it.detail);
  for (const analysis::Outlier& outlier : fleet.outliers) {
    for (const analysis::SlowMetric& it : outlier.metrics) {
      Fields values = {{"value", it.value}, {"median", it.median}, {"unit", it.unit}};
      values["model"] = outlier.model;
      sheet.add(about(outlier.gpu), "outlier", it.id, "slow", outlier.reason, values);
    }
  }
  for (const analysis::OddOutputs& odd : fleet.odd_outputs) {
    for (const analysis::OddHash& it : odd.hashes) {
      sheet.add(about(odd.gpu), "hash", it.id, "differs",
                fmt::format("{} in {}; {} of {} GPUs have {}", it.hash, it.command, it.agreeing,
                            it.gpus, it.usual),
                {{"model", odd.model}});
    }
  }
  for (const analysis::ModelGroup& group : fleet.groups) {
    for (const analysis::Spread& it : group.metrics) {
      sheet.add({{"model", group.model}}, "group", it.id, it.slow ? "slow" : "", it.command,
                {{"median", it.median}, {"unit", it.unit}});
    }
  }
  for (const analysis::Drift& drift : fleet.drift) {
    for (const analysis::VersionUse& use : drift.versions) {
      for (const std::string& host : use.hosts)
        sheet.add({{"host", host}}, "drift", drift.name, "", use.version);
    }
  }
  return sheet.text();
}

}  // namespace gpuproof::report
