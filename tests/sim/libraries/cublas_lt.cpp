// FP8 GEMMs, with the demands that cuBLASLt's documentation makes of them.
#include <cublasLt.h>

#include "libraries/gemm.h"
#include "libraries/math_library.h"

struct cublasLtContext {};

namespace sim {
namespace {

constexpr std::size_t kWorkspaceBytes = 4096;
constexpr int kAlgorithms = 2;

// Each opaque struct keeps its few settings in its first words.
Handles<cublasLtContext> lt_handles;
Handles<cublasLtMatmulDescOpaque_t> products;
Handles<cublasLtMatrixLayoutOpaque_t> layouts;
Handles<cublasLtMatmulPreferenceOpaque_t> preferences;
enum LayoutWord { kType, kRows, kColumns, kStride };

void require(bool condition, cublasStatus_t otherwise = CUBLAS_STATUS_INVALID_VALUE) {
  if (!condition) throw Error{otherwise};
}

Gemm describe(cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
              cublasLtMatrixLayout_t d) {
  const auto word = [](cublasLtMatrixLayout_t layout, LayoutWord which) {
    return static_cast<int>(layouts.at(layout).data[which]);
  };
  const auto matrix = [&](cublasLtMatrixLayout_t layout) {
    return Matrix{nullptr, static_cast<cudaDataType>(word(layout, kType)), word(layout, kStride)};
  };
  Gemm gemm{"lt_matmul",       products.at(product).data[0] == CUBLAS_OP_T,
            word(a, kColumns), word(b, kColumns),
            word(a, kRows),    matrix(a),
            matrix(b),         matrix(d)};
  require(gemm.transposes_a && gemm.a.type == CUDA_R_8F_E4M3 &&
              (gemm.c.type == CUDA_R_16BF || gemm.c.type == CUDA_R_32F) && gemm.k % 16 == 0 &&
              context().gpu.capability >= 89,
          CUBLAS_STATUS_NOT_SUPPORTED);
  require(word(b, kRows) == gemm.k && word(d, kRows) == gemm.m && word(d, kColumns) == gemm.n);
  return gemm;
}

int suggest(cublasLtMatmulPreference_t preference, int most,
            cublasLtMatmulHeuristicResult_t* results) {
  require(preferences.at(preference).data[0] >= kWorkspaceBytes, CUBLAS_STATUS_NOT_SUPPORTED);
  const int count = std::min(most, kAlgorithms);
  for (int i = 0; i < count; ++i) {
    results[i] = {};
    results[i].algo.data[0] = kAlgorithms - i;  // how slow it is, so the first is not the best
    results[i].workspaceSize = kWorkspaceBytes;
  }
  return count;
}

}  // namespace
}  // namespace sim

using namespace sim;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  CUBLAS_CALL(*handle = lt_handles.add());
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  CUBLAS_CALL(lt_handles.remove(handle));
}
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  CUBLAS_CALL(require(compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F);
              *product = products.add());
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  CUBLAS_CALL(products.remove(product));
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  CUBLAS_CALL(require(attribute == CUBLASLT_MATMUL_DESC_TRANSA && bytes == sizeof(int32_t));
              products.at(product).data[0] = *static_cast<const int32_t*>(value));
}
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t stride) {
  CUBLAS_CALL(*layout = layouts.add({{type, rows, columns, static_cast<uint64_t>(stride)}}));
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  CUBLAS_CALL(layouts.remove(layout));
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  CUBLAS_CALL(*preference = preferences.add());
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  CUBLAS_CALL(preferences.remove(preference));
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  CUBLAS_CALL(
      require(attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && bytes == sizeof(uint64_t));
      preferences.at(preference).data[0] = *static_cast<const uint64_t*>(value));
}
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  CUBLAS_CALL(describe(product, a, b, d); *count = suggest(preference, most, results));
}
cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void*,
                              cublasLtMatrixLayout_t, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t bytes,
                              cudaStream_t stream) {
  return entry_point<cublasStatus_t>(__func__, [&] {
    require(bytes >= kWorkspaceBytes && reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0);
    Gemm gemm = describe(product, a_layout, b_layout, d_layout);
    gemm.a.data = a;
    gemm.b.data = b;
    gemm.c.data = d;
    gemm.slowdown = static_cast<double>(algorithm->data[0]);
    enqueue_gemm(stream, gemm, alpha, beta);
  });
}
