#include "step/number_buffer.h"

#include <cmath>
#include <cstring>

#include "step/reals.h"
#include "step/swept_sum.h"

namespace gpuproof {

void expect_written(Gpu& gpu, const std::string& what, CUdeviceptr address, std::size_t bytes,
                    u32 poison, u64 look_alikes) {
  const auto quads = static_cast<u32>(bytes / sizeof(Quad));
  const DeviceBuffer<u64> counter(gpu, 1);
  counter.fill(0);
  gpu.load(kernels::count_written)
      .launch(Grid::covering(quads, kernels::kNumberThreads),
              {reinterpret_cast<const Quad*>(address), counter.data(), quads, poison});
  // Unsigned, so that a count beyond the whole fails too.
  if (const u64 unwritten = quads - counter.download().front(); unwritten > look_alikes) {
    throw Failure(
        fmt::format("{}: {} of {} 16-byte words were never written", what, unwritten, quads));
  }
}

NumberBuffer::NumberBuffer(StepContext& context, kernels::Format format, std::size_t count)
    : DeviceBuffer(context.gpu, count * format.bytes / sizeof(Quad)),
      context_(context),
      format_(format),
      seed_(context.fresh_seed()) {}

void NumberBuffer::fill_with_random_numbers() const {
  context_.gpu.load(kernels::fill_numbers)
      .launch(Grid::covering(size(), kernels::kNumberThreads),
              {data(), nullptr, static_cast<u32>(size()), format_, seed_});
}

double NumberBuffer::random_number(std::size_t index) const {
  return value_of(format_, kernels::number_code(format_, seed_, index));
}

double NumberBuffer::download_number(std::size_t index) const {
  const std::size_t byte = index * format_.bytes;
  const Quad quad = download(byte / sizeof(Quad), 1).front();
  u64 code = 0;
  std::memcpy(&code, reinterpret_cast<const char*>(&quad) + byte % sizeof(Quad), format_.bytes);
  return value_of(format_, code);
}

void NumberBuffer::expect(const std::string& what, double share,
                          const std::function<SampledSum(std::size_t)>& reference) const {
  const DeviceBuffer<u64> finite(context_.gpu, 1);
  finite.fill(0);
  context_.gpu.load(kernels::count_finite)
      .launch(Grid::covering(size(), kernels::kNumberThreads),
              {data(), finite.data(), static_cast<u32>(size()), format_, 0});
  if (const u64 good = finite.download().front(); good != size()) {
    throw Failure(fmt::format("{}: {} of {} 16-byte words were never written or hold NaN", what,
                              size() - good, size()));
  }

  constexpr int kMostSamples = 64;
  constexpr std::size_t kMostTerms = 1 << 20;
  std::size_t terms = 0;
  for (int sample = 0; sample < kMostSamples && terms < kMostTerms; ++sample) {
    const std::size_t index = context_.fresh_seed() % (bytes() / format_.bytes);
    const SampledSum sum = reference(index);
    const double allowed = share * (std::sqrt(sum.sum_of_squares) + std::abs(sum.value));
    if (const double result = download_number(index); !within(result, sum.value, allowed)) {
      throw Failure(fmt::format("{}: element {} should be {:.7g} within {:.1e} and is {:.7g}", what,
                                index, sum.value, allowed, result));
    }
    terms += sum.terms;
  }
}

}  // namespace gpuproof
