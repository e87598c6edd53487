// Small problems, since what takes the time is each library's first use.
#include <algorithm>
#include <cmath>

#include "step/number_buffer.h"
#include "step/other_references.h"
#include "step/other_sessions.h"
#include "step/reals.h"
#include "step/run_time_kernel.h"
#include "step/words.h"

namespace gpuproof::validate {
namespace {

/// Returns the largest error as a share of the tolerance.
double expect_transforms(const char* what, const std::vector<float>& input,
                         const std::vector<float>& output, int sign) {
  // Of the output's RMS. An H200's worst error was 8e-7.
  constexpr double kTolerance = 1e-5;
  constexpr std::size_t kPoints = FftPlan::kPoints;
  double worst_share = 0;
  for (std::size_t first = 0; first < input.size(); first += 2 * kPoints) {
    std::vector<std::complex<double>> points(kPoints);
    double energy = 0;
    for (std::size_t i = 0; i < kPoints; ++i) {
      points[i] = {input[first + 2 * i], input[first + 2 * i + 1]};
      energy += std::norm(points[i]);
    }
    const double allowed = kTolerance * std::sqrt(energy);
    points = fourier_transform(points, sign);
    for (std::size_t i = 0; i < 2 * kPoints; ++i) {
      const double expected = i % 2 == 0 ? points[i / 2].real() : points[i / 2].imag();
      if (!within(output[first + i], expected, allowed)) {
        throw Failure(
            fmt::format("the {} transform: number {} should be {:.7g} within {:.1e} and is {:.7g}",
                        what, first + i, expected, allowed, output[first + i]));
      }
      worst_share = std::max(worst_share, std::abs(output[first + i] - expected) / allowed);
    }
  }
  return worst_share;
}

std::string check_fft(StepContext& context) {
  constexpr int kBatches = 8;
  const OtherSession<Cufft> cufft(context);
  const FftPlan plan(context, cufft, kBatches);
  double margin = 0;
  for (const auto& [what, direction] :
       {std::pair("forward", Cufft::kForward), {"inverse", Cufft::kInverse}}) {
    const std::vector<float> values =
        random_reals(2 * FftPlan::kPoints * kBatches, context.fresh_seed(), kFp32Bits);
    const DeviceBuffer<float> input(context.gpu, values);
    const DeviceBuffer<float> output(context.gpu, values.size());
    plan.transform(input.data(), output.data(), direction);
    margin = std::max(margin, expect_transforms(what, values, output.download(), direction));
  }
  keep_output_hash(context, cufft);
  return fmt::format("{} FP32 transforms of {} points, each way: {}", kBatches, FftPlan::kPoints,
                     describe_margin(margin));
}

std::string check_philox(StepContext& context) {
  // Enough for some of its sequences to be taken up a second time.
  constexpr std::size_t kCount = 4 * (kPhiloxSequences + 1000);
  const OtherSession<Curand> curand(context);
  const u64 high_half = context.fresh_seed();
  const u64 seed = high_half << 32 | context.fresh_seed();
  const DeviceBuffer<u32> words(context.gpu, kCount);
  const PhiloxGenerator generator(context, curand, seed);
  generator.generate(words);
  const std::vector<u32> expected = philox_words(seed, 0, kCount);
  expect_words("Philox", words.download(), [&](std::size_t index) { return expected[index]; });
  keep_output_hash(context, curand);
  return fmt::format("{} words of Philox4x32-10 equal the host's", kCount);
}

std::string check_spmv(StepContext& context) {
  const OtherSession<Cusparse> cusparse(context);
  const Gpu& gpu = context.gpu;
  const RaggedRows shape(context.fresh_seed());
  const std::vector<float> a = random_reals(shape.columns.size(), context.fresh_seed(), kFp32Bits);
  const std::vector<float> b = random_reals(RaggedRows::kColumns, context.fresh_seed(), kFp32Bits);
  const DeviceBuffer<int> starts(gpu, shape.starts);
  const DeviceBuffer<int> columns(gpu, shape.columns);
  const DeviceBuffer<float> values(gpu, a);
  const DeviceBuffer<float> x(gpu, b);
  const DeviceBuffer<float> y(gpu, RaggedRows::kRows);
  y.fill(kFinitePoison);
  const auto multiply =
      prepare_spmv(context, cusparse,
                   {RaggedRows::kRows, RaggedRows::kColumns, shape.starts.back(), starts.data(),
                    columns.data(), values.data(), x.data(), y.data()});
  multiply();

  std::vector<DotProduct> sums(RaggedRows::kRows);
  for (int row = 0; row < RaggedRows::kRows; ++row) {
    for (int entry = shape.starts[row]; entry < shape.starts[row + 1]; ++entry)
      sums[row].add(a[entry], b[shape.columns[entry]]);
  }
  const double margin = expect_sums("FP32 SpMV", y.download(), sums, Accumulation::rounded);
  keep_output_hash(context, cusparse);
  return fmt::format("FP32 SpMV, {}x{} CSR with {} entries: {}", RaggedRows::kRows,
                     RaggedRows::kColumns, a.size(), describe_margin(margin));
}

std::string check_lu(StepContext& context) {
  constexpr int kOrder = 200;  // several of its panels, and a part of one
  const OtherSession<Cusolver> cusolver(context);
  const auto random_doubles = [&](std::size_t count) {
    const std::vector<float> reals = random_reals(count, context.fresh_seed(), kFp32Bits);
    return std::vector<double>(reals.begin(), reals.end());
  };
  const std::vector<double> a = random_doubles(kOrder * kOrder);
  const std::vector<double> b = random_doubles(kOrder);
  const DeviceBuffer<double> factors(context.gpu, a);
  const LuSolver solver(context, cusolver, kOrder, factors.data());
  solver.factorize();
  const double residual =
      expect_solution([&](std::size_t index) { return a[index]; }, solver.solve(b), b);
  keep_output_hash(context, cusolver);
  return fmt::format("FP64 LU and solve of order {}: scaled residual {:.2g}, where 16 passes",
                     kOrder, residual);
}

std::string check_compilation(StepContext& context) {
  const NvrtcSession nvrtc(context);
  context.doing("in nvrtcCompileProgram");
  nvrtc.prove(nvrtc.compile());
  const Version driver = context.gpu.driver.cuda_version();
  return fmt::format("compiled and ran {} {}{}", nvrtc.target.name(),
                     nvrtc.target.is_ptx ? "PTX" : "machine code",
                     driver < nvrtc.version
                         ? fmt::format("; a driver for CUDA {} would refuse the PTX of NVRTC {}",
                                       driver.text(), nvrtc.version.text())
                         : "");
}

}  // namespace

std::vector<Step> other_library_checks() {
  return {other_library_step(Cufft::kName, {"cufft.transform",
                                            "Forward and inverse FFTs through cuFFT", check_fft}),
          other_library_step(Curand::kName, {"curand.generate",
                                             "Philox random numbers through cuRAND", check_philox}),
          other_library_step(
              Cusparse::kName,
              {"cusparse.spmv", "A sparse matrix times a vector through cuSPARSE", check_spmv}),
          other_library_step(
              Cusolver::kName,
              {"cusolver.lu", "An LU factorization and solve through cuSOLVER", check_lu}),
          other_library_step(Nvrtc::kName,
                             {"nvrtc.compile", "NVRTC compiles a kernel for this GPU, and it runs",
                              check_compilation})};
}

}  // namespace gpuproof::validate
