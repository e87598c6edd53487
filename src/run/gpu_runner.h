#pragma once

#include "run/step_runner.h"
#include "run/steps.h"

namespace gpuproof::run {

/// Runs steps on one GPU, one after another, until it is clear that no further one could work.
class GpuRunner {
 public:
  GpuRunner(Supervisor& run_supervisor, Device& own_device);

  Supervisor& supervisor;
  Device& device;

  /// Whatever happens, the outcome has a check with the step's id.
  Outcome run(const Step& step, Effort effort);
  using HeartbeatListener = std::function<void(const Heartbeat&, const std::optional<Readings>&)>;
  /// The same for a load, whose deadline starts anew at each heartbeat.
  Outcome run(const Step& step, const TimeSlice& time_slice, const HeartbeatListener& listener);
  /// Ends the worker, so that the next step has a new process and until then we have no context.
  void retire_worker() { step_runner_.retire_worker(); }

  /// The check that any further work gets, if there is no use in trying it.
  std::optional<Check> obstacle() const;

  void set_progress(const std::string& step, int done, int total, const std::string& readings = "");
  Progress progress() const;
  /// Lets the supervisor save the device as it is now.
  void publish() { supervisor.publish(device); }
  void finish();

  /// Why CUDA never started on this GPU, if it did not.
  const std::optional<FailedStep>& start_failure() const { return start_failure_; }

 private:
  Outcome carry_out(const Step& step, Effort effort, const TimeSlice& time_slice,
                    const HeartbeatListener& listener);
  void attend(const worker::WorkerMessage& message, const HeartbeatListener& listener);
  void learn_from(std::vector<Metric>& metrics);
  void judge(const worker::WorkerResult& result, bool advisory, Check& check);
  void judge_lack_of_context(Check& check);

  StepRunner step_runner_{supervisor};
  std::optional<Check> obstacle_;  // what every further step gets
  std::optional<FailedStep> start_failure_;
  std::optional<Readings> load_readings_;  // of the last step
  bool has_failed_ = false;
  int hangs_in_a_row_ = 0;

  mutable std::mutex progress_mutex_;
  Progress progress_;
};

}  // namespace gpuproof::run
