// Kernels that keep the tensor cores full, from registers or shared memory. Layouts are from the
// PTX ISA's "Matrix Fragments" sections and from CUTLASS 4.2's cute/atom/mma_traits_*.hpp.
//
// Each computes D = A B once, and then on every iteration adds -A B and A B by turns. So D stays
// small enough to be exact on every kind of tensor core, while any wrong product stays in it. D's
// first element is also added up after each iteration, which shows that all the iterations were
// made. Full-width operands draw more power, but round; TensorEvidence is for them.
#pragma once

#include "kernels/kernel.h"
#include "kernels/units.h"

namespace gpuproof {
namespace kernels {

/// A row of A and a column of B are this many words, whatever the type that is packed in them.
constexpr u32 kDepthWords = 8;

/// mma.sync: each warp multiplies 16 rows by 8 tiles of 8 columns.
constexpr u32 kMmaThreads = 256;
constexpr u32 kMmaTiles = 8;
constexpr u32 kMmaPairsPerIteration = 4;

/// wgmma: a block is one group of four warps, which multiplies 64 rows by 32 tiles at once.
constexpr u32 kWgmmaThreads = 128;
constexpr u32 kWgmmaTiles = 32;
constexpr u32 kWgmmaPairsPerIteration = 8;

/// tcgen05: one thread multiplies 128 rows by 32 tiles in tensor memory, and then each thread reads
/// one row. The pairs are many, because the tensor cores rest between iterations.
constexpr u32 kTcgen05Threads = 128;
constexpr u32 kTcgen05Tiles = 32;
constexpr u32 kTcgen05PairsPerIteration = 64;
/// An iteration takes about 10 us. A block that has waited this long for one gives up, and all its
/// threads leave kGaveUp.
constexpr u32 kTcgen05MostWaitMs = 100;
constexpr u32 kGaveUp = 0xfffaff5a;

/// What a thread leaves where the host cannot predict `folded`.
struct TensorEvidence {
  u32 folded;
  u32 over_iterations;
  u32 first_product;  ///< the thread's element kSampledElement, before the first iteration
  u32 largest;        ///< the largest size among its elements at the end; a NaN beats all
};
constexpr u32 kSampledElement = 3;

/// A thread holds four elements of each tile of D. Lane l of warp w in its group has rows
/// 16 w + l / 4 and 8 below that, and of each row the columns 2 (l % 4) and the next. Only m8n8k4
/// and tcgen05 differ.
struct TensorArguments {
  const u32* a;
  const u32* negated_a;
  const u32* b;
  u32*
      folded;  ///< for each thread: the sum over the iterations, and then its elements of D, folded
  BlockPlace* places;
  u32 iterations;
  TensorEvidence* evidence = nullptr;  ///< if given, it takes the place of `folded`
  /// A word for each row of A, and then for each column of B. For block scaling it has a byte for
  /// the scale of each block. For a sparse A it has two bits for each value: its place among four.
  const u32* metadata = nullptr;
};
GPUPROOF_KERNEL(tensor_sm75, mma_fp16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm75, mma_int8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm80, mma_bf16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm80, mma_tf32, TensorArguments);
GPUPROOF_KERNEL(tensor_sm89, mma_fp8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm90a, wgmma_fp16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm90a, wgmma_fp8, TensorArguments);

// No GPU has run these.
GPUPROOF_KERNEL(tensor_sm70, mma_fp16_m8n8k4, TensorArguments);
GPUPROOF_KERNEL(tensor_fp64, mma_fp64, TensorArguments);
/// A holds only the two values of each four that are not zero, so B's columns are twice as long.
GPUPROOF_KERNEL(tensor_sparse, mma_sparse_fp16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm90a, wgmma_bf16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm90a, wgmma_tf32, TensorArguments);
GPUPROOF_KERNEL(tensor_sm90a, wgmma_int8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_fp16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_bf16, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_tf32, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_int8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_fp8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm100a, tcgen05_mma_nvfp4, TensorArguments);
GPUPROOF_KERNEL(tensor_sm120a, mma_mxfp8, TensorArguments);
GPUPROOF_KERNEL(tensor_sm120a, mma_mxfp4, TensorArguments);
GPUPROOF_KERNEL(tensor_sm120a, mma_nvfp4, TensorArguments);

}  // namespace kernels
}  // namespace gpuproof
