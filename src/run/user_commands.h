// The user's own commands, from --also. docs/own-kernels.md describes them.
#pragma once

#include "run/gpu_runner.h"

namespace gpuproof::run {

/// Runs each command of the request on the runner's GPU, once for each round, and adds its check
/// and its metrics to the device. Our own steps come first, so that no command disturbs them.
void run_user_commands(GpuRunner& runner);

}  // namespace gpuproof::run
