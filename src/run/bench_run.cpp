#include "run/runs.h"

#include <climits>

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

RoundsById run_rounds(GpuRunner& runner, const std::vector<const Step*>& steps) {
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

void bench_gpu(GpuRunner& runner) {
  std::vector<const Step*> selected;
  for (const Step& step : worker::bench_steps()) {
    if (step.reach == Reach::gpu && is_selected(step, runner.supervisor.record.request))
      selected.push_back(&step);
  }
  const RoundsById rounds = run_rounds(runner, selected);

  Device& device = runner.device;
  for (const Step& step : worker::bench_steps()) {
    if (step.reach != Reach::gpu) continue;
    if (!rounds.contains(step.id)) {
      device.checks.push_back(unselected_check(step, runner.supervisor.record.request));
      continue;
    }
    Outcome outcome = rounds.at(step.id).combined();
    verdict::note_shared_metrics(outcome.metrics, device);
    verdict::rate(outcome.check, outcome.metrics, device, runner.supervisor.record.host);
    if (step.judged_by_speed && outcome.check.status != Status::skip) {
      // A second try decides the verdict, and the results stay those of the rounds.
      const Check judged = judge_speed(runner, step, outcome).check;
      if (judged.status != Status::pass) outcome.check = judged;
    }
    device.checks.push_back(outcome.check);
    device.metrics.insert(device.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());
    for (const Curve& curve : outcome.curves) {
      (device.curves ? *device.curves : device.curves.emplace()).push_back(curve);
    }
  }
  consult_reference_checks(worker::bench_steps(), device);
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
  supervisor.finish();
}

}  // namespace gpuproof::run
