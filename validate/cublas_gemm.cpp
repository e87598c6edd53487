#include "step/library_hashes.h"
#include "step/reals.h"

namespace gpuproof::validate {
namespace {

constexpr int kM = SmallGemm::kM;
constexpr int kN = SmallGemm::kN;
constexpr int kK = SmallGemm::kK;
constexpr float kOne = 1;
constexpr float kZero = 0;  // with this beta cuBLAS does not read the poisoned output

/// Column-major, as cuBLAS is.
struct Product {
  std::vector<float> a;
  std::vector<float> b;

  Product(StepContext& context, int bits)
      : a(random_reals(kM * kK, context.fresh_seed(), bits)),
        b(random_reals(kK * kN, context.fresh_seed(), bits)) {}

  std::string expect(const std::string& what, const DeviceBuffer<float>& c,
                     Accumulation accumulation) const {
    std::vector<DotProduct> sums(kM * kN);
    for (int column = 0; column < kN; ++column) {
      for (int k = 0; k < kK; ++k) {
        const float* a_column = &a[k * kM];
        const float b_element = b[column * kK + k];
        DotProduct* sum = &sums[column * kM];
        for (int row = 0; row < kM; ++row) sum[row].add(a_column[row], b_element);
      }
    }
    const double margin = expect_sums(what, c.download(), sums, accumulation);
    return fmt::format("{}, {}x{}x{}: {}", what, kM, kN, kK, describe_margin(margin));
  }
};

std::string check_fp32_gemm(StepContext& context) {
  const CublasSession cublas(context);
  // cublasSgemm uses TF32 only on request, so the inputs take all of FP32's bits.
  const Product product(context, kFp32Bits);
  const DeviceBuffer<float> a(context.gpu, product.a);
  const DeviceBuffer<float> b(context.gpu, product.b);
  const DeviceBuffer<float> c(context.gpu, kM * kN);
  context.doing("in cublasSgemm");
  cublas.api.sgemm(cublas.handle(), Cublas::kNoTranspose, Cublas::kNoTranspose, kM, kN, kK, &kOne,
                   a.data(), kM, b.data(), kK, &kZero, c.data(), kM);
  std::string detail = product.expect("FP32 GEMM", c, Accumulation::rounded);
  hash_gemm(context, cublas, HashedFormat::fp32);
  return detail;
}

std::string check_fp16_gemm(StepContext& context) {
  if (context.gpu.capability() < Version{7, 0}) {
    throw Skip(SkipReason::not_applicable, "this GPU has no tensor cores");
  }
  const CublasSession cublas(context);
  const Product product(context, kHalfBits);
  const DeviceBuffer<u16> a(context.gpu, to_halves(product.a));
  const DeviceBuffer<u16> b(context.gpu, to_halves(product.b));
  const DeviceBuffer<float> c(context.gpu, kM * kN);
  const Version version = cublas.api.version();
  context.doing("in cublasGemmEx");
  // An FP32 output leaves cuBLAS no room to add partial sums in FP16.
  cublas.api.gemm_ex(cublas.handle(), Cublas::kNoTranspose, Cublas::kNoTranspose, kM, kN, kK, &kOne,
                     a.data(), Cublas::kFp16, kM, b.data(), Cublas::kFp16, kK, &kZero, c.data(),
                     Cublas::kFp32, kM, Cublas::fp32_compute_type(version),
                     Cublas::tensor_algorithm(version));
  std::string detail = product.expect("FP16 GEMM", c, Accumulation::truncated);
  hash_gemm(context, cublas, HashedFormat::fp16);
  return detail;
}

}  // namespace

Step fp32_gemm_check() {
  return {.id = "cublas.gemm",
          .summary = "An FP32 matrix multiply through cuBLAS",
          .run = check_fp32_gemm,
          .library = "cublas"};
}

Step fp16_gemm_check() {
  return {.id = "cublas.tensor",
          .summary = "An FP16 matrix multiply on tensor cores through cuBLAS",
          .run = check_fp16_gemm,
          .library = "cublas"};
}

}  // namespace gpuproof::validate
