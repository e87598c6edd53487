#include "run/last_steps.h"

#include "run/gpu_runner.h"
#include "run/steps.h"

namespace gpuproof::run {
namespace {

/// What kept the earlier steps from the GPU, if anything did.
std::optional<Check> earlier_obstacle(const Device& device, const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    // A link may be blocked by the GPU at its other end.
    const Check* check = step.reach == Reach::gpu ? find_by_id(device.checks, step.id) : nullptr;
    if (check != nullptr && check->skip_reason == SkipReason::blocked) return *check;
  }
  const Check& context = device.checks.front();
  if (context.status == Status::pass) return std::nullopt;
  if (context.status == Status::skip) return context;
  return skipped_check("", SkipReason::blocked, "there is no context");
}

}  // namespace

bool runs_last(const Step& step, const Supervisor& supervisor) {
  const Record& record = supervisor.record;
  return step.advisory_unless_required && is_advisory(step, record.request) &&
         supervisor.libraries().paths.contains(step.library) &&
         (supervisor.limits.deadline || record.command == "bench");
}

void run_last_steps(Supervisor& supervisor, const std::vector<Step>& steps,
                    const std::function<void(GpuRunner&, const StepList&)>& work,
                    const ProgressListener& listener) {
  StepList last;
  for (const Step& step : steps) {
    if (runs_last(step, supervisor) && is_selected(step, supervisor.record.request))
      last.push_back(&step);
  }
  if (last.empty()) return;
  supervisor.run_on_each_gpu(
      [&](GpuRunner& runner) {
        std::optional<Check> obstacle = earlier_obstacle(runner.device, steps);
        if (!obstacle) return work(runner, last);
        obstacle->advisory = true;
        obstacle->seconds = 0;
        for (const Step* step : last) {
          obstacle->id = step->id;
          *find_by_id(runner.device.checks, step->id) = *obstacle;
        }
      },
      listener);
}

}  // namespace gpuproof::run
