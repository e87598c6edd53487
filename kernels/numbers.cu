#include "kernels/loop_frame.h"
#include "kernels/numbers.h"

namespace gpuproof {
namespace kernels {
namespace {

/// The numbers that fill the array's 64-bit word `index`.
__device__ u64 packed_numbers(const NumberArguments& args, u64 index) {
  const u32 count = 8 / args.format.bytes;
  u64 packed = 0;
  for (u32 i = 0; i < count; ++i) {
    packed |= number_code(args.format, args.seed, index * count + i) << (8 * args.format.bytes * i);
  }
  return packed;
}

__device__ bool are_finite(Format format, u32 low, u32 high) {
  const u64 packed = static_cast<u64>(high) << 32 | low;
  const u64 ones = (1ULL << format.exponent_bits) - 1;
  for (u32 shift = format.fraction_bits; shift < 64; shift += 8 * format.bytes) {
    if ((packed >> shift & ones) == ones) return false;
  }
  return true;
}

}  // namespace

extern "C" __global__ void fill_numbers(NumberArguments args) {
  const u64 index = thread_in_grid();
  if (index >= args.quads) return;
  const u64 low = packed_numbers(args, 2 * index);
  const u64 high = packed_numbers(args, 2 * index + 1);
  store_quad(args.data + index, {static_cast<u32>(low), static_cast<u32>(low >> 32),
                                 static_cast<u32>(high), static_cast<u32>(high >> 32)});
}

extern "C" __global__ void count_finite(NumberArguments args) {
  bool finite = false;
  if (thread_in_grid() < args.quads) {
    const Quad quad = load_quad(args.data + thread_in_grid());
    finite = are_finite(args.format, quad.x, quad.y) && are_finite(args.format, quad.z, quad.w);
  }
  const u64 count = count_ones(warp_ballot(finite));
  if (threadIdx.x % 32 == 0) atomic_add(args.finite_quads, count);
}

extern "C" __global__ void count_written(WrittenArguments args) {
  bool written = false;
  if (thread_in_grid() < args.quads) {
    const Quad quad = load_quad(args.data + thread_in_grid());
    written = quad.x != args.poison && quad.y != args.poison && quad.z != args.poison &&
              quad.w != args.poison;
  }
  const u64 count = count_ones(warp_ballot(written));
  if (threadIdx.x % 32 == 0) atomic_add(args.written, count);
}

extern "C" __global__ void fill_stencil(StencilArguments args) {
  const u32 entry = thread_in_grid();
  if (entry <= args.stencil.rows) args.row_starts[entry] = static_cast<int>(entry * kStencilPoints);
  if (entry < args.stencil.rows * kStencilPoints)
    args.columns[entry] = static_cast<int>(stencil_column(args.stencil, entry));
}

}  // namespace kernels
}  // namespace gpuproof
