#pragma once

#include <functional>
#include <utility>

#include "cuda/buffer.h"
#include "cuda/library_search.h"
#include "step/step.h"

namespace gpuproof {

/// How a step reaches the supervisor while it runs.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  /// Passes on the activity, with the outcome so far.
  virtual void announce(Phase phase, const std::string& activity) = 0;
  /// Waits until no other GPU is timing a transfer.
  virtual void claim_host_link() = 0;
  virtual void release_host_link() = 0;
  virtual void hand_over(const std::vector<u32>& words) = 0;
  /// Waits while the GPU's readings are taken.
  virtual void take_readings() = 0;
  /// Has them taken while the work goes on, and gives the step a new deadline. If the supervisor is
  /// still busy with the last heartbeat after `patience` seconds of it, this one is dropped: false.
  virtual bool report(const Heartbeat& heartbeat, std::optional<double> patience) = 0;
};

struct StepSettings {
  u32 seed = 0;
  Effort effort = Effort::brief;
  TimeSlice time_slice{};
  std::vector<u32> handover{};  ///< in a step's second worker, what the first gave
};

class StepContext {
 public:
  StepContext(Gpu& step_gpu, const LibrarySet& libraries, StepSettings step_settings,
              Outcome& step_outcome, StepObserver& observer)
      : gpu(step_gpu),
        settings(std::move(step_settings)),
        outcome(step_outcome),
        libraries_(libraries),
        observer_(observer) {}

  Gpu& gpu;
  const StepSettings settings;
  Outcome& outcome;
  /// For a step that reaches further than one GPU. Their contexts are not current.
  std::vector<Gpu*> peers;

  /// Another one each time; the run's seed, the GPUs, the step and its cycle decide the sequence.
  u32 fresh_seed();

  /// Names what comes next ("in cudnnCreate"), which is what a hang or a crash is then blamed on.
  void doing(const std::string& activity) { observer_.announce(Phase::running, activity); }
  /// The same for a library, whose slow loading is no fault of the GPU.
  void loading(const std::string& path) {
    observer_.announce(Phase::loading_library, "loading " + path);
  }

  /// False if the heartbeat was dropped so as not to leave the GPU waiting, as the last never is.
  bool report(const Heartbeat& heartbeat, bool is_last) {
    return observer_.report(
        heartbeat,
        is_last ? std::nullopt : std::optional(settings.time_slice.seconds_per_heartbeat));
  }

  /// Waits while a second worker runs this step on the same GPU, with those words in its settings.
  void hand_over(const std::vector<u32>& words) { observer_.hand_over(words); }

  /// GPUs share host links, so transfers are timed one GPU at a time.
  void with_host_link(const std::function<void()>& work);

  /// Has the clocks, power and link read while the work that `enqueue` queues runs again and again.
  /// It does so once in a step, and not in a brief one.
  void note_load(const std::function<void()>& enqueue);

  std::optional<std::string> library_path(const std::string& name) const;

 private:
  const LibrarySet& libraries_;
  StepObserver& observer_;
  u64 seeds_drawn_ = 0;
  bool load_noted_ = false;
};

}  // namespace gpuproof
