#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "step/metrics.h"
#include "step/number_buffer.h"
#include "step/other_references.h"
#include "step/other_sessions.h"
#include "step/pattern_buffer.h"
#include "step/reals.h"
#include "step/run_time_kernel.h"
#include "step/words.h"

namespace gpuproof::bench {
namespace {

constexpr double kFp32SumTolerance = 0x1p-16;

/// A power of two of at least 1 MiB, so that a little more or less free memory changes nothing.
std::size_t library_array_bytes(const Gpu& gpu, int arrays) {
  return std::bit_floor(std::max<std::size_t>(
      dram_array_bytes(gpu.attributes(), gpu.free_memory(), arrays), 1 << 20));
}

Timing time_library(StepContext& context, const Work& work) {
  const DeviceTimer timer(context);
  timer.warm_up(work);
  return timer.median(work);
}

Metric library_bandwidth(const StepContext& context, std::size_t bytes, Timing timing,
                         const char* counting, const std::string& workload) {
  timing.megahertz.reset();  // its peak follows the memory's clock, not the SMs'
  Metric metric = timed_metric(context.outcome.check.id, "GB/s",
                               static_cast<double>(bytes) / timing.seconds / 1e9, counting, timing);
  set_peak(metric, peak_dram_bandwidth(context.gpu.attributes()));
  metric.workload = workload;
  return metric;
}

/// Number `index` of the forward transforms, by the definition.
SampledSum fourier_sum(const NumberBuffer& input, std::size_t index) {
  constexpr std::size_t kPoints = FftPlan::kPoints;
  const std::size_t frequency = index / 2 % kPoints;
  const std::size_t first = index - index % (2 * kPoints);
  SampledSum sum;
  for (std::size_t point = 0; point < kPoints; ++point) {
    const double turns = static_cast<double>(frequency * point % kPoints) / kPoints;
    const std::complex<double> term = std::complex(input.random_number(first + 2 * point),
                                                   input.random_number(first + 2 * point + 1)) *
                                      std::polar(1.0, -2 * std::numbers::pi * turns);
    sum.add(index % 2 == 0 ? term.real() : term.imag());
  }
  return sum;
}

std::string measure_fft(StepContext& context) {
  const OtherSession<Cufft> cufft(context);
  // The plan may take as much again as the data.
  const std::size_t bytes = library_array_bytes(context.gpu, 3);
  const auto batches = static_cast<int>(bytes / sizeof(Cufft::Complex) / FftPlan::kPoints);
  const NumberBuffer input(context, kFp32Format, bytes / sizeof(float));
  const NumberBuffer output(context, kFp32Format, bytes / sizeof(float));
  input.fill_with_random_numbers();
  const FftPlan plan(context, cufft, batches);
  const Timing timing =
      time_library(context, [&] { plan.transform(input.data(), output.data(), Cufft::kForward); });
  output.expect("the transforms", kFp32SumTolerance,
                [&](std::size_t index) { return fourier_sum(input, index); });
  keep_output_hash(context, cufft);
  return report_metrics(
      context, {library_bandwidth(context, 2 * bytes, timing, "bytes read plus bytes written",
                                  fmt::format("{} of {} points", batches, FftPlan::kPoints))});
}

std::string measure_philox(StepContext& context) {
  constexpr std::size_t kSampleWords = 1024;
  // Of 2^29 random words, more than this many equal the poison in one run of 10^20.
  constexpr u64 kMostLookAlikes = 12;
  const OtherSession<Curand> curand(context);
  const DeviceBuffer<u32> words(context.gpu, library_array_bytes(context.gpu, 1) / sizeof(u32));
  const u64 seed = context.fresh_seed();
  const PhiloxGenerator generator(context, curand, seed);
  u64 calls = 0;
  const Timing timing = time_library(context, [&] {
    generator.generate(words);
    ++calls;
  });
  expect_written(context.gpu, "Philox", words.address(), words.bytes(), kPoison, kMostLookAlikes);
  const std::size_t last = words.size() - kSampleWords;
  for (const std::size_t first : {std::size_t{0}, context.fresh_seed() % last, last}) {
    const std::vector<u32> expected =
        philox_words(seed, (calls - 1) * words.size() + first, kSampleWords);
    expect_words(fmt::format("Philox, from word {}", first), words.download(first, kSampleWords),
                 [&](std::size_t index) { return expected[index]; });
  }
  keep_output_hash(context, curand);
  return report_metrics(context, {library_bandwidth(context, words.bytes(), timing, "bytes written",
                                                    byte_size(words.bytes()))});
}

std::string measure_spmv(StepContext& context) {
  using kernels::kStencilPoints;
  constexpr std::size_t kMostRows = 4 << 20;
  // A value and a column for each entry; a start, an x and a y for each row.
  constexpr std::size_t kRowBytes = 8 * kStencilPoints + 12;
  const OtherSession<Cusparse> cusparse(context);
  Gpu& gpu = context.gpu;
  const auto rows = static_cast<u32>(
      std::min(std::bit_floor(library_array_bytes(gpu, 1) / kRowBytes), kMostRows));
  const u32 entries = rows * kStencilPoints;
  const kernels::Stencil stencil = {rows, 1U << (std::countr_zero(rows) / 3)};
  const DeviceBuffer<int> starts(gpu, rows + 1);
  const DeviceBuffer<int> columns(gpu, entries);
  gpu.load(kernels::fill_stencil)
      .launch(Grid::covering(entries, kernels::kNumberThreads),
              {starts.data(), columns.data(), stencil});
  const NumberBuffer values(context, kFp32Format, entries);
  const NumberBuffer x(context, kFp32Format, rows);
  const NumberBuffer y(context, kFp32Format, rows);
  values.fill_with_random_numbers();
  x.fill_with_random_numbers();
  y.fill(kFinitePoison);

  const auto side = static_cast<int>(rows);
  const Work multiply = prepare_spmv(context, cusparse,
                                     {side, side, static_cast<int>(entries), starts.data(),
                                      columns.data(), values.data(), x.data(), y.data()});
  const Timing timing = time_library(context, multiply);
  expect_written(gpu, "the SpMV", y.address(), y.bytes(), kFinitePoison);
  y.expect("the SpMV", kFp32SumTolerance, [&](std::size_t row) {
    SampledSum sum;
    for (u32 point = 0; point < kStencilPoints; ++point) {
      const u32 entry = static_cast<u32>(row) * kStencilPoints + point;
      sum.add(values.random_number(entry) * x.random_number(stencil_column(stencil, entry)));
    }
    return sum;
  });
  keep_output_hash(context, cusparse);
  return report_metrics(context,
                        {library_bandwidth(context, rows * kRowBytes, timing,
                                           "bytes of the matrix and of both vectors, once each",
                                           fmt::format("{} rows of {}", rows, kStencilPoints))});
}

double getrf_operations(double order) {
  return 2 * order * order * order / 3;
}

/// From the attributes, so that every run takes the same. The host's check grows with its square.
int choose_order(const Gpu& gpu) {
  constexpr double kMostSecondsAtPeak = 0.012;
  const double rate = rate_for_sizing(Operation::gemm_fp64, gpu.device());
  const auto memory = static_cast<double>(memory_budget(gpu.free_memory()));
  double order = 4096;
  while (order > 64 && (getrf_operations(order) > rate * kMostSecondsAtPeak ||
                        2 * order * order * sizeof(double) > memory)) {
    order /= 2;
  }
  return static_cast<int>(order);
}

std::string measure_getrf(StepContext& context) {
  const OtherSession<Cusolver> cusolver(context);
  const int order = choose_order(context.gpu);
  const NumberBuffer a(context, kFp64Format, std::size_t{1} * order * order);
  const LuSolver solver(context, cusolver, order, a.data());
  const Timing timing = time_library(context, [&] {
    a.fill_with_random_numbers();
    solver.factorize();
  });
  const std::vector<float> reals = random_reals(order, context.fresh_seed(), kFp32Bits);
  const std::vector<double> b(reals.begin(), reals.end());
  expect_solution([&](std::size_t index) { return a.random_number(index); }, solver.solve(b), b);
  keep_output_hash(context, cusolver);

  // It has no peak: at this order the chain of pivots sets the pace, and not the FP64 units.
  Metric metric = timed_metric(
      context.outcome.check.id, "TFLOP/s", getrf_operations(order) / timing.seconds / 1e12,
      "2/3 n^3, over the time to refill the matrix and factorize it", timing);
  metric.workload = fmt::format("{0}x{0}", order);
  return report_metrics(context, {metric});
}

std::string measure_compilation(StepContext& context) {
  const NvrtcSession nvrtc(context);
  context.doing("in nvrtcCompileProgram");
  CompiledKernel kernel;
  const double seconds = median_host_seconds([&] { kernel = nvrtc.compile(); });
  nvrtc.prove(kernel);
  Metric metric = measured(context.outcome.check.id, "ms", Better::lower, seconds * 1e3,
                           "one small kernel from its source, after a first");
  metric.workload = nvrtc.target.name();
  return report_metrics(context, {metric});
}

}  // namespace

std::vector<Step> other_library_benchmarks() {
  const auto step = [](const char* library, const char* id, const char* summary,
                       std::string (*run)(StepContext&)) {
    Step made = other_library_step(library, benchmark_step(id, summary, run));
    made.most_rounds = 3;  // each new worker pays for the libraries' first use
    return made;
  };
  return {
      step(Cufft::kName, "cufft.c2c", "FP32 FFTs of 1,024 points through cuFFT", measure_fft),
      step(Curand::kName, "curand.philox", "Philox random words through cuRAND", measure_philox),
      step(Cusparse::kName, "cusparse.csr", "An FP32 27-point stencil as SpMV through cuSPARSE",
           measure_spmv),
      step(Cusolver::kName, "cusolver.getrf", "An FP64 LU factorization through cuSOLVER",
           measure_getrf),
      step(Nvrtc::kName, "nvrtc.latency", "The time that NVRTC takes to compile a small kernel",
           measure_compilation)};
}

}  // namespace gpuproof::bench
