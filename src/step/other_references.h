// What cuFFT, cuRAND, cuSPARSE and cuSOLVER should give, worked out on the host.
#pragma once

#include <complex>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/kernel.h"

namespace gpuproof {

/// The unscaled transform of a power of two of points. `sign` is the exponent's, -1 for forward.
std::vector<std::complex<double>> fourier_transform(std::vector<std::complex<double>> points,
                                                    int sign);

/// cuRAND's Philox deals its words, four at a time, to this many sequences in turn.
constexpr u64 kPhiloxSequences = 65536;
/// The `count` words from word `first` on that curandGenerate gives for this seed.
std::vector<u32> philox_words(u64 seed, u64 first, std::size_t count);

/// The shape of a CSR matrix with empty rows, short ones and one that is full.
struct RaggedRows {
  static constexpr int kRows = 2000;
  static constexpr int kColumns = 1500;

  explicit RaggedRows(u32 seed);

  std::vector<int> starts;
  std::vector<int> columns;  ///< ascending in each row
};

/// HPL's test of x in A x = b. `a` gives the elements in column-major order. Returns the scaled
/// residual, and throws Failure unless that is under 16.
double expect_solution(const std::function<double(std::size_t)>& a, std::span<const double> x,
                       std::span<const double> b);

}  // namespace gpuproof
