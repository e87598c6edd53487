#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "cuda/library_search.h"
#include "run/nvml_watch.h"
#include "util/progress.h"

namespace gpuproof::run {

class GpuRunner;

/// Lets one GPU at a time use the links to the host. The turn is a lease, so that a GPU which hangs
/// during its turn does not hold up the others.
class HostLink {
 public:
  /// Waits for the turn, or until the run is stopped.
  void claim(const void* claimant, const worker::Limits& limits);
  /// Does nothing unless it is still that claimant's turn.
  void release(const void* claimant);

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  const void* holder_ = nullptr;
  Instant lease_end_;
};

/// Finds the accessible GPUs and runs work on all of them at once, filling in the record. It never
/// calls an NVIDIA library itself: workers do, within the limits.
class Supervisor {
 public:
  /// Fills in the record's stack and devices, as its request asks. Throws UsageError.
  Supervisor(Record& run_record, const worker::Limits& run_limits);

  /// Calls `work` for each GPU in a thread of its own, and `listener` in this one until all are
  /// done.
  void run_on_each_gpu(const std::function<void(GpuRunner&)>& work,
                       const ProgressListener& listener);

  /// The record as the runners have published it. For the listener.
  Record snapshot();
  /// Reads the health counters again, and completes the stack.
  void finish();

  /// While the runners run, each may change its own device and nothing else.
  Record& record;
  const worker::Limits& limits;
  HostLink host_link;
  NvmlWatch nvml;

  // For the runners, from any thread.

  const LibrarySet& libraries() const { return libraries_; }
  /// Why NVML cannot reach the GPU, if it cannot.
  std::optional<FailedStep> nvml_failure_of(const Device& device) const;
  void publish(const Device& device);
  /// Notes what a worker says of the stack.
  void absorb(const worker::WorkerMessage& message);

 private:
  void find_devices();
  void settle_start_failures(const std::vector<std::optional<FailedStep>>& failures);

  LibrarySet libraries_;
  std::map<std::optional<int>, FailedStep> unreachable_;  // by index
  std::mutex record_mutex_;
  Record published_;
  std::optional<worker::Worker>
      nccl_;  // which is only asked for its version, while the rest goes on
};

/// Runs those of `steps` that take several GPUs, once each GPU has run its own. Fills in the
/// record's links, and gives each GPU a check for each step. With one GPU it does nothing.
void run_links(Supervisor& supervisor, const std::vector<Step>& steps, int rounds,
               const ProgressListener& listener, const TimeSlice& time_slice = {});

/// For a run without links: notes if CUDA does not start in a process that sees all the GPUs.
void try_gpus_together(Supervisor& supervisor);

}  // namespace gpuproof::run
