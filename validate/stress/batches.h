#pragma once

#include <optional>
#include <string>

#include "step/context.h"
#include "step/load_input.h"

namespace gpuproof::validate {

/// With its phase, this decides all of a batch's input.
struct Batch {
  u32 seed = 0;
  u32 size = 0;  ///< units of work
};

/// Work whose results the host checks while the GPU is busy with the next batch. Each of the two
/// slots has buffers of its own.
class Batches {
 public:
  static constexpr int kSlots = 2;

  virtual ~Batches() = default;
  /// Tells it from the other work of its load, in a LoadInput.
  virtual std::string phase() const = 0;
  virtual u32 largest_size() const = 0;
  virtual u32 draw_seed(StepContext& context) const { return context.fresh_seed(); }
  /// Does the host's part, which is kept out of the GPU's time.
  virtual void prepare(int slot, Batch batch) = 0;
  /// Queues that work and the download of its results, and returns the operations in it.
  virtual double enqueue(int slot) = 0;
  /// Throws Failure for what is wrong in this batch.
  virtual void check(int slot) = 0;
};

/// Checks a batch that has ended in `stream`. If it is wrong it is run again at once, and `check`
/// gets its input and whether that repeats, before the first Failure is thrown.
void check_or_rerun(const Gpu& gpu, CUstream stream, Batches& batches, int slot, Batch batch,
                    Check& check);

/// The only input that the time slice may run, under `--replay`.
std::optional<LoadInput> replayed_input(const StepContext& context);

/// Which of a load's phases that input is for. Throws Skip if none, since no other may stand in.
std::size_t find_replayed_phase(const LoadInput& input, const Strings& phases);

}  // namespace gpuproof::validate
