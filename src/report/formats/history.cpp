#include "report/formats/history.h"

#include <algorithm>

#include "analysis/trends.h"
#include "record/json_codec.h"
#include "report/formats/formats.h"

namespace gpuproof {

#define F GPUPROOF_FIELD
GPUPROOF_FIELDS(analysis::FactChange, F(name), F(before), F(after))
GPUPROOF_FIELDS(analysis::LevelShift, F(kind), F(from_run), F(to_run), F(before), F(after),
                F(change), F(stack_changes))
GPUPROOF_FIELDS(analysis::MetricHistory, F(id), F(command), F(unit), F(better), F(method),
                F(workload), F(quick), F(status), F(level), F(change), F(threshold), F(noise),
                F(shifts), F(runs), F(values))
GPUPROOF_FIELDS(analysis::CounterHistory, F(id), F(increase), F(last_rise), F(runs), F(values))
GPUPROOF_FIELDS(analysis::PastRun, F(started_at), F(command), F(verdict), F(label), F(record),
                F(shared))
GPUPROOF_FIELDS(analysis::GpuHistory, visit("uuid", self.gpu.uuid), visit("host", self.gpu.host),
                visit("label", self.gpu.label), F(model), F(verdict), F(standing_failures),
                F(metrics), F(counters), F(runs))
GPUPROOF_FIELDS(analysis::NetworkFailure, F(host), F(started_at), F(id), F(summary), F(record))
GPUPROOF_FIELDS(analysis::History, F(kind), F(verdict), F(simulated), F(records), F(gpus),
                F(hosts_without_gpus), F(network_failures), F(unreadable))
#undef F

}  // namespace gpuproof

namespace gpuproof::report {

std::string to_json(const analysis::History& history) {
  return codec::dump(codec::encode(history), 2) + '\n';
}

std::string to_csv(const analysis::History& history) {
  std::string text = "host,gpu,uuid,started_at,command,kind,id,value,unit,method,simulated\n";
  for (const analysis::GpuHistory& gpu : history.gpus) {
    const auto add = [&](const char* kind, const auto& series, const std::string& unit,
                         const std::string& method) {
      for (std::size_t at = 0; at < series.runs.size(); ++at) {
        const analysis::PastRun& run = gpu.runs[series.runs[at]];
        for (const std::string& field : {gpu.gpu.host, gpu.gpu.label, gpu.gpu.uuid, run.started_at,
                                         run.command, std::string(kind), series.id})
          text += escape_csv(field) + ',';
        text += fmt::format("{},{},{},{}\n", series.values[at], escape_csv(unit),
                            escape_csv(method), history.simulated);
      }
    };
    for (const auto& metric : gpu.metrics) add("metric", metric, metric.unit, metric.method);
    for (const auto& counter : gpu.counters) add("counter", counter, "", "");
  }
  return text;
}

std::string to_junit(const analysis::History& history) {
  const bool fails = history.verdict == Verdict::fail;
  const bool is_unproven = history.verdict == Verdict::unproven;
  const std::string summary = escape_markup(summarise(history));
  const std::string result =
      fails || is_unproven
          ? fmt::format(R"(<{0} message="{1}">{1}</{0}>)", fails ? "failure" : "error", summary)
          : fmt::format("<system-out>{}</system-out>", summary);
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gpuproof">
  <testsuite name="{0}" tests="1" failures="{1:d}" errors="{2:d}" skipped="0">
    <testcase classname="{0}" name="verdict" time="0.000">{3}</testcase>
  </testsuite>
</testsuites>
)",
                     history.simulated ? "SIMULATED history" : "history", fails, is_unproven,
                     result);
}

std::string to_prometheus(const analysis::History& history) {
  std::string text = fmt::format(
      "# HELP gpuproof_history_passed 1 if no GPU is worse than it was.\n"
      "# TYPE gpuproof_history_passed gauge\n"
      "gpuproof_history_passed{{simulated=\"{}\"}} {:d}\n"
      "# HELP gpuproof_history_regressions The metrics of a GPU that are worse than they were.\n"
      "# TYPE gpuproof_history_regressions gauge\n",
      history.simulated, history.verdict == Verdict::pass);
  for (const analysis::GpuHistory& gpu : history.gpus) {
    text +=
        fmt::format("gpuproof_history_regressions{{host=\"{}\",uuid=\"{}\",simulated=\"{}\"}} {}\n",
                    escape_label(gpu.gpu.host), escape_label(gpu.gpu.uuid), history.simulated,
                    std::ranges::count(gpu.metrics, analysis::Course::regressed,
                                       &analysis::MetricHistory::status));
  }
  return text;
}

}  // namespace gpuproof::report
