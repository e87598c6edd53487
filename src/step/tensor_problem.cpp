#include "step/tensor_problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "kernels/arithmetic.h"
#include "step/words.h"

namespace gpuproof {
namespace {

using kernels::kDepthWords;

/// `value` is exact in the format.
u64 encode(kernels::Format format, double value) {
  if (format.exponent_bits == 0) return static_cast<u32>(static_cast<int>(value)) & 0xff;
  if (value == 0) return 0;
  const int bias = (1 << (format.exponent_bits - 1)) - 1;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // A normal number's leading one carries into its exponent.
  const auto significand = static_cast<u64>(
      std::ldexp(std::abs(value), static_cast<int>(format.fraction_bits) - exponent));
  const u64 sign = value < 0 ? 1U << format.exponent_bits : 0;
  return ((sign | static_cast<u64>(exponent + bias - 1)) << format.fraction_bits) + significand;
}

/// As the kernels' comparable_bits gives them.
u32 sum_bits(const TensorElement& element, double sum) {
  if (!element.is_floating_point()) return static_cast<u32>(static_cast<int>(sum));
  if (element.width() == 64) return kernels::fold(0, std::bit_cast<u64>(sum));
  return std::bit_cast<u32>(static_cast<float>(sum));
}

double draw_value(const TensorElement& element, u32 random) {
  constexpr std::array kFp4Sizes = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  if (element.width() == 4) return (random % 16 < 8 ? 1 : -1) * kFp4Sizes.at(random % 8);
  const int most = (1 << element.bits) - 1;
  return static_cast<int>(random % (2 * most + 1)) - most;
}

/// The rows of A, or the columns of B.
struct Operand {
  TensorElement element;
  std::vector<double> stored;
  std::vector<u32> metadata;
  /// What `stored` and `metadata` stand for: scaled, and with the zeros of a sparse A.
  std::vector<double> values;

  Operand(const TensorElement& of, u32 lines, u32 depth, u32 seed) : element(of) {
    for (const u32 word : pattern_words(std::size_t{lines} * depth, seed))
      stored.push_back(draw_value(of, word));
    values = stored;
    if (of.scaling.blocks != 0) scale(pattern_words(lines, scramble(seed)));
    if (depth < of.depth()) spread(pattern_words(stored.size() / 2, scramble(seed)));
  }

  /// The scales are so near each other that a sum needs at most 19 bits.
  void scale(std::span<const u32> random_for_lines) {
    using Scales = std::array<std::pair<u32, double>, 4>;
    constexpr Scales kUe8m0 = {{{126, 0.5}, {127, 1}, {128, 2}, {128, 2}}};
    constexpr Scales kUe4m3 = {{{0x30, 0.5}, {0x34, 0.75}, {0x38, 1}, {0x3c, 1.5}}};
    const Scales& scales = element.scaling.is_ue4m3 ? kUe4m3 : kUe8m0;
    auto value = values.begin();
    for (const u32 random : random_for_lines) {
      metadata.push_back(0);
      for (u32 block = 0; block < element.scaling.blocks; ++block) {
        const auto [code, factor] = scales.at(random >> 8 * block & 3);
        metadata.back() |= code << 8 * block;
        for (u32 k = 0; k < element.depth() / element.scaling.blocks; ++k) *value++ *= factor;
      }
    }
  }

  /// Gives each two stored values two of four places, in their order.
  void spread(std::span<const u32> random_for_pairs) {
    constexpr std::array<std::pair<u32, u32>, 6> kPlaces = {
        {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}};
    constexpr std::size_t kPairsPerWord = 8;
    values.assign(2 * stored.size(), 0);
    metadata.assign(random_for_pairs.size() / kPairsPerWord, 0);
    for (std::size_t pair = 0; pair < random_for_pairs.size(); ++pair) {
      const auto [first, second] = kPlaces.at(random_for_pairs[pair] % kPlaces.size());
      values[4 * pair + first] = stored[2 * pair];
      values[4 * pair + second] = stored[2 * pair + 1];
      metadata[pair / kPairsPerWord] |= (first | second << 2) << (pair % kPairsPerWord * 4);
    }
  }

  std::vector<u32> packed(int sign) const {
    const u32 width = element.width();
    std::vector<u32> words(stored.size() * width / 32);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const u64 code = encode(element.format, sign * stored[i]) << (i * width % 32);
      words[i * width / 32] |= static_cast<u32>(code);
      if (width == 64) words[2 * i + 1] = static_cast<u32>(code >> 32);
    }
    return words;
  }
};

/// The row and the column of D.
std::pair<u32, u32> place_of(TensorLayout layout, u32 thread, u32 index) {
  if (layout == TensorLayout::whole_row) return {thread, index};
  if (layout == TensorLayout::m16n8)
    return {TensorShape::row_of(thread, index), TensorShape::column_of(thread, index)};
  const u32 quarter = thread % 16 / 4;
  return {quarter % 2 * 8 + thread / 16 * 4 + (index & 2) + (thread & 1),
          index / 8 * 16 + quarter / 2 * 8 + (index & 5) + (thread & 2)};
}

/// What each thread of a group should leave.
std::vector<u32> expected_words(const TensorShape& shape, const Operand& a, const Operand& b,
                                u32 iterations) {
  const u32 depth = a.element.depth();
  std::vector<u32> words;
  for (u32 thread = 0; thread < shape.group_threads; ++thread) {
    const auto element_of_d = [&](u32 index) {
      const auto [row, column] = place_of(shape.layout, thread, index);
      double sum = 0;
      for (u32 k = 0; k < depth; ++k)
        sum += a.values[row * depth + k] * b.values[column * depth + k];
      return sum_bits(a.element, sum);
    };
    u32 folded = iterations * element_of_d(0);
    for (u32 index = 0; index < shape.rows() * shape.columns() / shape.group_threads; ++index)
      folded = kernels::fold(folded, element_of_d(index));
    words.push_back(folded);
  }
  return words;
}

}  // namespace

std::string TensorKind::instruction() const {
  return fmt::format("{} {}", element.name, shape.instruction);
}

KnownAnswer TensorKind::make_problem(u32 seed, u32 iterations) const {
  const Operand a(element, shape.rows(), element.stored_depth(), seed);
  const Operand b(element, shape.columns(), element.depth(), scramble(~seed));
  KnownAnswer known;
  for (const std::vector<u32>& words :
       {a.packed(1), a.packed(-1), b.packed(1), a.metadata, b.metadata})
    known.input.insert(known.input.end(), words.begin(), words.end());
  for (const std::vector<u32> group = expected_words(shape, a, b, iterations);
       known.answer.size() < shape.block_threads;)
    known.answer.insert(known.answer.end(), group.begin(), group.end());
  return known;
}

kernels::TensorArguments TensorKind::arguments(const u32* input, u32* folded,
                                               kernels::BlockPlace* places, u32 iterations) const {
  const u32 words_of_a = shape.rows() * kDepthWords;
  const u32 words_of_b = shape.columns() * element.depth() * element.width() / 32;
  return {.a = input,
          .negated_a = input + words_of_a,
          .b = input + 2 * words_of_a,
          .folded = folded,
          .places = places,
          .iterations = iterations,
          .metadata = input + 2 * words_of_a + words_of_b};
}

double TensorKind::operations(Grid grid, u32 iterations) const {
  const double groups = static_cast<double>(grid.size()) / shape.group_threads;
  const double products = groups * (1 + 2.0 * shape.pairs_per_iteration * iterations);
  return 2 * products * shape.rows() * shape.columns() * element.depth();
}

}  // namespace gpuproof
