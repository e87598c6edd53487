#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <set>

#include "step/load_input.h"
#include "step/number_buffer.h"
#include "step/swept_sum.h"
#include "step/tensor_problem.h"

namespace gpuproof {
namespace {

using kernels::Side;

struct Swept {
  Operation operation;
  kernels::Format format;
  double largest_sum;
};
constexpr Swept kSwept[] = {
    {Operation::tensor_fp8, kFp8Format, 0x1p30},    {Operation::tensor_fp16, kFp16Format, 0x1p45},
    {Operation::tensor_bf16, kBf16Format, 0x1p100}, {Operation::tensor_tf32, kFp32Format, 0x1p100},
    {Operation::fp32, kFp32Format, 0x1p100},        {Operation::gemm_fp64, kFp64Format, 0x1p700}};

std::vector<double> line_of(const Swept& swept, u32 seed, Side side, u32 line, u32 depth) {
  std::vector<double> values;
  for (u32 k = 0; k < depth; ++k) {
    const kernels::Sweep sweep = sweep_of(swept.operation, swept.format, seed);
    values.push_back(value_of(swept.format, kernels::swept_code(sweep, side, line, k)));
  }
  return values;
}

TEST(Swept, CodesHaveTheirValues) {
  EXPECT_EQ(value_of(kFp8Format, 0x7e), 448);
  EXPECT_EQ(value_of(kFp8Format, 0x81), -0x1p-9);
  EXPECT_EQ(value_of(kFp16Format, 0x7bff), 65504);
  EXPECT_EQ(value_of(kFp16Format, 0x03ff), 0x1p-14 - 0x1p-24);
  EXPECT_EQ(value_of(kBf16Format, 1), 0x1p-133);
  EXPECT_EQ(value_of(kFp32Format, std::bit_cast<u32>(-3.1e-40F)), -3.1e-40F);
  EXPECT_EQ(value_of(kFp64Format, 1), 0x1p-1074);
  EXPECT_EQ(value_of({1, 0, 7}, 0x80), -128);
  EXPECT_EQ(value_of({4, 0, 31}, 0xfffffffe), -2);
}

// A tensor kernel's smallest A has 16 rows of 32 bytes, and the default run has about 20 launches.
TEST(Swept, EverySignAndExponentComesAndNoInfinityOrNan) {
  for (const Swept& swept : kSwept) {
    const kernels::Format format = swept.format;
    const u32 depth = format.bytes == 8 ? 4096 : 32 / format.bytes;
    const u32 top = kernels::top_exponent(format);
    std::set<u64> seen;
    for (u32 i = 0; i < (format.bytes == 8 ? 16 : 20 * 16 * 2); ++i) {
      const kernels::Sweep sweep = sweep_of(swept.operation, format, scramble(i / 32));
      for (u32 k = 0; k < depth; ++k) {
        const u64 code = kernels::swept_code(sweep, i % 2 == 0 ? Side::a : Side::b, i / 2 % 16, k);
        if (value_of(format, code) != 0) seen.insert(code >> format.fraction_bits);
        ASSERT_LE(code >> format.fraction_bits & ((1U << format.exponent_bits) - 1), top);
        ASSERT_FALSE(format.bytes == 1 && (code & 0x7f) == 0x7f);
      }
    }
    EXPECT_GE(static_cast<double>(seen.size()), 0.97 * 2 * (top + 1)) << top;
    EXPECT_TRUE(seen.contains(0) && seen.contains(top)) << top;
  }
}

TEST(Swept, LongSumsAreFiniteAndZeroIsOutsideTheirBound) {
  for (const Swept& swept : kSwept) {
    int outside = 0;
    for (u32 line = 0; line < 64; ++line) {
      const SweptSum sum =
          swept_sum(swept.operation, swept.format, line_of(swept, line, Side::a, line, 4096),
                    line_of(swept, line, Side::b, line, 4096));
      EXPECT_LT(sum.magnitude, swept.largest_sum);
      outside += std::abs(sum.value) > sum.tolerance ? 1 : 0;
    }
    EXPECT_GE(outside, 6) << swept.format.fraction_bits;
  }
}

/// A worse accumulator than any that is known: it flushes what is subnormal, aligns each group of
/// 32 terms to the largest, and cuts all of them off after so many bits.
double add_up_badly(const std::vector<double>& a, const std::vector<double>& b, double least,
                    int bits) {
  double sum = 0;
  for (std::size_t first = 0; first < a.size(); first += 32) {
    std::vector<double> terms = {sum};
    double largest = std::max(std::abs(sum), 0x1p-300);
    for (std::size_t k = first; k < first + 32; ++k) {
      terms.push_back(std::min(std::abs(a[k]), std::abs(b[k])) < least ? 0 : a[k] * b[k]);
      largest =
          std::max(largest, std::max(std::abs(a[k]), least) * std::max(std::abs(b[k]), least));
    }
    const double last_place = std::ldexp(1.0, std::ilogb(largest) + 1 - bits);
    sum = 0;
    for (const double term : terms) sum += std::trunc(term / last_place) * last_place;
    if (std::abs(sum) < 0x1p-126) sum = 0;
  }
  return sum;
}

TEST(Swept, AShortAccumulatorThatFlushesIsWithinTheBound) {
  for (const auto& [swept, least, bits] :
       {std::tuple(kSwept[0], 0x1p-6, 12), {kSwept[1], 0x1p-14, 20}, {kSwept[2], 0x1p-126, 20}}) {
    for (u32 seed = 0; seed < 600; ++seed) {
      const u32 depth = seed < 30 ? 4096 : 32;
      const auto a = line_of(swept, seed, Side::a, seed, depth);
      const auto b = line_of(swept, seed, Side::b, seed / 4, depth);
      const SweptSum sum = swept_sum(swept.operation, swept.format, a, b);
      ASSERT_NEAR(add_up_badly(a, b, least, bits), sum.value, sum.tolerance) << bits << " " << seed;
    }
  }
}

TEST(Swept, NeitherZerosNorNanPassForATensorKernel) {
  for (const TensorKind& kind : tensor_kinds()) {
    if (!kind.element.is_floating_point()) continue;
    const KnownAnswer known = kind.make_swept_problem(7, 1000);
    for (const u32 word : {0U, kPoison})
      EXPECT_TRUE(known.find_violation(std::vector<u32>(4 * kind.shape.block_threads, word)));
  }
}

TEST(LoadInput, ReadsWhatItWritesAndNothingElse) {
  const std::string text = "compute.tensor:wgmma.fp16.full-width:f9c4e1f7:3120";
  EXPECT_EQ(LoadInput::parse(text).value_or(LoadInput{}).text(), text);
  for (const char* bad : {"", "a:b:00000001", "a:b:00000001:0", "a:b:-0000001:1", "a:b:1:1",
                          "a::00000001:1", "a:<b>:00000001:1", "a:b:00000001:4294967296"}) {
    EXPECT_FALSE(LoadInput::parse(bad)) << bad;
  }
}

}  // namespace
}  // namespace gpuproof
