#pragma once

#include <memory>

#include "run/supervisor.h"

namespace gpuproof::run {

using Group = std::vector<Device*>;

/// What narrows a worker's view to those GPUs, and has it load the chosen libraries.
platform::EnvironmentChanges worker_environment(const Supervisor& supervisor, Group visible);
/// `seen` is what a worker's CUDA says of the GPU.
void learn_about_device(Device& device, const Device& seen);
/// Without an id.
Check check_from(const worker::WorkerResult& result, bool gpu_is_shared);

/// Runs steps in a worker, on one GPU or several. A hang, a crash or a sticky error costs the step
/// in which it happens: the next one gets a new worker, as does one that needs another environment.
class StepRunner {
 public:
  explicit StepRunner(Supervisor& supervisor) : supervisor_(supervisor) {}

  /// The first of `gpus` is the step's own, and the worker sees all of `visible`. Whatever happens,
  /// the result's outcome has a check with the step's id.
  worker::WorkerResult run(const Step& step, const Group& gpus, const Group& visible, Effort effort,
                           const TimeSlice& time_slice = {}, const worker::Attendant& attend = {});
  /// For a step that `needs_second_worker`. Each of the two has the deadline to itself.
  worker::WorkerResult run_with_second_worker(const Step& step, Device& gpu);
  void retire_worker() { worker_.reset(); }
  /// Whether CUDA has started in any of its workers.
  bool has_started() const { return has_started_; }

 private:
  worker::WorkerResult ask(const worker::WorkerRequest& request,
                           const platform::EnvironmentChanges& environment,
                           const worker::Attendant& attend);
  bool has_company(Device& device);

  Supervisor& supervisor_;
  std::vector<std::uint32_t> handover_;
  std::unique_ptr<worker::Worker> worker_;
  platform::EnvironmentChanges environment_;  // of the worker
  bool has_started_ = false;
};

std::optional<std::string> why_no_second_worker(const Host& host, const Device& device);

}  // namespace gpuproof::run
