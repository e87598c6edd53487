// The user's cuBLAS, from 9 on. tests/cuda/abi_test.cpp holds these types against NVIDIA's header.
#pragma once

#include <cuda.h>

#include "cuda/cublas_lt.h"
#include "cuda/math_library.h"

namespace gpuproof {

class Cublas : public MathLibrary {
 public:
  using Handle = struct CublasHandle*;
  static constexpr int kNoTranspose = 0;
  static constexpr int kTranspose = 1;
  static constexpr int kFp32 = 0;
  static constexpr int kFp64 = 1;
  static constexpr int kFp16 = 2;
  static constexpr int kInt8 = 3;
  static constexpr int kInt32 = 10;
  static constexpr int kBf16 = 14;
  static constexpr int kFp8 = 28;  ///< E4M3
  static constexpr int kComputeTf32 = 77;
  static constexpr int kDefaultAlgorithm = -1;
  static constexpr int kNotSupported = 15;
  static constexpr int kArchitectureMismatch = 8;

  /// ALLOC_FAILED, EXECUTION_FAILED, or NOT_INITIALIZED, which cublasCreate makes of a full GPU.
  static constexpr bool may_mean_no_memory(int status) {
    return status == 3 || status == 13 || status == 1;
  }

  /// cublasGemmEx kept its name in cuBLAS 11, but this argument became another enumeration.
  static constexpr int fp32_compute_type(Version cublas) { return cublas.major >= 11 ? 68 : kFp32; }
  static constexpr int fp64_compute_type(Version cublas) { return cublas.major >= 11 ? 70 : kFp64; }
  static constexpr int int32_compute_type(Version cublas) {
    return cublas.major >= 11 ? 72 : kInt32;
  }
  /// Before cuBLAS 11, tensor cores had to be asked for.
  static constexpr int tensor_algorithm(Version cublas) {
    return cublas.major >= 11 ? kDefaultAlgorithm : 99;
  }

  explicit Cublas(const std::string& path)
      : MathLibrary(Component::cublas, path, "cublasGetProperty", "cublasGetCudartVersion") {}

  Call<int (*)(Handle*)> create{this, "cublasCreate_v2"};
  Call<int (*)(Handle)> destroy{this, "cublasDestroy_v2"};
  Call<int (*)(Handle, CUstream)> set_stream{this, "cublasSetStream_v2"};
  /// cuBLAS 10 and the first releases of 11 lack it.
  Call<int (*)(Handle, void*, std::size_t)> set_workspace{this, "cublasSetWorkspace_v2"};
  Call<int (*)(Handle, int, int, int, int, int, const float*, const float*, int, const float*, int,
               const float*, float*, int)>
      sgemm{this, "cublasSgemm_v2"};
  Call<int (*)(Handle, int, int, int, int, int, const double*, const double*, int, const double*,
               int, const double*, double*, int)>
      dgemm{this, "cublasDgemm_v2"};
  Call<int (*)(Handle, int, int, int, int, int, const void*, const void*, int, int, const void*,
               int, int, const void*, void*, int, int, int, int)>
      gemm_ex{this, "cublasGemmEx"};
  CublasLt lt{this};

 private:
  const char* status_name(int status) const override {
    return get_status_name_ ? get_status_name_.unchecked(status) : nullptr;
  }

  Call<const char* (*)(int)> get_status_name_{this, "cublasGetStatusName"};  // from 11.4.2
};

}  // namespace gpuproof
