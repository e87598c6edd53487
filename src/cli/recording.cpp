#include "cli/recording.h"

#include <algorithm>
#include <limits>
#include <random>

#include "analysis/saved_records.h"
#include "cli/acceptance.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cuda/library_search.h"
#include "platform/files.h"
#include "record/io.h"
#include "report/formats/live_progress.h"
#include "run/recorder.h"
#include "util/usage_error.h"
#include "verdict/verdict.h"

namespace gpuproof::cli {
namespace {

/// Read before the run, so that a bad one costs no time.
struct Baseline {
  analysis::Thresholds thresholds{};
  Inputs inputs{};
  analysis::Side side{};
};

std::optional<Baseline> read_baseline(const std::string& command, const Arguments& arguments) {
  const auto path = arguments.text("--baseline");
  if (!path && arguments.has("--threshold")) throw UsageError("--threshold needs --baseline.");
  if (!path) return std::nullopt;
  Baseline baseline{analysis::parse_thresholds(arguments.list("--threshold"))};
  baseline.side = baseline.inputs.load_side({*path});
  std::vector<Record>& records = baseline.side.records;
  const std::string other = records.front().command;
  std::erase_if(records, [&](const Record& record) { return record.command != command; });
  if (!records.empty()) return baseline;
  throw UsageError(fmt::format("--baseline {} is from {}, which measures differently from {}.",
                               *path, other, command));
}

/// Returns the exit code of the comparison, and leaves `shown` alone if there can be none.
int compare_with(Baseline& baseline, const Record& record, std::optional<report::Document>& shown) {
  try {
    baseline.inputs.kinds.admit("this run", record.simulated, !record.devices.empty());
  } catch (const UsageError& error) {
    complain(error.what());
    return kExitUsage;
  }
  std::vector<analysis::Side> sides = {baseline.side, {{"this run"}, {record}}};
  redact_alike(sides);
  // The baseline may be a whole cluster's, whose other machines are not missing from this run.
  const auto is_ours = [&](const Record& old) {
    return analysis::is_same_machine(old, sides[1].records.front());
  };
  if (std::ranges::any_of(sides[0].records, is_ours)) {
    std::erase_if(sides[0].records, std::not_fn(is_ours));
  } else if (analysis::are_strangers(sides)) {
    shown = report::describe(analysis::line_up(sides));
    return kExitUnproven;
  }
  analysis::Comparison comparison = analysis::compare(sides[0], sides[1], baseline.thresholds);
  comparison.unreadable = baseline.inputs.problems;
  const int exit_code = settle_verdict(comparison.verdict, comparison.unreadable);
  shown = report::describe(comparison);
  return exit_code;
}

/// The run as its reports show it. It carries the verdict of any comparison, so that no report is
/// green beside an exit code that is not.
Record as_reported(Record record, const std::optional<report::Document>& comparison, int compared) {
  if (compared == kExitOk) return record;
  const bool regressed = compared == kExitFailed;
  record.findings.push_back({.id = "baseline-not-met",
                             .severity = regressed ? Severity::error : Severity::warning,
                             .summary = regressed
                                            ? "the run is worse than its baseline"
                                            : "the run could not be judged against its baseline",
                             .evidence = comparison ? Strings{comparison->summary} : Strings{},
                             .verdict = regressed ? Verdict::fail : Verdict::unproven});
  record.verdict = std::max(record.verdict, regressed ? Verdict::fail : Verdict::unproven);
  return record;
}

report::Document describe_with(const report::Records& run,
                               const std::optional<report::Document>& comparison) {
  report::Document document = report::describe(run);
  if (!comparison) return document;
  for (report::Section section : comparison->sections) {
    section.title += " (against the baseline)";
    document.sections.push_back(std::move(section));
  }
  return document;
}

/// For what is said beside a redacted record: its path, or why there is none.
std::string anonymous_text(const std::string& text) {
  return run::anonymous({.label = text, .host = {.name = platform::host_name()}})
      .label.value_or("");
}

bool prints_json(const Arguments& arguments) {
  return arguments.has("--json") || arguments.text("--out") == kStandardOutput;
}

/// Where --out saves the record, if it names a file or a directory.
std::optional<std::string> read_destination(const Arguments& arguments) {
  std::optional<std::string> path = arguments.text("--out");
  if (path == kStandardOutput && arguments.has("--markdown"))
    throw UsageError("--out - and --markdown contradict each other.");
  if (!path || path == kStandardOutput) return std::nullopt;
  if (arguments.has("--no-save")) throw UsageError("--out and --no-save contradict each other.");
  if (platform::is_directory(*path)) return path;
  if (const auto spec = arguments.text("--spec");
      spec && platform::real_path(*spec) == platform::real_path(*path))
    throw UsageError(fmt::format("--out and --spec both name {}.", *path));
  if (format_of_extension(*path).value_or(Format::json) != Format::json) {
    complain(fmt::format(
        "--out saves the record, as JSON. For the format that the name suggests, use --report {}",
        *path));
  }
  return path;
}

/// With each range, such as "0-3", as its indices. A UUID has eight digits before its first dash.
Strings read_devices(const Arguments& arguments) {
  constexpr std::size_t kMostDigits = 3;
  const auto is_index = [](const std::string& text) {
    return !text.empty() && text.size() <= kMostDigits &&
           text.find_first_not_of("0123456789") == std::string::npos;
  };
  Strings devices;
  for (const std::string& item : arguments.list("--devices")) {
    const Strings ends = split(item, '-');
    if (ends.size() != 2 || !std::ranges::all_of(ends, is_index)) {
      add_once(devices, item);
      continue;
    }
    const int first = std::stoi(ends[0]);
    const int last = std::stoi(ends[1]);
    if (first > last) {
      throw UsageError(
          fmt::format("--devices {} runs backwards. Did you mean {}-{}?", item, last, first));
    }
    for (int index = first; index <= last; ++index) add_once(devices, std::to_string(index));
  }
  return devices;
}

run::RunOptions read_run_options(const Arguments& arguments) {
  return {.host_root = arguments.directory("--host-root").value_or(""),
          .destination = read_destination(arguments),
          .saves = !arguments.has("--no-save") && arguments.text("--out") != kStandardOutput,
          .redacts = arguments.has("--redact"),
          .runs_frameworks = arguments.has("--run-frameworks")};
}

}  // namespace

std::vector<Flag> recording_flags(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"--json", "", "Print the record as JSON, and nothing else"},
       {"--out", "PATH", "Save the record to this file, in this directory, or with - print it"},
       report_flag(),
       {"--no-save", "", "Save no record"},
       {"--label", "TEXT", "A name for this run, kept in the record"},
       {"--redact", "", "Replace host names, user names and UUIDs, and remove serial numbers"},
       {"--devices", "LIST",
        "Only these GPUs: nvidia-smi's indices, such as 0-3,6, UUIDs or bus ids"},
       {"--env", "PREFIX", "Use the libraries of this venv, conda environment or toolkit"},
       {"--host-root", "DIR", "Read proc, sys, dev and etc from here"},
       {"--strict", "", "Fail on a warning or an absent library"},
       {"--timeout", "SECONDS",
        fmt::format("For each step (default {:g})", worker::Limits().step_seconds)},
       {"--deadline", "SECONDS", "For the whole run"}});
  return own;
}

std::vector<Flag> measuring_flags(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"--only", "GLOBS", "Run only the ids that match, such as 'sm.*,cublas.gemm'"},
       {"--skip", "GLOBS", "Leave out the ids that match"},
       {"--require", "LIST", "Fail without these libraries: " + join(kOptionalLibraries, ", ")},
       {"--expect-gpus", "N", "Fail unless exactly this many GPUs are accessible"},
       {"--seed", "N", "Repeat the inputs of an earlier run"},
       {"--baseline", "PATH", "Then compare the run with this record, or directory of records"},
       threshold_flag(),
       spec_flag()});
  return recording_flags(std::move(own));
}

Flag experimental_flag() {
  return {"--experimental", "",
          "Also run the kernels that no hardware has confirmed; they never fail a GPU"};
}

Request read_request(const Arguments& arguments) {
  constexpr std::int64_t kMostGpus = 4096;
  const auto seed = arguments.integer("--seed", 0, std::numeric_limits<std::uint32_t>::max());
  Request request{.only = arguments.list("--only"),
                  .skip = arguments.list("--skip"),
                  .devices = read_devices(arguments),
                  .expect_gpus = arguments.integer("--expect-gpus", 1, kMostGpus),
                  .env = arguments.directory("--env"),
                  .strict = arguments.has("--strict"),
                  .seed = seed ? static_cast<std::uint32_t>(*seed) : std::random_device()()};
  if (arguments.has("--experimental")) request.experimental = true;
  for (const std::string& library : arguments.list("--require")) {
    if (!contains(kOptionalLibraries, lower_case(library))) {
      throw UsageError(fmt::format("--require takes {}, not '{}'.{}",
                                   join_as_prose(kOptionalLibraries), library,
                                   suggestion(library, kOptionalLibraries)));
    }
    request.require.push_back(lower_case(library));
  }
  return request;
}

worker::Limits read_limits(const Arguments& arguments) {
  worker::Limits limits;
  limits.step_seconds = arguments.seconds("--timeout").value_or(limits.step_seconds);
  if (const auto seconds = arguments.seconds("--deadline"))
    limits.deadline = seconds_from_now(*seconds);
  return limits;
}

int exit_code_of(const Record& record) {
  if (platform::stop_signal() != 0) return kExitSignal + platform::stop_signal();
  return record.verdict != Verdict::fail && verdict::has_own_error(record)
             ? kExitDefect
             : exit_code_of(record.verdict);
}

std::string render_record(const Record& record, const Arguments& arguments,
                          const std::string& saved_to) {
  if (prints_json(arguments)) return to_json(record);
  if (arguments.has("--markdown"))
    return report::to_markdown(report::describe(report::Records{run::anonymous(record)}));
  report::Document document = report::describe(record);
  for (report::Section& section : document.sections)
    section.is_detail &= !arguments.has("--verbose");
  document.saved_to = record.redacted ? anonymous_text(saved_to) : saved_to;
  return as_text(document);
}

int run_and_print(const std::string& command, const Request& request, const Arguments& arguments) {
  return run_and_print(command, request, arguments, read_spec(arguments));
}

int run_and_print(const std::string& command, const Request& request, const Arguments& arguments,
                  std::optional<verdict::Spec> spec) {
  Record record{.command = command, .label = arguments.text("--label"), .request = request};
  const ReportFiles reports(arguments);
  run::RunOptions options = read_run_options(arguments);
  options.spec = std::move(spec);
  options.program = {arguments.program, prints_json(arguments) || arguments.has("--markdown")};
  std::optional<Baseline> baseline = read_baseline(command, arguments);
  options.limits = read_limits(arguments);
  run::SavedRecord saved;
  try {
    report::LiveProgress progress;
    saved = run::record_run(record, options, [&](const auto& gpus) { progress.show(gpus); });
  } catch (const UsageError& error) {
    throw options.redacts ? UsageError(anonymous_text(error.what())) : error;
  }
  if (saved.error && options.redacts) saved.error = anonymous_text(*saved.error);
  int exit_code = exit_code_of(record);
  if (saved.error) {
    complain("the record could not be saved: " + *saved.error);
    exit_code = after_loss(exit_code);
  }
  std::optional<report::Document> comparison;
  const int compared = baseline && platform::stop_signal() == 0
                           ? compare_with(*baseline, record, comparison)
                           : kExitOk;
  if (exit_code == kExitOk || compared == kExitFailed) exit_code = compared;
  const auto report_in = [&](Format format) {
    if (format == Format::json) return to_json(record);
    const report::Records run = {as_reported(record, comparison, compared)};
    return render(run, format, [&] { return describe_with(run, comparison); });
  };
  exit_code = reports.write(report_in, exit_code);
  std::string text = render_record(record, arguments, saved.path);
  if (comparison && prints_json(arguments)) {
    platform::print(platform::Output::error, as_text(*comparison, platform::Output::error));
  } else if (comparison) {
    text += '\n' + as_text(*comparison);
  }
  return print_result(text, exit_code);
}

}  // namespace gpuproof::cli
