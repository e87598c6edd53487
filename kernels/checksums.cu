#include "kernels/checksums.h"
#include "kernels/loop_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

__device__ u32 half_bits(int number) {
  if (number == 0) return 0;
  const u32 single = bits_of(static_cast<float>(number));
  constexpr u32 kBiasDifference = (127 - 15) << 10;
  return (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - kBiasDifference);
}

__device__ u32 two_halves(u32 random, u32 first, u32 bits) {
  return half_bits(small_number(random, first, bits)) |
         half_bits(small_number(random, first + 1, bits)) << 16;
}

/// What is no whole number in range, NaN included, counts as a value that no right result has.
__device__ u32 as_whole_number(u32 bits) {
  const float value = real_from_bits(bits);
  const int whole = value > -16777216.0F && value < 16777216.0F ? static_cast<int>(value) : 0;
  return static_cast<float>(whole) == value ? static_cast<u32>(whole) : 0x40000001U;
}

/// The numbers that fill 64 bits of a line, from `k` on.
__device__ u64 packed_swept_numbers(const SweptArguments& args, u32 line, u32 k) {
  const u32 bits = 8 * args.sweep.format.bytes;
  u64 packed = 0;
#pragma unroll 1
  for (u32 shift = 0; shift < 64; shift += bits)
    packed |= swept_code(args.sweep, args.side, line, k++) << shift;
  return packed;
}

__device__ u32 sum_over_warp(u32 sum) {
#pragma unroll
  for (u32 mask = 16; mask != 0; mask /= 2) sum += warp_read_xor(sum, mask);
  return sum;
}

}  // namespace

extern "C" __global__ void fill_small_numbers(SmallNumberArguments args) {
  const u32 low = pattern_word(args.seed, 2ULL * thread_in_grid());
  const u32 high = pattern_word(args.seed, 2ULL * thread_in_grid() + 1);
  store_quad(args.data + thread_in_grid(),
             {two_halves(low, 0, args.bits), two_halves(low, 2, args.bits),
              two_halves(high, 0, args.bits), two_halves(high, 2, args.bits)});
}

extern "C" __global__ void sum_columns(ChecksumArguments args) {
  const u32 column = thread_in_grid() / 32;
  const Quad* quads = args.columns + static_cast<u64>(column) * (args.rows / 4);
  u32 sum = 0;
#pragma unroll 4
  for (u32 quad = threadIdx.x % 32; quad < args.rows / 4; quad += 32) {
    const Quad seen = load_quad(quads + quad);
    sum += row_weight(args.seed, 4 * quad) *
           (as_whole_number(seen.x) + 3 * as_whole_number(seen.y) + 5 * as_whole_number(seen.z) +
            7 * as_whole_number(seen.w));
  }
  sum = sum_over_warp(sum);
  if (threadIdx.x % 32 == 0) args.sums[column] = sum;
}

extern "C" __global__ void fill_swept_numbers(SweptArguments args) {
  const u32 per_quad = 16 / args.sweep.format.bytes;
  const u32 line = thread_in_grid() * per_quad / args.lines;
  const u32 k = thread_in_grid() * per_quad % args.lines;
  if (line >= args.lines) return;
  const u64 low = packed_swept_numbers(args, line, k);
  const u64 high = packed_swept_numbers(args, line, k + per_quad / 2);
  store_quad(args.data + thread_in_grid(), {static_cast<u32>(low), static_cast<u32>(low >> 32),
                                            static_cast<u32>(high), static_cast<u32>(high >> 32)});
}

extern "C" __global__ void digest_columns(DigestArguments args) {
  const u32 column = thread_in_grid() / 32;
  const Quad* quads = args.columns + static_cast<u64>(column) * args.quads_per_column;
  u32 digest = 0;
#pragma unroll 4
  for (u32 quad = threadIdx.x % 32; quad < args.quads_per_column; quad += 32)
    digest += digest_of(load_quad(quads + quad), quad);
  digest = sum_over_warp(digest);
  if (threadIdx.x % 32 == 0) args.digests[column] = digest;
}

}  // namespace kernels
}  // namespace gpuproof
