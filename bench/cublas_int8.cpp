// The GEMM of cublas.cpp on random bytes, whose 32-bit sums are exact.
#include <cmath>

#include "kernels/pattern.h"
#include "step/library_use.h"
#include "step/metrics.h"
#include "step/number_buffer.h"
#include "step/output_hash.h"
#include "step/pattern_buffer.h"

namespace gpuproof::bench {
namespace {

int choose_int8_side(const Gpu& gpu) {
  constexpr double kMostSeconds = 0.012;
  constexpr double kBytesOfEachPlace = 1 + 1 + 4;
  const double rate = rate_for_sizing(Operation::tensor_int8, gpu.device());
  const auto memory = static_cast<double>(memory_budget(gpu.free_memory()));
  double side = 8192;
  while (side > 64 && (2 * side * side * side > rate * kMostSeconds ||
                       side * side * kBytesOfEachPlace > memory * 0.75)) {
    side /= 2;
  }
  return static_cast<int>(side);
}

void multiply_bytes(const CublasSession& cublas, int side, const void* a, const void* b, void* c) {
  const int one = 1;
  const int zero = 0;
  const Version version = cublas.api.version();
  const int status = cublas.api.gemm_ex.unchecked(
      cublas.handle(), Cublas::kTranspose, Cublas::kNoTranspose, side, side, side, &one, a,
      Cublas::kInt8, side, b, Cublas::kInt8, side, &zero, c, Cublas::kInt32, side,
      Cublas::int32_compute_type(version), Cublas::tensor_algorithm(version));
  if (status == Cublas::kNotSupported)
    throw Skip(SkipReason::not_applicable, "this cuBLAS has no INT8 GEMM for this GPU");
  cublas.api.gemm_ex.check(status);
}

/// Of column `first` of one pattern and column `second` of another.
int byte_dot_product(u32 a_seed, u32 b_seed, u64 side, u64 first, u64 second) {
  int sum = 0;
  for (u64 word = 0; word < side / 4; ++word) {
    const u32 a = pattern_word(a_seed, first * side / 4 + word);
    const u32 b = pattern_word(b_seed, second * side / 4 + word);
    for (int shift = 0; shift < 32; shift += 8)
      sum += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
  }
  return sum;
}

std::string measure_int8_gemm(StepContext& context) {
  constexpr int kSamples = 64;
  Gpu& gpu = context.gpu;
  if (gpu.capability() < Version{7, 2})
    throw Skip(SkipReason::not_applicable, "this GPU has no INT8 tensor cores");
  const CublasSession cublas(context);
  const int side = choose_int8_side(gpu);
  const std::size_t count = std::size_t{1} * side * side;
  const PatternBuffer a(gpu, count);
  const PatternBuffer b(gpu, count);
  const DeviceBuffer<int> c(gpu, count);
  const u32 a_seed = context.fresh_seed();
  const u32 b_seed = context.fresh_seed();
  a.fill_with_pattern(a_seed);
  b.fill_with_pattern(b_seed);
  c.fill(kFinitePoison);
  context.doing("in cuBLAS's GEMM");
  const Timing timing = DeviceTimer(context).bursts(
      [&] { multiply_bytes(cublas, side, a.data(), b.data(), c.data()); });

  expect_written(gpu, "the GEMM", c.address(), c.bytes(), kFinitePoison);
  for (int sample = 0; sample < kSamples; ++sample) {
    const std::size_t index = context.fresh_seed() % count;
    const int expected = byte_dot_product(a_seed, b_seed, side, index % side, index / side);
    if (const int result = c.download(index, 1).front(); result != expected) {
      throw Failure(
          fmt::format("the GEMM: element {} should be {} and is {}", index, expected, result));
    }
  }
  keep_hash(context, "cublas.int8", "A'B of side 128, INT8 into INT32", [&](OutputHasher& hasher) {
    constexpr int kSide = 128;
    const DeviceBuffer<u32> left(gpu, hash_operand_words(kFp8Format, kSide * kSide, 0));
    const DeviceBuffer<u32> right(gpu, hash_operand_words(kFp8Format, kSide * kSide, 1));
    const DeviceBuffer<int> sums(gpu, kSide * kSide);
    hasher.run(sums,
               [&] { multiply_bytes(cublas, kSide, left.data(), right.data(), sums.data()); });
  });

  Metric metric =
      rate_of(context, Operation::tensor_int8, 2 * std::pow(side, 3), timing, "2 m n k, dense");
  metric.workload = fmt::format("{0}x{0}x{0}", side);
  return report_metrics(context, {metric});
}

}  // namespace

Step int8_gemm_benchmark() {
  return benchmark_step("cublas.int8", "The same in INT8, with 32-bit sums", measure_int8_gemm,
                        "cublas");
}

}  // namespace gpuproof::bench
