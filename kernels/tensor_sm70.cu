// Volta's only mma.sync, which Turing has too. See CUTLASS's SM70_8x8x4_F32F16F16F32_TN.
#include "kernels/mma_intrinsics.h"
#include "kernels/tensor_frame.h"

namespace gpuproof {
namespace kernels {
namespace {

constexpr u32 kSteps = kDepthWords / 2;
constexpr u32 kSquares = kMmaTiles / 2;

/// A whole row of A or column of B.
struct Line {
  Pair steps[kSteps];
};

__device__ Line load_line(const u32* lines, u32 index) {
  const u32* words = lines + index * kDepthWords;
  Line line;
#pragma unroll
  for (u32 step = 0; step < kSteps; ++step)
    line.steps[step] = {words[2 * step], words[2 * step + 1]};
  return line;
}

}  // namespace

// Lanes 4 q to 4 q + 3 and the four from 16 + 4 q make product q, which is one quarter of a 16x16
// square of D.
extern "C" __global__ void mma_fp16_m8n8k4(TensorArguments args) {
  note_first_sm(args.places);
  const u32 quarter = threadIdx.x % 16 / 4;
  const u32 line = threadIdx.x % 4 + threadIdx.x % 32 / 16 * 4;
  const Line a = load_line(args.a, quarter % 2 * 8 + line);
  const Line negated_a = load_line(args.negated_a, quarter % 2 * 8 + line);
  Line b[kSquares];
  float d[8 * kSquares] = {};
#pragma unroll
  for (u32 square = 0; square < kSquares; ++square)
    b[square] = load_line(args.b, 16 * square + quarter / 2 * 8 + line);
  add_by_turns(args, d, a, negated_a, [&](const Line& left) {
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
#pragma unroll
      for (u32 square = 0; square < kSquares; ++square)
        multiply_fp16_m8n8k4(d + 8 * square, left.steps[step], b[square].steps[step]);
    }
  });
}

}  // namespace kernels
}  // namespace gpuproof
