#include "validate/stress/gemm_call.h"

#include <optional>

#include "step/number_buffer.h"

namespace gpuproof::validate {
namespace {

// Results stay as wide as the accumulator, so that no rounding hides a small error. FP8's are BF16,
// as frameworks have them; Ada got those GEMMs in cuBLAS 12.1.
// clang-format off
constexpr GemmFormat kGemmFormats[] = {
    {"FP16", Operation::tensor_fp16, kFp16Format, Cublas::kFp16, kFp32Format, Cublas::kFp32, {7, 0}},
    {"BF16", Operation::tensor_bf16, kBf16Format, Cublas::kBf16, kFp32Format, Cublas::kFp32, {8, 0}, {11, 0}},
    {"TF32", Operation::tensor_tf32, kFp32Format, Cublas::kFp32, kFp32Format, Cublas::kFp32, {8, 0}, {11, 0}},
    {"FP8", Operation::tensor_fp8, kFp8Format, Cublas::kFp8, kBf16Format, Cublas::kBf16, {8, 9}, {12, 1}, false, 0x1p-6},
    {"INT8", Operation::tensor_int8, {1, 0, 7}, Cublas::kInt8, {4, 0, 31}, Cublas::kInt32, {7, 5}, {11, 0}, true},
    {"FP32", Operation::fp32, kFp32Format, Cublas::kFp32, kFp32Format, Cublas::kFp32, {}, {}, true},
    {"FP64", Operation::gemm_fp64, kFp64Format, Cublas::kFp64, kFp64Format, Cublas::kFp64, {}, {}, true}};
// clang-format on

}  // namespace

std::span<const GemmFormat> gemm_formats() {
  return kGemmFormats;
}

/// cuBLASLt's first suggestion.
struct GemmCall::LtPlan {
  LtPlan(const Gpu& gpu, const Cublas& api, const GemmFormat& format, u32 side)
      : lt(api.lt),
        handle(make_owned<CublasLt::Handle>(lt.create, lt.destroy)),
        product(make_owned<CublasLt::Product>(lt.product_create, lt.product_destroy,
                                              Cublas::fp32_compute_type(api.version()),
                                              Cublas::kFp32)),
        in(make_owned<CublasLt::Layout>(lt.layout_create, lt.layout_destroy, format.input_type,
                                        side, side, side)),
        out(make_owned<CublasLt::Layout>(lt.layout_create, lt.layout_destroy, format.output_type,
                                         side, side, side)) {
    constexpr std::size_t kWorkspaceBytes = 32 << 20;  // what NVIDIA advises for Hopper
    lt.product_set(product.get(), CublasLt::kTransposeA, &Cublas::kTranspose,
                   sizeof Cublas::kTranspose);
    const auto preference =
        make_owned<CublasLt::Preference>(lt.preference_create, lt.preference_destroy);
    lt.preference_set(preference.get(), CublasLt::kMostWorkspace, &kWorkspaceBytes,
                      sizeof kWorkspaceBytes);
    int count = 0;
    lt.suggest(handle.get(), product.get(), in.get(), in.get(), out.get(), out.get(),
               preference.get(), 1, &choice, &count);
    if (count == 0) lt.suggest.check(Cublas::kNotSupported);
    workspace.emplace(gpu, choice.workspace_bytes / sizeof(u32) + 1);
  }

  const CublasLt& lt;
  Owned<CublasLt::Handle> handle;
  Owned<CublasLt::Product> product;
  Owned<CublasLt::Layout> in, out;
  CublasLt::Candidate choice{};
  std::optional<DeviceBuffer<u32>> workspace;
};

GemmCall::GemmCall(const Gpu& gpu, const CublasSession& cublas, const GemmFormat& gemm_format,
                   u32 gemm_side)
    : format(gemm_format), side(gemm_side), gpu_(gpu), cublas_(cublas) {
  if (format.operation == Operation::tensor_fp8)
    plan_ = std::make_unique<LtPlan>(gpu, cublas.api, format, side);
}

GemmCall::~GemmCall() = default;

void GemmCall::operator()(const void* a, const void* b, void* c) const {
  const Cublas& api = cublas_.api;
  const auto n = static_cast<int>(side);
  // Kepler has no cublasGemmEx.
  const auto plain = [&]<class Real>(const auto& gemm, Real one) {
    const Real zero = 0;
    gemm(cublas_.handle(), Cublas::kTranspose, Cublas::kNoTranspose, n, n, n, &one,
         static_cast<const Real*>(a), n, static_cast<const Real*>(b), n, &zero,
         static_cast<Real*>(c), n);
  };
  const auto extended = [&]<class Scalar>(int compute_type, Scalar one) {
    const Scalar zero = 0;
    api.gemm_ex(cublas_.handle(), Cublas::kTranspose, Cublas::kNoTranspose, n, n, n, &one, a,
                format.input_type, n, b, format.input_type, n, &zero, c, format.output_type, n,
                compute_type, Cublas::tensor_algorithm(api.version()));
  };
  if (plan_) {
    const float one = 1;
    const float zero = 0;
    api.lt.multiply(plan_->handle.get(), plan_->product.get(), &one, a, plan_->in.get(), b,
                    plan_->in.get(), &zero, c, plan_->out.get(), c, plan_->out.get(),
                    &plan_->choice.algorithm, plan_->workspace->data(),
                    plan_->choice.workspace_bytes, gpu_.stream());
  } else if (format.operation == Operation::gemm_fp64) {
    plain(api.dgemm, 1.0);
  } else if (format.operation == Operation::fp32) {
    plain(api.sgemm, 1.0F);
  } else if (format.operation == Operation::tensor_int8) {
    extended(Cublas::int32_compute_type(api.version()), 1);
  } else if (format.operation == Operation::tensor_tf32) {
    extended(Cublas::kComputeTf32, 1.0F);
  } else {
    extended(Cublas::fp32_compute_type(api.version()), 1.0F);
  }
}

}  // namespace gpuproof::validate
