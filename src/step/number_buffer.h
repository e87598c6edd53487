// Operands and results of the libraries' benchmarks, which are too large for the host to work
// through.
#pragma once

#include "kernels/numbers.h"
#include "step/context.h"

namespace gpuproof {

constexpr kernels::Format kFp64Format = {8, 11, 52};
constexpr kernels::Format kFp32Format = {4, 8, 23};
constexpr kernels::Format kFp16Format = {2, 5, 10};
constexpr kernels::Format kBf16Format = {2, 8, 7};
constexpr kernels::Format kFp8Format = {1, 4, 3};

/// 10^30 as FP32, and beyond any sum of INT8 products. It is for output that is not floating-point,
/// or that a library may multiply by a beta of zero.
constexpr u32 kFinitePoison = 0x7149f2ca;

/// Throws Failure if more than `look_alikes` of these 16-byte words still hold some of the poison.
void expect_written(Gpu& gpu, const std::string& what, CUdeviceptr address, std::size_t bytes,
                    u32 poison, u64 look_alikes = 0);

/// One element of a result, worked out on the host.
struct SampledSum {
  double value = 0;
  double sum_of_squares =
      0;  ///< of its terms, whose root is the size that such a sum tends to have
  std::size_t terms = 0;

  void add(double term) {
    value += term;
    sum_of_squares += term * term;
    ++terms;
  }
};

/// `count` numbers on the GPU, which must come to whole Quads.
class NumberBuffer : public DeviceBuffer<Quad> {
 public:
  NumberBuffer(StepContext& context, kernels::Format format, std::size_t count);

  void fill_with_random_numbers() const;
  /// What that puts at this index.
  double random_number(std::size_t index) const;

  /// Throws Failure unless every number is finite, and up to 64 chosen at random are near their
  /// reference: within `share` of the size that such a sum tends to have. The worst-case bound that
  /// `verify` uses would, for sums this long, be larger than the sums.
  void expect(const std::string& what, double share,
              const std::function<SampledSum(std::size_t)>& reference) const;

 private:
  double download_number(std::size_t index) const;

  StepContext& context_;
  kernels::Format format_;
  u32 seed_;
};

}  // namespace gpuproof
