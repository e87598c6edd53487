#pragma once

#include <chrono>
#include <list>

#include "run/gpu_runner.h"
#include "run/load_history.h"
#include "run/timeline.h"

namespace gpuproof::run {

/// Stands for a load in a record that is saved while the run lasts.
Check unfinished_check(const std::string& id);

/// Takes one GPU through a stress run, in cycles in which each load has a time slice. There are at
/// least two, so that each load meets the GPU early and late. A load that has failed gives its time
/// to the others.
class StressRunner {
 public:
  explicit StressRunner(GpuRunner& runner);
  /// Returns why a low speed would be no fault of the GPU's, if it would not.
  std::optional<std::string> run();

 private:
  void run_cycle(std::uint32_t cycle, double seconds);
  std::optional<std::string> find_slowdown_reason();
  std::optional<std::uint64_t> resident_bytes();
  LoadHistory* find_companion();
  void run_time_slice(LoadHistory& load, TimeSlice time_slice);
  void add_outcome(LoadHistory& load, Outcome outcome);
  void hear(LoadHistory& load, const Heartbeat& heartbeat, const std::optional<Readings>& readings);
  void show(const std::string& load, const Heartbeat& heartbeat, const Readings& readings);
  std::uint64_t errors() const;
  /// Brings the device up to date, and has it saved. While the run lasts, nothing has passed yet.
  void write_up(bool has_ended);
  void add_power();

  GpuRunner& runner_;
  Device& device_;
  const Request& request_;
  double duration_;
  double elapsed_ = 0;  // under load
  std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  bool is_gpu_clock_ahead_ = false;  // of the host's, in the last cycle
  double health_read_at_ = 0;
  std::uint64_t heartbeats_ = 0;
  std::uint64_t heartbeats_with_newcomers_ = 0;
  std::optional<unsigned> temperature_;
  std::optional<std::string> slowdown_reason_;
  Check context_check_;
  std::list<LoadHistory> loads_;
  Timeline timeline_;
};

}  // namespace gpuproof::run
