#include "device/operand_faults.h"
#include "libraries/elements.h"
#include "libraries/gemm.h"
#include "libraries/math_library.h"

struct cublasContext {
  CUstream stream = nullptr;
};

namespace sim {
namespace {

Handles<cublasContext> handles;

const Library& library() {
  return scenario().libraries.at("cublas");
}

const char* format_of(cudaDataType type, bool as_tf32) {
  const std::map<cudaDataType, const char*> names = {
      {CUDA_R_64F, "fp64"}, {CUDA_R_32F, as_tf32 ? "tf32" : "fp32"},
      {CUDA_R_16F, "fp16"}, {CUDA_R_16BF, "bf16"},
      {CUDA_R_8I, "int8"},  {CUDA_R_8F_E4M3, "fp8"}};
  return names.at(type);
}

/// An SM does not get the same columns at each call. `a` is by k, and `b` and `c` by columns.
void spoil_products(const Gemm& gemm, const std::vector<double>& a, const std::vector<double>& b,
                    std::vector<double>& c) {
  static std::size_t calls = 0;
  const Gpu& gpu = context().gpu;
  const Fault* fault = fault_at("gemm", "flip-bit", &gpu);
  if (fault == nullptr) return;
  ++calls;
  const char* format = format_of(gemm.a.type, gemm.as_tf32);
  const std::size_t m = gemm.m;
  const std::size_t k = gemm.k;
  for (std::size_t i = 0; i < c.size(); ++i) {
    const unsigned sm = gpu.sm_ids[(i / m + calls) % gpu.sm_ids.size()];
    if (fault->sm >= 0 && std::cmp_not_equal(fault->sm, sm)) continue;
    for (std::size_t step = 0; step < k; ++step)
      c[i] += error_in_product(*fault, format, a[step * m + i % m], b[i / m * k + step]);
  }
}

double multiply(const Gemm& gemm) {
  const Gpu& gpu = context().gpu;
  const bool as_tf32 = gemm.as_tf32 || fault_at(gemm.name, "use-tf32", &gpu) != nullptr;
  const std::size_t m = gemm.m;
  const std::size_t k = gemm.k;
  std::vector<double> a = read_elements(gemm.a.data, gemm.a.type, m * k, as_tf32);
  const std::vector<double> b = read_elements(gemm.b.data, gemm.b.type, k * gemm.n, as_tf32);
  if (gemm.transposes_a) {
    const std::vector<double> stored = a;
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = stored[i % m * k + i / m];
  }
  // FP64 and integers keep every bit; FP32 rounds; tensor cores cut their sums off toward zero.
  const std::uint64_t lost = gemm.a.type == CUDA_R_64F || gemm.a.type == CUDA_R_8I ? 0 : 0x1fffffff;
  const std::uint64_t half = gemm.a.type == CUDA_R_32F && !as_tf32 ? lost / 2 : 0;
  std::vector<double> c(m * gemm.n);
  for (std::size_t column = 0; column < c.size() / m; ++column) {
    for (std::size_t step = k; step-- > 0;) {  // not in the reference's order
      for (std::size_t row = 0; row < m; ++row) {
        const double sum = c[column * m + row] + a[step * m + row] * b[column * k + step];
        c[column * m + row] =
            std::bit_cast<double>((std::bit_cast<std::uint64_t>(sum) + half) & ~lost);
      }
    }
  }
  spoil_products(gemm, a, b, c);
  write_result(gemm.name, c, gemm.c.data, gemm.c.type);
  return gemm.slowdown * gemm.m * gemm.n * gemm.k / multiply_rate(gpu, gemm.a.type, gemm.as_tf32);
}

/// Until cuBLAS 11 the compute type was a cudaDataType.
bool suits(int compute, cudaDataType type) {
  const int capability = context().gpu.capability;
  if (capability < 50) throw Error{CUBLAS_STATUS_ARCH_MISMATCH};
  if (type == CUDA_R_8I) {
    return capability >= 61 &&
           compute == (library().major < 11 ? int{CUDA_R_32I} : int{CUBLAS_COMPUTE_32I});
  }
  if (library().major < 11)
    return compute == (type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F) && type != CUDA_R_16BF;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) return type == CUDA_R_32F && capability >= 80;
  if (type == CUDA_R_8F_E4M3 || (type == CUDA_R_16BF && capability < 80)) return false;
  return compute == (type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
}

void enqueue_on(cublasHandle_t handle, bool is_supported, const Gemm& gemm, const void* alpha,
                const void* beta) {
  if (!is_supported) throw Error{CUBLAS_STATUS_NOT_SUPPORTED};
  enqueue_gemm(handles.at(handle).stream, gemm, alpha, beta);
}

}  // namespace

void enqueue_gemm(cudaStream_t stream, const Gemm& gemm, const void* alpha, const void* beta) {
  const bool is_integer = gemm.a.type == CUDA_R_8I;
  if (is_integer && (gemm.c.type != CUDA_R_32I || gemm.a.stride % 4 != 0 || gemm.b.stride % 4 != 0))
    throw Error{CUBLAS_STATUS_NOT_SUPPORTED};
  const cudaDataType scalar = gemm.a.type == CUDA_R_64F || is_integer ? gemm.c.type : CUDA_R_32F;
  if (read_elements(alpha, scalar, 1, false)[0] != 1 ||
      read_elements(beta, scalar, 1, false)[0] != 0 || gemm.a.type != gemm.b.type ||
      gemm.a.stride != (gemm.transposes_a ? gemm.k : gemm.m) || gemm.b.stride != gemm.k ||
      gemm.c.stride != gemm.m) {
    throw Error{CUBLAS_STATUS_INVALID_VALUE};
  }
  on_gpu(CUBLAS_STATUS_EXECUTION_FAILED, [&](CUctx_st& gpu) {
    std::string arguments = std::to_string(gemm.slowdown) + (gemm.as_tf32 ? "t" : "");
    for (const auto& [matrix, count] : {std::pair(gemm.a, gemm.m * gemm.k),
                                        {gemm.b, gemm.k * gemm.n},
                                        {gemm.c, gemm.m * gemm.n}}) {
      gpu.memory.require_device(matrix.data, count * bytes_of(matrix.type));
      arguments += identity_of(matrix.data, count, matrix.type);
    }
    gpu.enqueue(stream, {gemm.name, [gemm] { return multiply(gemm); }, arguments, true});
  });
}

}  // namespace sim

using namespace sim;

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  CUBLAS_CALL(*value = property_of(library(), type));
}
size_t cublasGetCudartVersion() {
  return library().cuda;
}
cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  CUBLAS_CALL(on_gpu(CUBLAS_STATUS_NOT_INITIALIZED, [&](CUctx_st&) { *handle = handles.add(); }));
}
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  CUBLAS_CALL(handles.remove(handle));
}
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  return entry_point<cublasStatus_t>(__func__, [&] {
    handles.at(handle);
    if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0)
      throw Error{CUBLAS_STATUS_INVALID_VALUE};
    on_gpu(CUBLAS_STATUS_INVALID_VALUE,
           [&](CUctx_st& gpu) { gpu.memory.require_device(workspace, bytes); });
  });
}
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  CUBLAS_CALL(handles.at(handle).stream = stream);
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const float* alpha, const float* a, int lda,
                              const float* b, int ldb, const float* beta, float* c, int ldc) {
  const Gemm gemm = {"sgemm",
                     op_a == CUBLAS_OP_T,
                     m,
                     n,
                     k,
                     {a, CUDA_R_32F, lda},
                     {b, CUDA_R_32F, ldb},
                     {c, CUDA_R_32F, ldc}};
  CUBLAS_CALL(enqueue_on(handle, op_b == CUBLAS_OP_N, gemm, alpha, beta));
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const double* alpha, const double* a, int lda,
                              const double* b, int ldb, const double* beta, double* c, int ldc) {
  const Gemm gemm = {"dgemm",
                     op_a == CUBLAS_OP_T,
                     m,
                     n,
                     k,
                     {a, CUDA_R_64F, lda},
                     {b, CUDA_R_64F, ldb},
                     {c, CUDA_R_64F, ldc}};
  CUBLAS_CALL(enqueue_on(handle, op_b == CUBLAS_OP_N, gemm, alpha, beta));
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const Gemm gemm = {"gemm_ex",
                     op_a == CUBLAS_OP_T,
                     m,
                     n,
                     k,
                     {a, a_type, lda},
                     {b, b_type, ldb},
                     {c, c_type, ldc},
                     compute == CUBLAS_COMPUTE_32F_FAST_TF32};
  CUBLAS_CALL(enqueue_on(handle, op_b == CUBLAS_OP_N && suits(compute, a_type), gemm, alpha, beta));
}
