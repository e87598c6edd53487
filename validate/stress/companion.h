#pragma once

#include <array>
#include <optional>
#include <string>

#include "validate/stress/block_load.h"

namespace gpuproof::validate {

/// The compute load that runs in a second stream beside one that only moves data, and so keeps the
/// GPU at its power limit. It does nothing if the time slice names none.
///
/// Its wrong answers go to the outcome's `companion_check`, and the other load goes on alone.
class Companion {
 public:
  /// The share of its time slice for which the other load runs alone, to have its speed measured.
  static constexpr double kShareAlone = 0.15;

  /// Takes all the memory that it needs.
  Companion(StepContext& context, Pacer& pacer);

  /// Ends the pacer's measuring and begins to run, unless there is no load or it has begun.
  void start();
  /// Comes before each launch or copy on the GPU's own stream, with the bytes that it moves.
  void accompany(double bytes);
  /// Checks what is still running. Returns words for the other load's detail.
  std::string finish();

 private:
  struct Slot {
    Owned<CUevent> began;
    Owned<CUevent> ended;
    Batch batch{};  ///< of no size if it is not in flight
  };
  void launch(double seconds);
  void collect(int slot);
  /// Later work in `waiting` comes after all that is now in `first`.
  void order_streams(CUstream first, CUstream waiting) const;

  StepContext& context_;
  const Gpu& gpu_;
  Pacer& pacer_;
  Check check_;
  Owned<CUstream> stream_;
  Owned<CUevent> fence_;
  std::optional<BlockBatches> batches_;
  std::array<Slot, Batches::kSlots> slots_;
  int next_slot_ = 0;
  double bytes_per_second_ = 0;  // of the other load alone
  std::optional<double> seconds_per_iteration_;
  double seconds_ahead_ = 0;  // by which the last launch should outlast the other load's work
};

}  // namespace gpuproof::validate
