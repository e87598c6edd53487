#pragma once

#include <array>
#include <cmath>
#include <functional>

#include "validate/stress/batches.h"
#include "validate/stress/pacer.h"

namespace gpuproof::validate {

/// Runs batches on fresh input, or under `--replay` all on the same.
class Pipeline {
 public:
  Pipeline(StepContext& context, Batches& batches);

  /// Keeps the GPU busy until `is_done`, which is told how long a batch takes. At least one runs.
  void run(Pacer& pacer, const std::function<bool(double)>& is_done);
  /// The same until that share of the time slice has passed.
  void run_until(Pacer& pacer, double share);
  /// One batch of about that length, waited for and checked.
  void run_once(Pacer& pacer, double seconds);

 private:
  struct Slot {
    Owned<CUevent> began;
    Owned<CUevent> ended;
    Batch batch{};
    double work = 0;
  };
  /// Grows the batch from one unit. Until it is long, its overheads would spoil a rate.
  double calibrate(Pacer& pacer);
  void enqueue(int slot, double seconds);
  double collect(int slot, Pacer& pacer, bool counts);

  StepContext& context_;
  const Gpu& gpu_;
  Batches& batches_;
  std::optional<Batch> replayed_;
  std::array<Slot, Batches::kSlots> slots_;
  double seconds_per_unit_ = INFINITY;
};

}  // namespace gpuproof::validate
