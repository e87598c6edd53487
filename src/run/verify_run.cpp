#include "run/runs.h"

#include <algorithm>

#include "run/last_steps.h"
#include "run/second_try.h"
#include "run/steps.h"
#include "run/supervisor.h"
#include "run/user_commands.h"
#include "worker/registry.h"

namespace gpuproof::run {
namespace {

void run_checks(GpuRunner& runner, const StepList& steps) {
  Device& device = runner.device;
  int done = 0;
  for (const Step* step : steps) {
    runner.set_progress(step->id, done++, static_cast<int>(steps.size()));
    Outcome outcome = runner.run(*step, Effort::brief);
    if (step->judged_by_speed) outcome = judge_brief_speed(runner, *step, outcome);
    *find_by_id(device.checks, step->id) = outcome.check;
    device.metrics.insert(device.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());
  }
}

void verify_gpu(GpuRunner& runner) {
  const Request& request = runner.supervisor.record.request;
  Device& device = runner.device;
  StepList steps;
  for (const Step& step : worker::verify_steps()) {
    if (step.reach != Reach::gpu) continue;
    device.checks.push_back(unselected_check(step, request));
    if (is_selected(step, request) && !runs_last(step, runner.supervisor)) steps.push_back(&step);
  }
  // An advisory step that hangs must not use up the time of those that count, nor an experiment
  // spoil the GPU for them. Otherwise the registry's order needs the fewest workers.
  std::ranges::stable_partition(steps, [&](const Step* step) {
    return runner.supervisor.limits.deadline ? !is_advisory(*step, request) : !step->experimental;
  });
  run_checks(runner, steps);
  consult_reference_checks(worker::verify_steps(), device);
  run_user_commands(runner);
}

}  // namespace

void run_verify(Record& record, const worker::Limits& limits, const ProgressListener& listener) {
  check_selection(worker::verify_steps(), record.request);
  Supervisor supervisor(record, limits);
  supervisor.run_on_each_gpu(verify_gpu, listener);
  run_links(supervisor, worker::verify_steps(), 1, listener);
  run_last_steps(supervisor, worker::verify_steps(), run_checks, listener);
  supervisor.finish();
}

}  // namespace gpuproof::run
