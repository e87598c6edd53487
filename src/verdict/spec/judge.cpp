#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "record/metric.h"
#include "record/queries.h"
#include "verdict/spec/spec.h"
#include "verdict/verdict.h"

namespace gpuproof::verdict {
namespace {

using Observations = std::vector<Observation>;

/// With no GPU, nothing would be left that could fail the line.
template <class Observe>
Observations on_each_gpu(const NodeEvidence& node, const Observe& observe) {
  if (node.gpus.empty()) return {{false, "no GPU was tested"}};
  Observations all;
  for (const GpuRuns& gpu : node.gpus) all.emplace_back(observe(gpu)).gpu = gpu.label();
  return all;
}

Observation observe_text(const SpecLine& line, const std::string& text) {
  if (text.empty()) return {false, "could not be read"};
  return {std::ranges::any_of(line.texts, [&](auto& glob) { return glob_matches(glob, text); }),
          text};
}

Observations observe_count(const Spec&, const SpecLine& line, const NodeEvidence& node) {
  const auto count = static_cast<double>(node.boards);
  return {{.met = count == line.number,
           .observed = std::to_string(node.boards) +
                       (node.untested > 0 ? fmt::format(", and {} not tested", node.untested) : ""),
           .value = count}};
}

Observations observe_driver(const Spec&, const SpecLine& line, const NodeEvidence& node) {
  return {observe_text(line, node.driver)};
}

Observations observe_nccl(const Spec&, const SpecLine& line, const NodeEvidence& node) {
  return {observe_text(line, node.nccl)};
}

Observation observe_ports(const SpecLine& line, const NicEvidence& nics) {
  return {.met = nics.active_ports >= line.number,
          .observed = fmt::format(
              "{} active{}", nics.active_ports,
              nics.idle_ports.empty() ? "" : ", and not " + join_as_prose(nics.idle_ports)),
          .value = nics.active_ports};
}

Observation observe_port_rate(const SpecLine& line, const NicEvidence& nics) {
  if (nics.active_ports == 0) return {false, "no port is active"};
  if (nics.least_gbps == 0) return {false, "could not be read on " + nics.slowest_port};
  const bool is_met = nics.least_gbps >= line.number;
  return {.met = is_met,
          .observed = fmt::format("{}{}", std::floor(nics.least_gbps),
                                  is_met ? "" : " on " + nics.slowest_port),
          .value = nics.least_gbps};
}

Observation observe_firmware(const SpecLine& line, const NicEvidence& nics) {
  if (nics.firmware.empty()) return {false, "no RDMA port"};
  for (const std::string& version : nics.firmware) {
    if (Observation seen = observe_text(line, version); !seen.met) return seen;
  }
  return {true, join_as_prose(nics.firmware)};
}

/// "*" asks for any kind of it.
Observation observe_gpudirect(const SpecLine& line, const NicEvidence& nics) {
  if (nics.firmware.empty()) return {false, "no RDMA port"};
  return nics.gpudirect == "none" ? Observation{false, "none"} : observe_text(line, nics.gpudirect);
}

template <Observation (*Observe)(const SpecLine&, const NicEvidence&)>
Observations observe_nics(const Spec&, const SpecLine& line, const NodeEvidence& node) {
  return {node.nics ? Observe(line, *node.nics) : Observation{false, "could not be read"}};
}

template <std::string GpuEvidence::* Member>
Observations observe_gpu_text(const Spec&, const SpecLine& line, const NodeEvidence& node) {
  return on_each_gpu(node,
                     [&](const GpuRuns& gpu) { return observe_text(line, gpu.text(Member)); });
}

Observations observe_commands(const Spec& spec, const SpecLine& line, const NodeEvidence& node) {
  return on_each_gpu(node, [&](const GpuRuns& gpu) {
    Strings gaps;
    for (const std::string& command : line.texts) {
      if (gpu.passes(command, spec.may_skip).empty())
        gaps.push_back(gpu.why_no_pass(command, spec.may_skip));
    }
    return Observation{gaps.empty(), gaps.empty() ? "passed" : join(gaps, "; ")};
  });
}

Observations observe_stress(const Spec& spec, const SpecLine& line, const NodeEvidence& node) {
  return on_each_gpu(node, [&](const GpuRuns& gpu) {
    const double seconds = gpu.stress_seconds(spec.may_skip);
    if (seconds == 0) return Observation{false, gpu.why_no_pass("stress", spec.may_skip)};
    return Observation{
        .met = seconds >= line.number, .observed = format_duration(seconds), .value = seconds};
  });
}

/// With as many digits as it takes not to read as being on the other side of the limit.
std::string format_against(double value, double limit) {
  std::string text = format_value(value);
  const auto side_of = [&](double number) { return (number > limit) - (number < limit); };
  const std::size_t point = text.find('.');
  int decimals = point == std::string::npos ? 0 : static_cast<int>(text.size() - point - 1);
  while (side_of(std::strtod(text.c_str(), nullptr)) != side_of(value) && decimals < 9)
    text = fmt::format("{:.{}f}", value, ++decimals);
  return text;
}

/// In the run that answers for the duration, so that a short sweep beside a long run of a little
/// memory does not meet both lines.
Observations observe_memory(const Spec& spec, const SpecLine& line, const NodeEvidence& node) {
  const SpecLine* duration = spec.line("node.stress_duration");
  return on_each_gpu(node, [&](const GpuRuns& gpu) {
    const double longest = gpu.stress_seconds(spec.may_skip);
    if (longest == 0) return Observation{false, gpu.why_no_pass("stress", spec.may_skip)};
    const double share = gpu.stress_memory_share(
        spec.may_skip, duration != nullptr ? std::min(longest, duration->number) : 0);
    return Observation{.met = share >= line.number,
                       .observed = format_against(100 * share, 100 * line.number) + "% of free",
                       .value = share};
  });
}

/// Where several commands measure the metric, the worst of them counts.
Observation observe_metric(const SpecLine& line, const GpuRuns& gpu, std::string& unit) {
  const std::vector<GpuRuns::Result> results = gpu.results(line.metric);
  if (results.empty())
    return {false, "not measured: " + gpu.why_no_result(line.metric, line.sources)};
  std::optional<double> worst;
  for (const auto& [kind, metric] : results) {
    unit = kind->unit;
    if (line.is_share && metric->share_of_peak == 0) continue;
    const double value = line.is_share ? metric->share_of_peak : metric->value;
    if (!worst || (value < *worst) == line.is_minimum) worst = value;
  }
  if (!worst) {
    return {false, fmt::format("{} {}, but its peak is not known",
                               format_value(results.front().metric->value), unit)};
  }
  return {.met = line.is_minimum ? *worst >= line.number : *worst <= line.number,
          .observed = line.is_share ? format_against(100 * *worst, 100 * line.number) + "% of peak"
                                    : format_against(*worst, line.number) + ' ' + unit,
          .value = worst};
}

std::string describe_requirement(const Spec& spec, const SpecLine& line, const std::string& unit) {
  std::string number = fmt::format("{}", line.number);
  if (line.about == nullptr) {
    const char* bound = line.is_minimum ? "at least" : "at most";
    if (line.is_share) return fmt::format("{} {:.10g}% of peak", bound, 100 * line.number);
    return trim(fmt::format(
        "{} {} {}", bound,
        contains(number, "e") ? format_against(line.number, line.number) : number, unit));
  }
  const std::string leeway =
      spec.may_skip.empty() ? "" : " (may skip " + counted(spec.may_skip.size(), "check") + ")";
  switch (line.about->kind) {
    case ValueKind::globs:
      return join(line.texts, " or ");
    case ValueKind::commands:
      return join(line.texts, ", ") + leeway;
    case ValueKind::duration:
      return "at least " + format_duration(line.number) +
             (spec.line("node.commands") == nullptr ? leeway : "");
    case ValueKind::share:
      return fmt::format("at least {:.10g}% of free", 100 * line.number);
    case ValueKind::least:
      return "at least " + number;
    case ValueKind::count:
      break;
  }
  return number;
}

LineResult judge_line(const Spec& spec, const SpecLine& line, const NodeEvidence& node) {
  std::string unit;
  LineResult result{line.key};
  result.observations =
      line.about != nullptr
          ? line.about->observe(spec, line, node)
          : on_each_gpu(node, [&](const GpuRuns& gpu) { return observe_metric(line, gpu, unit); });
  result.required = describe_requirement(spec, line, unit);
  result.met = std::ranges::all_of(result.observations, &Observation::met);
  return result;
}

/// The commands that can judge the line.
Strings judges_of(const SpecLine& line, const Record& record) {
  const std::string& command = record.command;
  // A health check may share its spec with a `bench` that has the user's benchmarks.
  if (check_family(line.metric) == kAlsoFamily &&
      !has_command(record.request, line.sources.front().check))
    return {"bench"};
  if (line.about != nullptr && line.about->judged_by == nullptr) return {"fleet", "report"};
  if (line.about != nullptr)
    return {*line.about->judged_by != '\0' ? line.about->judged_by : command};
  Strings commands;
  for (const MetricSource& source : line.sources) add_once(commands, source.command);
  return commands;
}

}  // namespace

std::span<const SpecKey> spec_keys() {
  static constexpr std::array kKeys = {
      SpecKey{"node", "gpus", ValueKind::count, "", observe_count},
      SpecKey{"node", "model", ValueKind::globs, "", observe_gpu_text<&GpuEvidence::model>},
      SpecKey{"node", "driver", ValueKind::globs, "", observe_driver},
      SpecKey{"node", "vbios", ValueKind::globs, "", observe_gpu_text<&GpuEvidence::vbios>},
      SpecKey{"node", "nccl", ValueKind::globs, "", observe_nccl},
      SpecKey{"node", "rdma_ports", ValueKind::least, "", observe_nics<observe_ports>},
      SpecKey{"node", "rdma_gbps", ValueKind::least, "", observe_nics<observe_port_rate>},
      SpecKey{"node", "nic_firmware", ValueKind::globs, "", observe_nics<observe_firmware>},
      SpecKey{"node", "gpudirect", ValueKind::globs, "", observe_nics<observe_gpudirect>},
      SpecKey{"node", "commands", ValueKind::commands, nullptr, observe_commands},
      SpecKey{"node", "stress_duration", ValueKind::duration, "stress", observe_stress},
      SpecKey{"node", "stress_memory", ValueKind::share, "stress", observe_memory},
  };
  return kKeys;
}

Strings unmet_lines(const Acceptance& acceptance) {
  Strings keys;
  for (const LineResult& line : acceptance.lines) {
    if (line.met == false) keys.push_back(line.key);
  }
  return keys;
}

Acceptance judge_machine(const Spec& spec, const Runs& runs) {
  const NodeEvidence node(runs);
  Acceptance acceptance{spec.name};
  for (const SpecLine& line : spec.lines) acceptance.lines.push_back(judge_line(spec, line, node));
  acceptance.met = unmet_lines(acceptance).empty();
  return acceptance;
}

Acceptance judge_run(const Spec& spec, const Record& record) {
  const RunEvidence run = evidence_of(record);
  const NodeEvidence node({&run});
  Acceptance acceptance{spec.name};
  for (const SpecLine& line : spec.lines) {
    const Strings judges = judges_of(line, record);
    acceptance.lines.push_back(contains(judges, record.command)
                                   ? judge_line(spec, line, node)
                                   : LineResult{.key = line.key,
                                                .required = describe_requirement(spec, line, ""),
                                                .left_to = judges});
  }
  acceptance.met = unmet_lines(acceptance).empty();
  return acceptance;
}

void set_acceptance(Record& record, std::optional<Acceptance> acceptance) {
  constexpr const char* kFinding = "spec-not-met";
  constexpr std::size_t kMostNamed = 3;
  record.acceptance = std::move(acceptance);
  if (std::erase_if(record.findings, [](const Finding& it) { return it.id == kFinding; }) > 0)
    decide_verdicts(record);
  if (!record.acceptance || record.acceptance->met) return;

  // It names no GPU: a healthy one can fall short of a contract.
  const Strings keys = unmet_lines(*record.acceptance);
  record.findings.insert(
      std::ranges::find_if(record.findings,
                           [](auto& it) { return it.severity != Severity::error; }),
      {.id = kFinding,
       .severity = Severity::error,
       .summary = fmt::format(
           "the machine does not meet {} of {}",
           keys.size() > kMostNamed ? counted(keys.size(), "line") : join_as_prose(keys),
           record.acceptance->spec),
       .fix = "Supply what a line lacks, or send this report to whoever supplied the machine.",
       .verdict = Verdict::fail});
  record.verdict = Verdict::fail;
}

}  // namespace gpuproof::verdict
