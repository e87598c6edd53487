// The steps of libraries that nobody required come after all others, the links too, wherever they
// could otherwise change a result that counts.
#pragma once

#include "run/supervisor.h"
#include "step/step.h"

namespace gpuproof::run {

/// A hang would use up a deadline, and in `bench` the libraries would hold memory in some rounds
/// only. Elsewhere they spare a worker by running in their place.
bool runs_last(const Step& step, const Supervisor& supervisor);

using StepList = std::vector<const Step*>;

/// Has `work` run the selected ones of `steps` on each GPU that can still take work. Their checks
/// are already among the device's, to be replaced.
void run_last_steps(Supervisor& supervisor, const std::vector<Step>& steps,
                    const std::function<void(GpuRunner&, const StepList&)>& work,
                    const ProgressListener& listener);

}  // namespace gpuproof::run
