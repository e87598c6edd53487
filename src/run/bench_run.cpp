#include "run/runs.h"

#include <climits>

#include "run/last_steps.h"
#include "run/rounds.h"
#include "run/second_try.h"
#include "run/steps.h"
#include "run/supervisor.h"
#include "run/user_commands.h"
#include "verdict/verdict.h"
#include "worker/registry.h"

namespace gpuproof::run {
namespace {

using RoundsById = std::map<std::string, Rounds>;

RoundsById run_rounds(GpuRunner& runner, const StepList& steps) {
  const Request& request = runner.supervisor.record.request;
  const int total = *request.rounds * static_cast<int>(steps.size());
  RoundsById rounds;
  int done = 0;
  for (int round = 1; round <= *request.rounds; ++round) {
    for (const Step* step : steps) {
      runner.set_progress(fmt::format("round {}: {}", round, step->id), done++, total);
      Rounds& so_far = rounds[step->id];
      if (so_far.wants_more() && *request.rounds - round < step->most_rounds.value_or(INT_MAX))
        so_far.add(runner.run(*step, *request.quick ? Effort::quick : Effort::thorough));
    }
    // Variation between processes is what a later comparison must know.
    runner.retire_worker();
  }
  return rounds;
}

void run_benchmarks(GpuRunner& runner, const StepList& steps) {
  const RoundsById rounds = run_rounds(runner, steps);
  Device& device = runner.device;
  for (const Step* chosen : steps) {
    const Step& step = *chosen;
    Outcome outcome = rounds.at(step.id).combined();
    verdict::note_shared_metrics(outcome.metrics, device);
    verdict::rate(outcome.check, outcome.metrics, device, runner.supervisor.record.host);
    if (step.judged_by_speed && outcome.check.status != Status::skip) {
      // A second try decides the verdict, and the results stay those of the rounds.
      const Check judged = judge_speed(runner, step, outcome).check;
      if (judged.status != Status::pass) outcome.check = judged;
    }
    *find_by_id(device.checks, step.id) = outcome.check;
    device.metrics.insert(device.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());
    for (const Curve& curve : outcome.curves) {
      (device.curves ? *device.curves : device.curves.emplace()).push_back(curve);
    }
  }
}

void bench_gpu(GpuRunner& runner) {
  const Request& request = runner.supervisor.record.request;
  StepList steps;
  for (const Step& step : worker::bench_steps()) {
    if (step.reach != Reach::gpu) continue;
    runner.device.checks.push_back(unselected_check(step, request));
    if (is_selected(step, request) && !runs_last(step, runner.supervisor)) steps.push_back(&step);
  }
  run_benchmarks(runner, steps);
  consult_reference_checks(worker::bench_steps(), runner.device);
  run_user_commands(runner);
}

}  // namespace

void run_bench(Record& record, const worker::Limits& limits, const ProgressListener& listener) {
  check_selection(worker::bench_steps(), record.request);
  // Links are measured one at a time, and eight GPUs have 56 of them.
  constexpr int kMostLinkRounds = 3;
  Supervisor supervisor(record, limits);
  supervisor.run_on_each_gpu(bench_gpu, listener);
  run_links(supervisor, worker::bench_steps(), std::min(*record.request.rounds, kMostLinkRounds),
            listener);
  run_last_steps(supervisor, worker::bench_steps(), run_benchmarks, listener);
  supervisor.finish();
}

}  // namespace gpuproof::run
