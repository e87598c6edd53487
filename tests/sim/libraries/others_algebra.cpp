// cuSPARSE and cuSOLVER.
#include <cusolverDn.h>
#include <cusparse.h>

#include "libraries/others.h"

struct cusparseContext {
  CUstream stream = nullptr;
};
struct cusolverDnContext {
  CUstream stream = nullptr;
};
struct cusparseMatDescr {};
struct cusparseSpMatDescr {
  std::int64_t rows, columns, entries;
  const int* starts;
  const int* indices;
  const float* values;
};
struct cusparseDnVecDescr {
  std::int64_t size;
  float* values;
};

// CUDA 11's headers dropped it.
extern "C" cusparseStatus_t cusparseScsrmv(cusparseHandle_t handle, cusparseOperation_t operation,
                                           int rows, int columns, int entries, const float* alpha,
                                           cusparseMatDescr_t description, const float* values,
                                           const int* starts, const int* indices, const float* x,
                                           const float* beta, float* y);

namespace sim {
namespace {

constexpr std::size_t kSpmvWorkspaceBytes = 1000;

Handles<cusparseContext> sparse_handles;
Handles<cusparseMatDescr> descriptions;
Handles<cusparseSpMatDescr> matrices;
Handles<cusparseDnVecDescr> vectors;
Handles<cusolverDnContext> solver_handles;

/// Only cuSPARSE 12 has been seen to pass over a NaN in y when beta is zero.
double run_spmv(const cusparseSpMatDescr& a, const float* x, float alpha, float beta, float* y) {
  std::vector<double> sums(a.rows);
  for (std::int64_t row = 0; row < a.rows; ++row) {
    float sum = 0;
    for (int entry = a.starts[row + 1]; entry-- > a.starts[row];) {
      const int column = a.indices[entry];
      if (column < 0 || column >= a.columns) throw Error{CUDA_ERROR_ILLEGAL_ADDRESS, true};
      sum += a.values[entry] * x[column];
    }
    sums[row] =
        alpha * sum + (library_named("cusparse").major < 12 || beta != 0 ? beta * y[row] : 0);
  }
  write_result("spmv", sums, y, CUDA_R_32F);
  return seconds_in_dram(8 * a.entries + 8 * a.rows + 4 * a.columns);
}

void enqueue_spmv(cusparseHandle_t handle, bool is_valid, const cusparseSpMatDescr& a,
                  const float* x, const void* alpha, const void* beta, float* y) {
  if (!is_valid) throw Error{CUSPARSE_STATUS_INVALID_VALUE};
  const float first = *static_cast<const float*>(alpha);
  const float second = *static_cast<const float*>(beta);
  CUstream stream = sparse_handles.at(handle).stream;
  on_gpu(CUSPARSE_STATUS_EXECUTION_FAILED, [&](CUctx_st& gpu) {
    std::string arguments;
    using Array = std::pair<const void*, std::int64_t>;
    for (const auto& [data, count] :
         {Array(a.starts, a.rows + 1), Array(a.indices, a.entries), Array(a.values, a.entries),
          Array(x, a.columns), Array(y, a.rows)}) {
      gpu.memory.require_device(data, count * 4);
      arguments += identity_of(data, count, CUDA_R_32F);
    }
    gpu.enqueue(stream,
                {"spmv", [=] { return run_spmv(a, x, first, second, y); }, arguments, second == 0});
  });
}

bool has_generic_calls() {
  return library_named("cusparse").major >= 11;
}

double run_getrf(std::size_t n, double* matrix, int* pivots, int* info) {
  const Gpu& gpu = context().gpu;
  const double seconds = std::pow(n, 3) / 3 / multiply_rate(gpu, CUDA_R_64F, false);
  if (fault_at("getrf", "do-nothing", &gpu) != nullptr) return seconds;
  const bool as_fp32 = fault_at("getrf", "use-fp32", &gpu) != nullptr;
  std::vector<double> a(matrix, matrix + n * n);
  *info = 0;
  for (std::size_t step = 0; step < n; ++step) {
    double* column = &a[step * n];
    std::size_t pivot = step;
    for (std::size_t row = step; row < n; ++row)
      pivot = std::abs(column[row]) > std::abs(column[pivot]) ? row : pivot;
    pivots[step] = static_cast<int>(pivot + 1);
    if (column[pivot] == 0 && *info == 0) *info = static_cast<int>(step + 1);
    for (std::size_t other = 0; other < n; ++other)
      std::swap(a[other * n + step], a[other * n + pivot]);
    for (std::size_t row = step + 1; row < n; ++row) column[row] /= column[step];
    for (std::size_t other = step + 1; other < n; ++other) {
      const double factor = a[other * n + step];
      for (std::size_t row = step + 1; row < n; ++row) a[other * n + row] -= column[row] * factor;
    }
  }
  for (double& element : a) element = as_fp32 ? static_cast<float>(element) : element;
  write_result("getrf", a, matrix, CUDA_R_64F);
  maybe_flip_bit("getrf", pivots, sizeof *pivots);  // in a high byte
  return seconds;
}

double run_getrs(std::size_t n, const double* a, const int* pivots, double* b, int* info) {
  std::vector<double> x(b, b + n);
  for (std::size_t row = 0; row < n; ++row) std::swap(x[row], x.at(pivots[row] - 1));
  for (std::size_t column = 0; column < n; ++column) {
    for (std::size_t row = column + 1; row < n; ++row) x[row] -= a[column * n + row] * x[column];
  }
  for (std::size_t column = n; column-- > 0;) {
    x[column] /= a[column * n + column];
    for (std::size_t row = 0; row < column; ++row) x[row] -= a[column * n + row] * x[column];
  }
  *info = 0;
  write_result("getrs", x, b, CUDA_R_64F);
  return seconds_in_dram(n * n * sizeof *a);
}

/// `vector` is getrf's workspace or getrs's right side, which are of one size here.
void enqueue_lu(cusolverDnHandle_t handle, bool is_valid, std::size_t n, const double* a,
                const double* vector, const int* pivots, const int* info, const Work& work) {
  if (!is_valid) throw Error{CUSOLVER_STATUS_INVALID_VALUE};
  CUstream stream = solver_handles.at(handle).stream;
  on_gpu(CUSOLVER_STATUS_EXECUTION_FAILED, [&](CUctx_st& gpu) {
    gpu.memory.require_device(a, n * n * sizeof *a);
    gpu.memory.require_device(vector, n * sizeof *vector);
    gpu.memory.require_device(pivots, n * sizeof *pivots);
    gpu.memory.require_device(info, sizeof *info);
    gpu.enqueue(stream, work);
  });
}

}  // namespace
}  // namespace sim

using namespace sim;

#define CUSPARSE_CALL(...) OTHER_CALL(cusparseStatus_t, __VA_ARGS__)
#define CUSOLVER_CALL(...) OTHER_CALL(cusolverStatus_t, __VA_ARGS__)

cusparseStatus_t cusparseGetProperty(libraryPropertyType type, int* value) {
  CUSPARSE_CALL(*value = property_of(library_named("cusparse"), type));
}
cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  CUSPARSE_CALL(
      on_gpu(CUSPARSE_STATUS_NOT_INITIALIZED, [&](CUctx_st&) { *handle = sparse_handles.add(); }));
}
cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  CUSPARSE_CALL(sparse_handles.remove(handle));
}
cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  CUSPARSE_CALL(sparse_handles.at(handle).stream = stream);
}
cusparseStatus_t cusparseCreateCsr(cusparseSpMatDescr_t* matrix, int64_t rows, int64_t columns,
                                   int64_t entries, void* starts, void* indices, void* values,
                                   cusparseIndexType_t start_type, cusparseIndexType_t index_type,
                                   cusparseIndexBase_t base, cudaDataType type) {
  if (!has_generic_calls() || start_type != CUSPARSE_INDEX_32I || index_type != start_type ||
      base != CUSPARSE_INDEX_BASE_ZERO || type != CUDA_R_32F)
    return CUSPARSE_STATUS_NOT_SUPPORTED;
  CUSPARSE_CALL(*matrix = matrices.add({rows, columns, entries, static_cast<int*>(starts),
                                        static_cast<int*>(indices), static_cast<float*>(values)}));
}
cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t matrix) {
  CUSPARSE_CALL(matrices.remove(matrix));
}
cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t* vector, int64_t size, void* values,
                                     cudaDataType type) {
  if (type != CUDA_R_32F) return CUSPARSE_STATUS_NOT_SUPPORTED;
  CUSPARSE_CALL(*vector = vectors.add({size, static_cast<float*>(values)}));
}
cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t vector) {
  CUSPARSE_CALL(vectors.remove(vector));
}
cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t handle, cusparseOperation_t /*operation*/,
                                         const void* /*alpha*/, cusparseConstSpMatDescr_t matrix,
                                         cusparseConstDnVecDescr_t /*x*/, const void* /*beta*/,
                                         cusparseDnVecDescr_t /*y*/, cudaDataType /*type*/,
                                         cusparseSpMVAlg_t /*algorithm*/, size_t* bytes) {
  CUSPARSE_CALL(sparse_handles.at(handle); matrices.at(matrix); *bytes = kSpmvWorkspaceBytes);
}
cusparseStatus_t cusparseSpMV(cusparseHandle_t handle, cusparseOperation_t operation,
                              const void* alpha, cusparseConstSpMatDescr_t matrix,
                              cusparseConstDnVecDescr_t x, const void* beta, cusparseDnVecDescr_t y,
                              cudaDataType type, cusparseSpMVAlg_t algorithm, void* workspace) {
  const bool is_known =
      operation == CUSPARSE_OPERATION_NON_TRANSPOSE && type == CUDA_R_32F &&
      (algorithm == CUSPARSE_SPMV_ALG_DEFAULT || algorithm == CUSPARSE_SPMV_CSR_ALG2);
  CUSPARSE_CALL(
      const cusparseSpMatDescr& a = matrices.at(matrix);
      on_gpu(CUSPARSE_STATUS_INVALID_VALUE,
             [&](CUctx_st& gpu) { gpu.memory.require_device(workspace, kSpmvWorkspaceBytes); });
      enqueue_spmv(handle,
                   is_known && vectors.at(x).size == a.columns && vectors.at(y).size == a.rows, a,
                   x->values, alpha, beta, y->values));
}
cusparseStatus_t cusparseCreateMatDescr(cusparseMatDescr_t* description) {
  CUSPARSE_CALL(*description = descriptions.add());
}
cusparseStatus_t cusparseDestroyMatDescr(cusparseMatDescr_t description) {
  CUSPARSE_CALL(descriptions.remove(description));
}
cusparseStatus_t cusparseScsrmv(cusparseHandle_t handle, cusparseOperation_t operation, int rows,
                                int columns, int entries, const float* alpha,
                                cusparseMatDescr_t description, const float* values,
                                const int* starts, const int* indices, const float* x,
                                const float* beta, float* y) {
  const bool is_known = !has_generic_calls() && operation == CUSPARSE_OPERATION_NON_TRANSPOSE;
  CUSPARSE_CALL(descriptions.at(description);
                enqueue_spmv(handle, is_known, {rows, columns, entries, starts, indices, values}, x,
                             alpha, beta, y));
}

cusolverStatus_t cusolverGetProperty(libraryPropertyType type, int* value) {
  CUSOLVER_CALL(*value = property_of(library_named("cusolver"), type));
}
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  CUSOLVER_CALL(
      on_gpu(CUSOLVER_STATUS_NOT_INITIALIZED, [&](CUctx_st&) { *handle = solver_handles.add(); }));
}
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  CUSOLVER_CALL(solver_handles.remove(handle));
}
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  CUSOLVER_CALL(solver_handles.at(handle).stream = stream);
}
cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t handle, int /*m*/, int n,
                                             double* /*a*/, int /*lda*/, int* numbers) {
  CUSOLVER_CALL(solver_handles.at(handle); *numbers = n);
}
cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t handle, int m, int n, double* a, int lda,
                                  double* workspace, int* pivots, int* info) {
  const Work work = {"getrf", [=] { return run_getrf(n, a, pivots, info); }};
  CUSOLVER_CALL(enqueue_lu(handle, m == n && lda == n, n, a, workspace, pivots, info, work));
}
cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t handle, cublasOperation_t operation, int n,
                                  int right_sides, const double* a, int lda, const int* pivots,
                                  double* b, int ldb, int* info) {
  const Work work = {"getrs", [=] { return run_getrs(n, a, pivots, b, info); }};
  const bool is_known = operation == CUBLAS_OP_N && right_sides == 1 && lda == n && ldb == n;
  CUSOLVER_CALL(enqueue_lu(handle, is_known, n, a, b, pivots, info, work));
}
