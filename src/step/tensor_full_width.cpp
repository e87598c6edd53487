// Tensor problems whose sums round. How tensor cores round is not documented, so only agreement
// between SMs finds a small error. The host's bound is loose, and shows that the work was done.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "step/reals.h"
#include "step/swept_sum.h"
#include "step/tensor_problem.h"

namespace gpuproof {
namespace {

/// The rows of A, or the columns of B, with any sign and significand.
struct FullWidthOperand {
  kernels::Format format;
  u32 depth;
  std::vector<u32> codes;
  std::vector<double> values;

  /// `code_at` takes the line and k.
  template <class Codes>
  FullWidthOperand(const TensorElement& element, u32 lines, Codes code_at)
      : format(element.format), depth(kernels::kDepthWords * element.per_word()) {
    const u32 used = ~0U << sweep_of(element.operation, format, 0).unused_bits;
    for (u32 i = 0; i < lines * depth; ++i) {
      codes.push_back(static_cast<u32>(code_at(i / depth, i % depth)) & used);
      values.push_back(value_of(format, codes.back()));
    }
  }

  u32 sign_bit() const { return 1U << (format.exponent_bits + format.fraction_bits); }
  std::span<const double> line(u32 index) const {
    return std::span(values).subspan(std::size_t{index} * depth, depth);
  }

  void append_to(std::vector<u32>& words, bool negated) const {
    const u32 per_word = 4 / format.bytes;
    for (u32 i = 0; i < codes.size(); ++i) {
      if (i % per_word == 0) words.push_back(0);
      words.back() |= (negated ? codes[i] ^ sign_bit() : codes[i])
                      << (i % per_word * 32 / per_word);
    }
  }
};

struct Interval {
  double middle = 0;
  double radius = 0;
};

/// What the host knows of one thread's TensorEvidence.
struct ExpectedEvidence {
  std::optional<u32> over_iterations;
  Interval first_product;
  Interval largest;
};

ExpectedEvidence expect_evidence(const TensorKind& kind, const FullWidthOperand& a,
                                 const FullWidthOperand& b, u32 thread, u32 iterations) {
  const Operation operation = kind.element.operation;
  ExpectedEvidence expected;
  double magnitude = 0;
  double underflow = 0;
  for (u32 index = 0; index < 4 * kind.shape.tiles; ++index) {
    const u32 column = TensorShape::column_of(thread, index);
    const SweptSum sum =
        swept_sum(operation, a.format, a.line(TensorShape::row_of(thread, index)), b.line(column));
    if (index == 0 && column == 0)
      expected.over_iterations = iterations * std::bit_cast<u32>(static_cast<float>(sum.value));
    if (index == kernels::kSampledElement) expected.first_product = {sum.value, sum.tolerance};
    expected.largest.middle = std::max(expected.largest.middle, std::abs(sum.value));
    magnitude = std::max(magnitude, sum.magnitude);
    underflow = std::max(underflow, sum.underflow);
  }
  // Errors compound, but no sum outgrows its terms, so the bound is finite however long the launch.
  const double per_product = (a.depth + 1) * roundoff_of(operation);
  const double products = 1 + 2.0 * kind.shape.pairs_per_iteration * iterations;
  expected.largest.radius =
      magnitude * std::min(std::expm1(products * per_product), 2 * products) + products * underflow;
  return expected;
}

std::optional<std::string> find_violation(const ExpectedEvidence& expected,
                                          const kernels::TensorEvidence& evidence) {
  const auto outside = [](const char* what, u32 bits,
                          Interval interval) -> std::optional<std::string> {
    const auto value = std::bit_cast<float>(bits);
    if (within(value, interval.middle, interval.radius)) return std::nullopt;
    return fmt::format("{} should be {:.7g} within {:.1e} and is {:.7g}", what, interval.middle,
                       interval.radius, value);
  };
  if (auto text = outside("first product", evidence.first_product, expected.first_product))
    return text;
  if (auto text = outside("largest result", evidence.largest, expected.largest)) return text;
  if (expected.over_iterations.value_or(evidence.over_iterations) == evidence.over_iterations)
    return std::nullopt;
  return fmt::format("sum over the iterations should be {:#010x} and is {:#010x}",
                     *expected.over_iterations, evidence.over_iterations);
}

/// A unit vector as B's first column makes D's exact at any precision, so it counts the iterations.
u64 unit_vector_code(kernels::Format format, bool is_one) {
  return is_one ? ((1U << (format.exponent_bits - 1)) - 1) << format.fraction_bits : 0;
}

KnownAnswer problem_of(const TensorKind& kind, const FullWidthOperand& a, const FullWidthOperand& b,
                       u32 iterations) {
  KnownAnswer known;
  a.append_to(known.input, false);
  a.append_to(known.input, true);
  b.append_to(known.input, false);
  std::vector<ExpectedEvidence> group(kind.shape.group_threads);
  for (u32 thread = 0; thread < group.size(); ++thread)
    group[thread] = expect_evidence(kind, a, b, thread, iterations);

  known.find_violation = [group = std::move(group), name = kind.instruction()](
                             std::span<const u32> answer) -> std::optional<std::string> {
    std::vector<kernels::TensorEvidence> threads(answer.size_bytes() /
                                                 sizeof(kernels::TensorEvidence));
    std::memcpy(threads.data(), answer.data(), answer.size_bytes());
    for (std::size_t thread = 0; thread < threads.size(); ++thread) {
      if (const auto text = find_violation(group[thread % group.size()], threads[thread]))
        return fmt::format("in {}, thread {}'s {}", name, thread, *text);
    }
    return std::nullopt;
  };
  return known;
}

}  // namespace

KnownAnswer TensorKind::make_full_width_problem(u32 seed, u32 iterations) const {
  const kernels::Format format = element.format;
  const u32 depth = kernels::kDepthWords * element.per_word();
  const FullWidthOperand a(element, shape.rows(), [&](u32 row, u32 k) {
    return kernels::number_code(format, seed, row * depth + k);
  });
  const FullWidthOperand b(element, shape.columns(), [&](u32 column, u32 k) {
    return column == 0 ? unit_vector_code(format, k == 0)
                       : kernels::number_code(format, scramble(~seed), column * depth + k);
  });
  return problem_of(*this, a, b, iterations);
}

KnownAnswer TensorKind::make_swept_problem(u32 seed, u32 iterations) const {
  const kernels::Format format = element.format;
  const kernels::Sweep sweep = sweep_of(element.operation, format, seed);
  // What the unit vector picks from A is near one, and is kept out of the other sums.
  const u32 unit = seed % (kernels::kDepthWords * element.per_word());
  const FullWidthOperand a(element, shape.rows(), [&](u32 row, u32 k) {
    return k == unit ? kernels::number_code(format, scramble(~seed), row)
                     : kernels::swept_code(sweep, kernels::Side::a, row, k);
  });
  const FullWidthOperand b(element, shape.columns(), [&](u32 column, u32 k) {
    return column == 0 || k == unit ? unit_vector_code(format, column == 0 && k == unit)
                                    : kernels::swept_code(sweep, kernels::Side::b, column, k);
  });
  return problem_of(*this, a, b, iterations);
}

}  // namespace gpuproof
