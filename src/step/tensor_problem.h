// The questions that the tensor kernels are asked, and the host's answers.
#pragma once

#include <span>
#include "catalog/peaks.h"
#include "kernels/numbers.h"
#include "kernels/tensor.h"
#include "step/sm_tally.h"

namespace gpuproof {

/// Each block of a row of A, or of a column of B, is multiplied by a scale of its own.
struct BlockScaling {
  u32 blocks = 0;         ///< in a row
  bool is_ue4m3 = false;  ///< or UE8M0, which is a power of two
};

/// Operands are whole numbers of up to `bits` bits: as many as leave every sum exact. FP8 sums keep
/// only about 13 bits on some GPUs. FP4 takes all its values.
struct TensorElement {
  const char* name;
  Operation operation;
  kernels::Format format;  ///< with no exponent, two's complement
  int bits;
  BlockScaling scaling{};
  bool is_sparse = false;  ///< A is, by 2:4

  u32 width() const { return 1 + format.exponent_bits + format.fraction_bits; }
  u32 per_word() const { return 32 / width(); }
  /// How many values a row of A holds, and how many a column of B.
  u32 stored_depth() const { return 32 * kernels::kDepthWords / width(); }
  u32 depth() const { return is_sparse ? 2 * stored_depth() : stored_depth(); }
  bool is_floating_point() const { return format.exponent_bits != 0; }
};

/// Which elements of D a thread holds.
enum class TensorLayout { m16n8, m8n8k4, whole_row };

struct TensorShape {
  const char* instruction;
  u32 block_threads;
  u32 group_threads;  ///< that share one product
  u32 tiles;
  u32 pairs_per_iteration;
  TensorLayout layout = TensorLayout::m16n8;

  u32 rows() const { return layout == TensorLayout::whole_row ? group_threads : group_threads / 2; }
  u32 columns() const { return 8 * tiles; }
  /// Where in D a thread of a group has its element `index`, in the layout m16n8.
  static u32 row_of(u32 thread, u32 index) {
    return thread / 32 * 16 + thread % 32 / 4 + index / 2 % 2 * 8;
  }
  static u32 column_of(u32 thread, u32 index) { return index / 4 * 8 + thread % 4 * 2 + index % 2; }
};

/// One instruction on one number format.
struct TensorKind {
  const char* id;
  Kernel<kernels::TensorArguments> kernel;
  TensorShape shape;
  TensorElement element;
  bool (*exists_on)(Version capability);

  /// "FP16 mma.sync".
  std::string instruction() const;
  KnownAnswer make_problem(u32 seed, u32 iterations) const;
  /// For one of `tensor_kinds` with a floating-point format: operands with random significands, and
  /// a TensorEvidence from each thread as the answer.
  KnownAnswer make_full_width_problem(u32 seed, u32 iterations) const;
  /// The same with operands that sweep the format's exponents.
  KnownAnswer make_swept_problem(u32 seed, u32 iterations) const;
  /// `input` holds that of `make_problem`, in device memory.
  kernels::TensorArguments arguments(const u32* input, u32* folded, kernels::BlockPlace* places,
                                     u32 iterations) const;
  double operations(Grid grid, u32 iterations) const;
};

/// Those that run by default.
std::span<const TensorKind> tensor_kinds();
/// Those that no GPU has run, and that only --experimental does.
std::span<const TensorKind> experimental_tensor_kinds();

}  // namespace gpuproof
