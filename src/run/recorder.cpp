#include "run/recorder.h"

#include <algorithm>

#include "doctor/facts/collectors.h"
#include "doctor/python/frameworks.h"
#include "record/io.h"
#include "record/queries.h"
#include "run/gpu_runner.h"
#include "run/runs.h"
#include "run/steps.h"
#include "util/usage_error.h"
#include "util/version.h"
#include "verdict/verdict.h"

namespace gpuproof::run {
namespace {

/// A framework picks its own libraries, so ours would prove nothing about it, and slowly.
Strings checks_for(const Request& request) {
  Strings ids = {kContextCheck, "kernel.native"};
  PythonEnvironment python =
      doctor::find_python_environment(request.env).value_or(PythonEnvironment{});
  doctor::list_frameworks(python);
  if (std::none_of(python.frameworks.begin(), python.frameworks.end(),
                   [](const Framework& it) { return it.build == "cuda"; })) {
    ids.insert(ids.end(), {"runtime.async", "cublas.gemm", "cudnn.conv"});
    for (const Step& step : worker::verify_steps()) {
      if (step.advisory_unless_required) ids.push_back(step.id);
    }
  }
  return ids;
}

void try_gpu(GpuRunner& runner, const Strings& ids) {
  std::vector<Check>& checks = runner.device.checks;
  const auto run = [&](const std::string& id) {
    runner.set_progress(id, static_cast<int>(checks.size()), static_cast<int>(ids.size()) + 1);
    checks.push_back(runner.run(worker::step_named(id), Effort::brief).check);
  };
  const auto advisory = std::ranges::find_if(
      ids, [](const std::string& id) { return worker::step_named(id).advisory_unless_required; });
  std::for_each(ids.begin(), advisory, run);
  if (checks[1].skip_reason == SkipReason::build_limit) run("kernel.jit");
  run("speed.link");  // only under load does the link show its speed
  std::for_each(advisory, ids.end(), run);
}

void run_doctor(Record& record, RunOptions options, const ProgressListener& listener) {
  if (!options.program.words.empty()) {
    run_program(record, options.program, options.limits);
    options.limits.deadline.reset();  // it was the program's
  }
  {
    const Strings ids = checks_for(record.request);
    Supervisor supervisor(record, options.limits);
    supervisor.run_on_each_gpu([&](GpuRunner& runner) { try_gpu(runner, ids); }, listener);
    try_gpus_together(supervisor);
    supervisor.finish();
  }
  doctor::collect_machine_facts(record, options.host_root);
  doctor::describe_system(*record.facts, options.host_root);
  if (options.runs_frameworks) run_frameworks(record, options.limits);
}

bool was_cut_short(const Record& record) {
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (check.skip_reason == SkipReason::out_of_time && !is_advisory(check)) return true;
    }
  }
  return record.devices.empty() && !record.stack.cuda_failure;
}

/// Judges and saves a run, as it stands or at its end. Each save replaces the one before.
class Recorder {
 public:
  explicit Recorder(const RunOptions& options)
      : options_(options), kernel_log_(options.host_root) {}

  void judge(Record& record) {
    record.seconds = seconds_since(began_);
    kernel_log_.add_xids(record);
    doctor::collect_interconnect_facts(record, options_.host_root);
    verdict::judge_record(record);
  }

  SavedRecord conclude(Record& record) {
    judge(record);
    if (options_.spec && record.unfinished != true)
      verdict::set_acceptance(record, verdict::judge_run(*options_.spec, record));
    if (options_.redacts) record = anonymous(record);
    if (!options_.saves) return {};
    try {
      path_ = save_record(record, path_ ? path_ : options_.destination);
      return {*path_};
    } catch (const std::runtime_error& error) {
      return {"", error.what()};
    }
  }

  void save_unfinished(Record so_far) {
    if (!options_.saves) return;
    so_far.unfinished = true;
    const SavedRecord saved = conclude(so_far);
    // A disk that fills up later must not end the run, and the last save reports it.
    if (saved.error && !path_)
      throw UsageError(
          fmt::format("the record cannot be saved: {}. Give --out or --no-save.", *saved.error));
  }

 private:
  const RunOptions& options_;
  doctor::KernelLogWatch kernel_log_;
  Instant began_ = Clock::now();
  std::optional<std::string> path_;
};

}  // namespace

SavedRecord record_run(Record& record, const RunOptions& options,
                       const ProgressListener& listener) {
  record.started_at = platform::utc_now();
  record.tool.version = tool_version();
  Recorder recorder(options);
  platform::catch_stop_signals();
  platform::stay_awake();
  record.host = doctor::collect_host_facts(options.host_root);

  const worker::Limits& limits = options.limits;
  if (record.command == "verify") run_verify(record, limits, listener);
  if (record.command == "bench") run_bench(record, limits, listener);
  if (record.command == "doctor") run_doctor(record, options, listener);
  if (record.command == "stress")
    run_stress(record, limits, listener,
               [&](Record so_far) { recorder.save_unfinished(std::move(so_far)); });
  if (options.work) {
    options.work(record, [&](Record so_far) {
      doctor::collect_machine_facts(so_far, options.host_root);
      recorder.judge(so_far);
      return so_far.findings;
    });
  }

  doctor::collect_machine_facts(record, options.host_root);
  if (platform::stop_signal() != 0) {
    record.stopped_by = "signal";
  } else if (limits.stopped() && was_cut_short(record)) {
    record.stopped_by = "deadline";
  }
  return recorder.conclude(record);
}

Record anonymous(const Record& record) {
  return record.redacted ? record
                         : redacted(record, platform::user_name(), platform::home_directory());
}

}  // namespace gpuproof::run
