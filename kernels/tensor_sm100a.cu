// tcgen05. The descriptors are those of CUTLASS's cute/arch/mma_sm100_desc.hpp, and the scales lie
// as in its tmem_sf_frg.
#include "kernels/shared_operands.h"
#include "kernels/tcgen05_intrinsics.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

constexpr u32 kRows = kTcgen05Threads;
constexpr u32 kColumns = 8 * kTcgen05Tiles;
/// Makes a matrix descriptor of wgmma's into one of tcgen05's.
constexpr u64 kDescriptorVersion = 1ULL << 46;

/// What the sums are, as the instruction descriptor says it. With block scaling they are FP32, and
/// the field chooses among B's scales.
enum class Sums : u32 { scaled = 0, fp32 = 1, int32 = 2 };

/// Dense, with rows that run along k, and with UE4M3 scales if any. The kind of the instruction
/// decides what `format` means.
__device__ u32 instruction_descriptor(Sums sums, u32 format) {
  return static_cast<u32>(sums) << 4 | format << 7 | format << 10 | kColumns / 8 << 17 |
         kRows / 16 << 24;
}

struct Tcgen05Shared {
  SharedOperands<kRows, kColumns> operands;
  u64 barrier;
  u32 tensor_memory;
  bool gave_up;
};

__device__ u32 lanes_of_warp(u32 address) {
  return address + (threadIdx.x / 32 * 32 << 16);
}

/// A column holds the scales of 32 rows of A or columns of B, and each warp's lanes need a copy.
__device__ void store_scales(u32 address, const u32* scales) {
  for (u32 column = 0; column < (kRows + kColumns) / 32; ++column)
    store_tensor_memory(lanes_of_warp(address) + column, scales[32 * column + threadIdx.x % 32]);
}

/// The timer is read before the last try, so time in which the block was preempted does not count.
__device__ bool await_products(u64* barrier, u32 parity) {
  const u64 limit = global_nanoseconds() + kTcgen05MostWaitMs * 1000000ULL;
  for (bool is_late = false; !try_await_products(barrier, parity);
       is_late = global_nanoseconds() > limit) {
    if (is_late) return false;
  }
  return true;
}

/// By the whole block, of which one thread calls `issue`. False if the products did not finish.
template <class Issue>
__device__ bool run_products(Tcgen05Shared& shared, u32 phase, Issue issue) {
  sync_tensor_memory();
  if (threadIdx.x < 32 && is_elected()) {
    issue();
    commit_products(&shared.barrier);
    shared.gave_up = !await_products(&shared.barrier, phase % 2);
  }
  sync_tensor_memory();
  return !shared.gave_up;
}

/// Eight elements of this thread's row of D.
template <Sums kSums>
__device__ void load_sums(u32 (&sums)[8], u32 address) {
  load_tensor_memory(sums, lanes_of_warp(address));
#pragma unroll
  for (u32& sum : sums) sum = kSums == Sums::int32 ? sum : comparable_bits(real_from_bits(sum));
}

using IssueProduct = void (*)(const Tcgen05Product&, u64 a, bool accumulates);

/// Returns what this thread leaves.
template <IssueProduct kIssue, Sums kSums>
__device__ u32 add_by_turns(Tcgen05Shared& shared, const Tcgen05Product& product, u64 a,
                            u64 negated_a, u32 iterations) {
  if (!run_products(shared, 0, [&] { kIssue(product, a, false); })) return kGaveUp;
  u32 sums[8];
  u32 folded = 0;
#pragma unroll 1
  for (u32 iteration = 0; iteration < iterations; ++iteration) {
    const bool finished = run_products(shared, iteration + 1, [&] {
#pragma unroll 4
      for (u32 pair = 0; pair < kTcgen05PairsPerIteration; ++pair) {
        kIssue(product, negated_a, true);
        kIssue(product, a, true);
      }
    });
    if (!finished) return kGaveUp;
    load_sums<kSums>(sums, product.d);
    folded += sums[0];
  }
#pragma unroll 1
  for (u32 column = 0; column < kColumns; column += 8) {
    load_sums<kSums>(sums, product.d + column);
#pragma unroll
    for (const u32 sum : sums) folded = fold(folded, sum);
  }
  return folded;
}

template <IssueProduct kIssue, Sums kSums>
__device__ void run_tcgen05(const TensorArguments& args, u32 format) {
  // The scales follow the sums, and an allocation is a power of two.
  constexpr u32 kAllocated = kSums == Sums::scaled ? 2 * kColumns : kColumns;
  __shared__ Tcgen05Shared shared;
  note_first_sm(args.places);
  if (threadIdx.x < 32) allocate_tensor_memory(&shared.tensor_memory, kAllocated);
  if (threadIdx.x == 32) make_commit_barrier(&shared.barrier);
  const u64 a = stage<kRows>(shared.operands.a, args.a) | kDescriptorVersion;
  const u64 negated_a =
      stage<kRows>(shared.operands.negated_a, args.negated_a) | kDescriptorVersion;
  const u64 b = stage<kRows>(shared.operands.b, args.b) | kDescriptorVersion;
  publish_to_tensor_cores();
  sync_tensor_memory();

  const u32 d = shared.tensor_memory;
  const Tcgen05Product product = {instruction_descriptor(kSums, format), d, d + kColumns,
                                  d + kColumns + kRows / 32, b};
  if (kSums == Sums::scaled) store_scales(product.scales_of_a, args.metadata);
  args.folded[thread_in_grid()] =
      add_by_turns<kIssue, kSums>(shared, product, a, negated_a, args.iterations);
  sync_tensor_memory();
  if (threadIdx.x < 32) free_tensor_memory(d, kAllocated);
  note_last_sm(args.places);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_fp16(TensorArguments args) {
  run_tcgen05<issue_f16, Sums::fp32>(args, 0);
}

extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_bf16(TensorArguments args) {
  run_tcgen05<issue_f16, Sums::fp32>(args, 1);
}

extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_tf32(TensorArguments args) {
  run_tcgen05<issue_tf32, Sums::fp32>(args, 2);
}

#if __CUDA_ARCH__ != 1030
extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_int8(TensorArguments args) {
  run_tcgen05<issue_i8, Sums::int32>(args, 1);
}
#endif

extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_fp8(TensorArguments args) {
  run_tcgen05<issue_f8f6f4, Sums::fp32>(args, 0);
}

extern "C" __global__ void __launch_bounds__(kRows) tcgen05_mma_nvfp4(TensorArguments args) {
  run_tcgen05<issue_mxf4nvf4, Sums::scaled>(args, 1);
}

}  // namespace kernels
}  // namespace gpuproof
