#include "step/other_references.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "kernels/pattern.h"
#include "step/step.h"

namespace gpuproof {
namespace {

/// Philox4x32-10 (Salmon and others, Parallel Random Numbers: As Easy as 1, 2, 3).
std::array<u32, 4> philox_block(u64 key, u64 sequence, u64 place) {
  const auto low = [](u64 word) { return static_cast<u32>(word); };
  const auto high = [](u64 word) { return static_cast<u32>(word >> 32); };
  std::array block = {low(place), high(place), low(sequence), high(sequence)};
  for (u32 round = 0; round < 10; ++round) {
    const u64 first = u64{0xd2511f53} * block[0];
    const u64 second = u64{0xcd9e8d57} * block[2];
    block = {high(second) ^ block[1] ^ (low(key) + round * 0x9e3779b9U), low(second),
             high(first) ^ block[3] ^ (high(key) + round * 0xbb67ae85U), low(first)};
  }
  return block;
}

/// NaN if any is.
double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isnan(value)) return value;
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace

std::vector<std::complex<double>> fourier_transform(std::vector<std::complex<double>> points,
                                                    int sign) {
  // Stockham's form, which needs no bit reversal.
  const std::size_t half = points.size() / 2;
  std::vector<std::complex<double>> next(points.size());
  for (std::size_t stride = 1; stride <= half; stride *= 2) {
    for (std::size_t group = 0; group < half; group += stride) {
      const std::complex<double> twiddle = std::polar(
          1.0, sign * std::numbers::pi * static_cast<double>(group) / static_cast<double>(half));
      for (std::size_t i = group; i < group + stride; ++i) {
        next[group + i] = points[i] + points[i + half];
        next[group + i + stride] = (points[i] - points[i + half]) * twiddle;
      }
    }
    points.swap(next);
  }
  return points;
}

std::vector<u32> philox_words(u64 seed, u64 first, std::size_t count) {
  std::vector<u32> words(count);
  std::array<u32, 4> block = {};
  for (std::size_t i = 0; i < count; ++i) {
    const u64 word = first + i;
    if (i == 0 || word % 4 == 0)
      block = philox_block(seed, word / 4 % kPhiloxSequences, word / 4 / kPhiloxSequences);
    words[i] = block.at(word % 4);
  }
  return words;
}

RaggedRows::RaggedRows(u32 seed) : starts(1, 0) {
  constexpr u32 kLongestShortRow = 40;
  const int full_row = static_cast<int>(seed % kRows);
  for (int row = 0; row < kRows; ++row) {
    const int length =
        row == full_row ? kColumns : static_cast<int>(pattern_word(seed, row) % kLongestShortRow);
    // One entry from each of so many equal stretches of the row.
    for (int entry = 0; entry < length; ++entry) {
      const int stretch = kColumns / length;
      columns.push_back(entry * stretch +
                        static_cast<int>(pattern_word(~seed, columns.size()) % stretch));
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
}

double expect_solution(const std::function<double(std::size_t)>& a, std::span<const double> x,
                       std::span<const double> b) {
  constexpr double kLimit = 16;
  const std::size_t order = x.size();
  std::vector<double> residual(b.begin(), b.end());
  std::vector<double> row_sums(order);
  for (std::size_t column = 0; column < order; ++column) {
    for (std::size_t row = 0; row < order; ++row) {
      const double element = a(column * order + row);
      residual[row] -= element * x[column];
      row_sums[row] += std::abs(element);
    }
  }
  const double scale = largest_magnitude(row_sums) * largest_magnitude(x) + largest_magnitude(b);
  const double scaled =
      largest_magnitude(residual) / scale / (0x1p-53 * static_cast<double>(order));
  if (scaled < kLimit && std::isfinite(scale)) return scaled;
  throw Failure(fmt::format(
      "the solution of order {} is wrong: its scaled residual is {:.3g}, and HPL passes under {}",
      order, std::abs(scaled), kLimit));
}

}  // namespace gpuproof
