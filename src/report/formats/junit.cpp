#include <algorithm>
#include <array>

#include "record/metric.h"
#include "record/names.h"
#include "record/queries.h"
#include "report/formats/formats.h"
#include "report/views/acceptance.h"
#include "report/views/hashes.h"
#include "report/views/phrases.h"

namespace gpuproof::report {
namespace {

enum class Result { passed, failure, error, skipped };

struct TestCase {
  std::string name{};
  Result result = Result::passed;
  std::string message{};
  double seconds = 0;
};

struct Suite {
  std::string name{};
  std::vector<TestCase> cases{};
};

/// A CI system shows a skip as green, so what is unproven is an error.
Result result_of(Verdict verdict) {
  if (verdict == Verdict::pass) return Result::passed;
  return verdict == Verdict::fail ? Result::failure : Result::error;
}

Result result_of(const Check& check, bool strict) {
  if (is_advisory(check) && check.status != Status::pass) return Result::skipped;
  if (check.status == Status::fail || (strict && check.status == Status::warn))
    return Result::failure;
  if (check.status == Status::error) return Result::error;
  if (check.status != Status::skip) return Result::passed;
  return check.skip_reason && leaves_unproven(*check.skip_reason) ? Result::error : Result::skipped;
}

std::string counts_of(const std::vector<TestCase>& cases) {
  const auto count = [&](Result result) {
    return std::ranges::count(cases, result, &TestCase::result);
  };
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", cases.size(),
                     count(Result::failure), count(Result::error), count(Result::skipped));
}

std::string write(const std::vector<Suite>& suites, bool simulated) {
  constexpr std::array kTags = {"system-out", "failure", "error", "skipped"};
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gpuproof\">\n";
  for (const Suite& suite : suites) {
    const std::string name = escape_markup((simulated ? "SIMULATED " : "") + suite.name);
    xml += fmt::format("  <testsuite name=\"{}\" {}>\n", name, counts_of(suite.cases));
    for (const TestCase& test : suite.cases) {
      const std::string message = escape_markup(test.message);
      xml += fmt::format(
          R"(    <testcase classname="{0}" name="{1}" time="{2:.3f}"><{3}{4}>{5}</{3}></testcase>)"
          "\n",
          name, escape_markup(test.name), test.seconds,
          kTags.at(static_cast<std::size_t>(test.result)),
          test.result == Result::passed ? "" : " message=\"" + message + '"', message);
    }
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

TestCase case_of(const Finding& finding) {
  return {"finding " + finding.id,
          finding.severity == Severity::error ? Result::failure : Result::passed,
          finding.summary + (finding.fix.empty() ? "" : ". Fix: " + finding.fix)};
}

Suite suite_of(const std::string& name, const std::vector<analysis::MetricChange>& changes) {
  constexpr std::array kResults = {Result::failure, Result::failure, Result::skipped,
                                   Result::passed,  Result::passed,  Result::passed};
  Suite suite{name};
  for (const analysis::MetricChange& it : changes) {
    suite.cases.push_back({it.id, kResults.at(static_cast<std::size_t>(it.status)),
                           name_of(it.status) + (it.change ? " " + format_change(*it.change) : "") +
                               (it.reason ? ": " + *it.reason : "")});
  }
  return suite;
}

Suite suite_of(const std::string& name, const Acceptance& acceptance) {
  Suite suite{name + " against " + acceptance.spec};
  for (const LineResult& line : acceptance.lines) {
    const Result result = line.met == true ? Result::passed : Result::failure;
    suite.cases.push_back(
        {line.key, line.met ? result : Result::skipped, describe_line(acceptance, line)});
  }
  return suite;
}

}  // namespace

std::string to_junit(const Records& records) {
  std::vector<Suite> suites;
  for (const Record& record : records) {
    const std::string name = record.command + " on " + record.host.name;
    Suite machine{name, {{"verdict", result_of(record.verdict), summarise(record)}}};
    for (const Finding& finding : record.findings) machine.cases.push_back(case_of(finding));
    suites.push_back(machine);
    if (record.acceptance) suites.push_back(suite_of(name, *record.acceptance));
    for (const Device& device : record.devices) {
      Suite& suite = suites.emplace_back(
          Suite{fmt::format("{} {} ({})", name, device_label(device), device.name)});
      for (const Check& check : device.checks) {
        suite.cases.push_back(
            {check.id, result_of(check, record.request.strict), check.detail, check.seconds});
      }
    }
  }
  return write(suites, analysis::is_simulated(records));
}

std::string to_junit(const analysis::Comparison& comparison) {
  Suite whole{"compare", {{"verdict", result_of(comparison.verdict), summarise(comparison)}}};
  for (const analysis::MissingMachine& machine : comparison.missing_machines) {
    whole.cases.push_back({machine.host, Result::failure, "no new record of this machine"});
  }
  for (const analysis::GpuName& gpu : comparison.missing_gpus)
    whole.cases.push_back({full_name(gpu), Result::failure, gpu.uuid + " has gone"});
  for (const analysis::CheckChange& change : comparison.check_changes) {
    for (const analysis::GpuName& gpu : change.gpus) {
      whole.cases.push_back(
          {full_name(gpu) + " " + change.id, change.regressed ? Result::failure : Result::passed,
           fmt::format("{} -> {} {}", change.before, change.after, change.detail)});
    }
  }
  // Information, so none of them fails.
  for (const analysis::HashCount& it : analysis::count_hash_changes(comparison.output_hashes)) {
    if (it.status == analysis::HashTrend::same) continue;
    whole.cases.push_back({fmt::format("{} output of {} {}", it.command, it.id, name_of(it.status)),
                           Result::passed, "on " + counted(it.gpus, "GPU")});
  }
  std::vector<Suite> suites = {whole};
  for (const analysis::ModelChanges& model : comparison.models) {
    if (model.gpus.size() > 1)
      suites.push_back(suite_of(model.command + " across " + model.name, model.shift));
    for (const analysis::GpuChanges& gpu : model.gpus)
      suites.push_back(suite_of(model.command + " on " + full_name(gpu.gpu), gpu.metrics));
  }
  return write(suites, comparison.simulated);
}

std::string to_junit(const analysis::Lineup& lineup) {
  Suite suite{"side by side"};
  for (const analysis::LineupColumn& column : lineup.columns) {
    suite.cases.push_back({column.label + " " + column.model, result_of(column.verdict),
                           join(column.failed_checks, ", ")});
  }
  return write({suite}, lineup.simulated);
}

std::string to_junit(const analysis::Fleet& fleet) {
  std::map<std::string, Strings> stories;
  for (const analysis::GpuProblem& problem : fleet.failures) {
    stories[problem.gpu.uuid].push_back(fmt::format("{} failed {}: {}", problem.gpu.label,
                                                    join(problem.checks, ", "), problem.detail));
  }
  for (const analysis::Outlier& outlier : fleet.outliers) {
    stories[outlier.gpu.uuid].push_back(fmt::format("{} is {} slower in {}: {}", outlier.gpu.label,
                                                    format_share(outlier.metrics.front().loss),
                                                    outlier.metrics.front().id, outlier.reason));
  }
  Suite whole{"fleet", {{"verdict", result_of(fleet.verdict), summarise(fleet)}}};
  for (const analysis::HostFinding& found : fleet.findings) {
    whole.cases.push_back(case_of(found.finding));
    whole.cases.back().name += " on " + name_some(found.hosts);
  }
  for (const analysis::OddOutputs& odd : fleet.odd_outputs)
    whole.cases.push_back(
        {"output of " + full_name(odd.gpu), Result::passed, describe_odd_outputs(odd)});
  Suite machines{"machines"};
  for (const analysis::MachineState& machine : fleet.machines) {
    Strings messages;
    for (const std::string& uuid : machine.uuids) {
      if (stories.contains(uuid)) messages.push_back(join(stories[uuid], "; "));
    }
    if (machine.acceptance && !machine.acceptance->met)
      messages.push_back("does not meet " + machine.acceptance->spec);
    machines.cases.push_back({machine.host, result_of(machine.verdict),
                              messages.empty() ? name_of(machine.verdict) : join(messages, "; ")});
  }
  for (const std::string& host : fleet.missing_hosts)
    machines.cases.push_back({host, Result::failure, "never reported"});
  std::vector<Suite> suites = {whole, machines};
  for (const analysis::MachineState& machine : fleet.machines) {
    if (machine.acceptance) suites.push_back(suite_of(machine.host, *machine.acceptance));
  }
  return write(suites, fleet.simulated);
}

}  // namespace gpuproof::report
