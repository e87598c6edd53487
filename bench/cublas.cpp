// Square GEMMs of the form A' B, which is the layout of a framework's linear layer.
#include <algorithm>
#include <cmath>
#include <span>

#include "step/library_hashes.h"
#include "step/metrics.h"
#include "step/number_buffer.h"
#include "step/pattern_buffer.h"
#include "step/timer.h"

namespace gpuproof::bench {
namespace {

struct GemmPrecision {
  const char* name;
  Operation operation;
  kernels::Format input;
  int input_type;
  kernels::Format output;
  int output_type;
  double tolerance;  ///< several times the largest rounding in it
  Version first_gpu;
  Version first_cublas;
};

constexpr GemmPrecision kFp64Gemm = {"FP64",      Operation::gemm_fp64, kFp64Format, Cublas::kFp64,
                                     kFp64Format, Cublas::kFp64,        0x1p-40,     {},
                                     {}};
constexpr GemmPrecision kFp32Gemm = {"FP32",      Operation::fp32, kFp32Format, Cublas::kFp32,
                                     kFp32Format, Cublas::kFp32,   0x1p-14,     {},
                                     {}};
constexpr GemmPrecision kTf32Gemm = {
    "TF32",      Operation::tensor_tf32, kFp32Format, Cublas::kFp32,
    kFp32Format, Cublas::kFp32,          0x1p-7,      {8, 0},
    {11, 0}};
constexpr GemmPrecision kFp16Gemm = {
    "FP16",      Operation::tensor_fp16, kFp16Format, Cublas::kFp16,
    kFp16Format, Cublas::kFp16,          0x1p-7,      {7, 0},
    {}};
constexpr GemmPrecision kBf16Gemm = {
    "BF16",      Operation::tensor_bf16, kBf16Format, Cublas::kBf16,
    kBf16Format, Cublas::kBf16,          0x1p-5,      {8, 0},
    {11, 0}};
// Ada got its FP8 GEMMs in cuBLAS 12.1.
constexpr GemmPrecision kFp8Gemm = {"FP8",       Operation::tensor_fp8, kFp8Format, Cublas::kFp8,
                                    kBf16Format, Cublas::kBf16,         0x1p-4,     {8, 9},
                                    {12, 1}};

/// From the attributes and not from a probe, so that every round and every run takes the same.
int choose_side(const Gpu& gpu, const GemmPrecision& precision) {
  constexpr double kMostSeconds = 0.012;
  const double rate = rate_for_sizing(precision.operation, gpu.device());
  const auto memory = static_cast<double>(memory_budget(gpu.free_memory()));
  double side = 8192;
  while (side > 64 &&
         (2 * side * side * side > rate * kMostSeconds ||
          side * side * (2 * precision.input.bytes + precision.output.bytes) > memory * 0.75)) {
    side /= 2;
  }
  return static_cast<int>(side);
}

struct Matrices {
  int side;
  NumberBuffer a, b, c;

  Matrices(StepContext& context, const GemmPrecision& precision)
      : side(choose_side(context.gpu, precision)),
        a(context, precision.input, count()),
        b(context, precision.input, count()),
        c(context, precision.output, count()) {
    a.fill_with_random_numbers();
    b.fill_with_random_numbers();
  }

  std::size_t count() const { return std::size_t{1} * side * side; }

  SampledSum reference(std::size_t index) const {
    SampledSum sum;
    for (int k = 0; k < side; ++k) {
      sum.add(a.random_number(index % side * side + k) * b.random_number(index / side * side + k));
    }
    return sum;
  }
};

/// How a GEMM is timed: a method of DeviceTimer.
using Method = Timing (DeviceTimer::*)(const Work&) const;

Timing time_gemm(StepContext& context, const Matrices& matrices, Method method,
                 const Work& multiply) {
  matrices.c.fill(kPoison);
  return (DeviceTimer(context).*method)(multiply);
}

Timing time_gemm_ex(StepContext& context, const CublasSession& cublas,
                    const GemmPrecision& precision, const Matrices& m, Method method) {
  const Version version = cublas.api.version();
  int compute = Cublas::fp32_compute_type(version);
  if (&precision == &kFp64Gemm) compute = Cublas::fp64_compute_type(version);
  if (&precision == &kTf32Gemm) compute = Cublas::kComputeTf32;
  const int algorithm =
      &precision == &kFp16Gemm ? Cublas::tensor_algorithm(version) : Cublas::kDefaultAlgorithm;
  const float one = 1;
  const double double_one = 1;
  const double zero = 0;  // in either width
  const void* alpha = &precision == &kFp64Gemm ? static_cast<const void*>(&double_one) : &one;
  return time_gemm(context, m, method, [&] {
    cublas.api.gemm_ex(cublas.handle(), Cublas::kTranspose, Cublas::kNoTranspose, m.side, m.side,
                       m.side, alpha, m.a.data(), precision.input_type, m.side, m.b.data(),
                       precision.input_type, m.side, &zero, m.c.data(), precision.output_type,
                       m.side, compute, algorithm);
  });
}

/// For Kepler, which cublasGemmEx refuses.
Timing time_plain_gemm(StepContext& context, const CublasSession& cublas,
                       const GemmPrecision& precision, const Matrices& m, Method method) {
  const auto time = [&]<class Real>(const auto& gemm, Real one) {
    const Real zero = 0;
    const auto data = [](const NumberBuffer& buffer) {
      return reinterpret_cast<Real*>(buffer.data());
    };
    return time_gemm(context, m, method, [&] {
      gemm(cublas.handle(), Cublas::kTranspose, Cublas::kNoTranspose, m.side, m.side, m.side, &one,
           data(m.a), m.side, data(m.b), m.side, &zero, data(m.c), m.side);
    });
  };
  return &precision == &kFp64Gemm ? time(cublas.api.dgemm, 1.0) : time(cublas.api.sgemm, 1.0F);
}

/// cuBLASLt's first suggestion is not always its best, so several are tried.
Timing time_matmul(StepContext& context, const CublasSession& cublas,
                   const GemmPrecision& precision, const Matrices& m, Method method) {
  constexpr int kCandidates = 4;
  constexpr std::size_t kWorkspaceBytes = 32 << 20;  // what NVIDIA advises for Hopper
  const CublasLt& lt = cublas.api.lt;
  const auto handle = make_owned<CublasLt::Handle>(lt.create, lt.destroy);
  const auto product =
      make_owned<CublasLt::Product>(lt.product_create, lt.product_destroy,
                                    Cublas::fp32_compute_type(cublas.api.version()), Cublas::kFp32);
  lt.product_set(product.get(), CublasLt::kTransposeA, &Cublas::kTranspose,
                 sizeof Cublas::kTranspose);
  const auto layout_of = [&](int type) {
    return make_owned<CublasLt::Layout>(lt.layout_create, lt.layout_destroy, type, m.side, m.side,
                                        m.side);
  };
  const auto in = layout_of(precision.input_type);
  const auto out = layout_of(precision.output_type);
  const auto preference =
      make_owned<CublasLt::Preference>(lt.preference_create, lt.preference_destroy);
  lt.preference_set(preference.get(), CublasLt::kMostWorkspace, &kWorkspaceBytes,
                    sizeof kWorkspaceBytes);

  CublasLt::Candidate candidates[kCandidates] = {};
  int count = 0;
  const int status =
      lt.suggest.unchecked(handle.get(), product.get(), in.get(), in.get(), out.get(), out.get(),
                           preference.get(), kCandidates, candidates, &count);
  if (status != Cublas::kNotSupported) lt.suggest.check(status);
  if (count == 0)
    throw Skip(SkipReason::library_unsupported, "cuBLASLt has no FP8 GEMM for this GPU");

  std::size_t bytes = 0;
  for (const auto& candidate : std::span(candidates, count))
    bytes = std::max(bytes, candidate.workspace_bytes);
  const DeviceBuffer<u32> workspace(context.gpu, bytes / sizeof(u32) + 1);
  const float one = 1;
  const float zero = 0;
  std::vector<Work> ways;
  for (const auto& candidate : std::span(candidates, count)) {
    ways.emplace_back([&] {
      lt.multiply(handle.get(), product.get(), &one, m.a.data(), in.get(), m.b.data(), in.get(),
                  &zero, m.c.data(), out.get(), m.c.data(), out.get(), &candidate.algorithm,
                  workspace.data(), bytes, context.gpu.stream());
    });
  }
  return time_gemm(context, m, method, DeviceTimer(context).fastest_of(ways));
}

void require_tensor_cores(const Gpu& gpu, const GemmPrecision& precision) {
  if (gpu.capability() >= precision.first_gpu) return;
  throw Skip(SkipReason::not_applicable,
             fmt::format("this GPU has no {} tensor cores", precision.name));
}

Metric gemm_rate(StepContext& context, const CublasSession& cublas, const GemmPrecision& precision,
                 Method method) {
  const Matrices matrices(context, precision);
  context.doing("in cuBLAS's GEMM");
  const auto time = &precision == &kFp8Gemm                    ? time_matmul
                    : context.gpu.capability() < Version{5, 0} ? time_plain_gemm
                                                               : time_gemm_ex;
  const Timing timing = time(context, cublas, precision, matrices, method);
  matrices.c.expect("the GEMM", precision.tolerance,
                    [&](std::size_t index) { return matrices.reference(index); });

  Metric metric = rate_of(context, precision.operation, 2 * std::pow(matrices.side, 3), timing,
                          "2 m n k, dense");
  metric.workload = fmt::format("{0}x{0}x{0}", matrices.side);
  return metric;
}

template <const GemmPrecision& kPrecision, HashedFormat kHashed>
std::string measure_gemm(StepContext& context) {
  require_tensor_cores(context.gpu, kPrecision);
  const CublasSession cublas(context);
  if (cublas.api.version() < kPrecision.first_cublas) {
    throw Skip(SkipReason::not_applicable,
               fmt::format("{} needs cuBLAS {}", kPrecision.name, kPrecision.first_cublas.text()));
  }
  const Metric metric = gemm_rate(context, cublas, kPrecision, &DeviceTimer::bursts);
  hash_gemm(context, cublas, kHashed);
  return report_metrics(context, {metric});
}

std::string measure_sustained_gemm(StepContext& context) {
  require_tensor_cores(context.gpu, kFp16Gemm);
  const CublasSession cublas(context);
  const bool has_bf16 = context.gpu.capability() >= kBf16Gemm.first_gpu &&
                        cublas.api.version() >= kBf16Gemm.first_cublas;
  Metric metric =
      gemm_rate(context, cublas, has_bf16 ? kBf16Gemm : kFp16Gemm, &DeviceTimer::sustained);
  if (!has_bf16) *metric.workload += " in FP16";
  return report_metrics(context, {metric});
}

}  // namespace

std::vector<Step> sustained_gemm_benchmarks() {
  Step step = benchmark_step("cublas.bf16_sustained",
                             "BF16 GEMMs for seconds on end, in FP16 where there is no BF16",
                             measure_sustained_gemm, "cublas");
  step.most_rounds = 3;
  return {step};
}

std::vector<Step> cublas_benchmarks() {
  return {benchmark_step("cublas.fp64", "An FP64 matrix multiply through cuBLAS",
                         measure_gemm<kFp64Gemm, HashedFormat::fp64>, "cublas"),
          benchmark_step("cublas.fp32", "The same in FP32",
                         measure_gemm<kFp32Gemm, HashedFormat::fp32>, "cublas"),
          benchmark_step("cublas.tf32", "The same in TF32",
                         measure_gemm<kTf32Gemm, HashedFormat::tf32>, "cublas"),
          benchmark_step("cublas.fp16", "The same in FP16, with FP32 accumulators",
                         measure_gemm<kFp16Gemm, HashedFormat::fp16>, "cublas"),
          benchmark_step("cublas.bf16", "The same in BF16, with FP32 accumulators",
                         measure_gemm<kBf16Gemm, HashedFormat::bf16>, "cublas"),
          benchmark_step("cublas.fp8", "The same in FP8, through cuBLASLt",
                         measure_gemm<kFp8Gemm, HashedFormat::fp8>, "cublas")};
}

}  // namespace gpuproof::bench
