// The user's cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC, from CUDA 10 on.
// tests/cuda/other_libraries_test.cpp holds these types against NVIDIA's headers.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <vector>

#include "catalog/other_libraries.h"
#include "cuda/api.h"

namespace gpuproof {

/// What all but NVRTC share: each gives its version without a GPU.
class VersionedApi : public Api {
 public:
  LibraryVersion version() const;

 protected:
  VersionedApi(Component component, const std::string& path, const char* property_function)
      : Api(component, path), get_property_(this, property_function) {}

 private:
  Call<int (*)(int, int*)> get_property_;
};

class Cufft : public VersionedApi {
 public:
  static constexpr const char* kName = "cufft";
  using Plan = int;
  struct Complex {
    float real, imaginary;
  };
  static constexpr int kComplexToComplex = 0x29;
  static constexpr int kForward = -1;
  static constexpr int kInverse = 1;
  /// ALLOC_FAILED, or INTERNAL_ERROR, which planning makes of a full GPU.
  static constexpr bool may_mean_no_memory(int status) { return status == 2 || status == 5; }

  explicit Cufft(const std::string& path)
      : VersionedApi(Component::cufft, path, "cufftGetProperty") {}

  Call<int (*)(Plan*, int, int, int)> plan_1d{this, "cufftPlan1d"};
  Call<int (*)(Plan)> destroy{this, "cufftDestroy"};
  Call<int (*)(Plan, CUstream)> set_stream{this, "cufftSetStream"};
  Call<int (*)(Plan, Complex*, Complex*, int)> execute{this, "cufftExecC2C"};

 private:
  const char* status_name(int status) const override;
};

class Curand : public VersionedApi {
 public:
  static constexpr const char* kName = "curand";
  using Handle = struct CurandGenerator*;
  static constexpr int kPhilox = 161;
  static constexpr int kArchitectureMismatch = 204;
  /// ALLOCATION_FAILED, LAUNCH_FAILURE or INITIALIZATION_FAILED.
  static constexpr bool may_mean_no_memory(int status) {
    return status == 102 || status == 201 || status == 203;
  }

  explicit Curand(const std::string& path)
      : VersionedApi(Component::curand, path, "curandGetProperty") {}

  Call<int (*)(Handle*, int)> create{this, "curandCreateGenerator"};
  Call<int (*)(Handle)> destroy{this, "curandDestroyGenerator"};
  Call<int (*)(Handle, CUstream)> set_stream{this, "curandSetStream"};
  Call<int (*)(Handle, unsigned long long)> set_seed{this, "curandSetPseudoRandomGeneratorSeed"};
  Call<int (*)(Handle, unsigned*, std::size_t)> generate{this, "curandGenerate"};

 private:
  const char* status_name(int status) const override;
};

class Cusparse : public VersionedApi {
 public:
  static constexpr const char* kName = "cusparse";
  using Handle = struct CusparseHandle*;
  using Matrix = struct CusparseMatrix*;
  using Vector = struct CusparseVector*;
  using Description = struct CusparseDescription*;
  static constexpr int kNoTranspose = 0;
  static constexpr int kFp32 = 0;
  static constexpr int kIndex32 = 2;
  static constexpr int kFromZero = 0;
  static constexpr int kDefaultAlgorithm = 0;
  static constexpr int kRepeatableAlgorithm = 3;  ///< CSR_ALG2
  static constexpr int kArchitectureMismatch = 4;
  /// NOT_INITIALIZED, ALLOC_FAILED, EXECUTION_FAILED or INTERNAL_ERROR.
  static constexpr bool may_mean_no_memory(int status) {
    return status == 1 || status == 2 || status == 6 || status == 7;
  }

  explicit Cusparse(const std::string& path)
      : VersionedApi(Component::cusparse, path, "cusparseGetProperty") {}

  Call<int (*)(Handle*)> create{this, "cusparseCreate"};
  Call<int (*)(Handle)> destroy{this, "cusparseDestroy"};
  Call<int (*)(Handle, CUstream)> set_stream{this, "cusparseSetStream"};

  // From 11. In 10.1 and 10.2 these were a preview, and for Linux alone.
  Call<int (*)(Matrix*, std::int64_t, std::int64_t, std::int64_t, void*, void*, void*, int, int,
               int, int)>
      csr_create{this, "cusparseCreateCsr"};
  Call<int (*)(Matrix)> matrix_destroy{this, "cusparseDestroySpMat"};
  Call<int (*)(Vector*, std::int64_t, void*, int)> vector_create{this, "cusparseCreateDnVec"};
  Call<int (*)(Vector)> vector_destroy{this, "cusparseDestroyDnVec"};
  Call<int (*)(Handle, int, const void*, Matrix, Vector, const void*, Vector, int, int,
               std::size_t*)>
      spmv_workspace{this, "cusparseSpMV_bufferSize"};
  Call<int (*)(Handle, int, const void*, Matrix, Vector, const void*, Vector, int, int, void*)>
      spmv{this, "cusparseSpMV"};

  // Until 10.2.
  Call<int (*)(Description*)> description_create{this, "cusparseCreateMatDescr"};
  Call<int (*)(Description)> description_destroy{this, "cusparseDestroyMatDescr"};
  Call<int (*)(Handle, int, int, int, int, const float*, Description, const float*, const int*,
               const int*, const float*, const float*, float*)>
      csrmv{this, "cusparseScsrmv"};

 private:
  const char* status_name(int status) const override {
    return get_error_name_ ? get_error_name_.unchecked(status) : nullptr;
  }

  Call<const char* (*)(int)> get_error_name_{this, "cusparseGetErrorName"};  // from CUDA 10.1
};

class Cusolver : public VersionedApi {
 public:
  static constexpr const char* kName = "cusolver";
  using Handle = struct CusolverHandle*;
  static constexpr int kNoTranspose = 0;
  static constexpr int kArchitectureMismatch = 4;
  /// Its codes are numbered as cuSPARSE's.
  static constexpr bool may_mean_no_memory(int status) {
    return Cusparse::may_mean_no_memory(status);
  }

  explicit Cusolver(const std::string& path)
      : VersionedApi(Component::cusolver, path, "cusolverGetProperty") {}

  Call<int (*)(Handle*)> create{this, "cusolverDnCreate"};
  Call<int (*)(Handle)> destroy{this, "cusolverDnDestroy"};
  Call<int (*)(Handle, CUstream)> set_stream{this, "cusolverDnSetStream"};
  Call<int (*)(Handle, int, int, double*, int, int*)> getrf_workspace{
      this, "cusolverDnDgetrf_bufferSize"};
  Call<int (*)(Handle, int, int, double*, int, double*, int*, int*)> getrf{this,
                                                                           "cusolverDnDgetrf"};
  Call<int (*)(Handle, int, int, int, const double*, int, const int*, double*, int, int*)> getrs{
      this, "cusolverDnDgetrs"};

 private:
  const char* status_name(int status) const override;
};

class Nvrtc : public Api {
 public:
  static constexpr const char* kName = "nvrtc";
  using Program = struct NvrtcProgram*;
  static constexpr int kOutOfHostMemory = 1;
  static constexpr int kBuiltinsFailed = 7;

  explicit Nvrtc(const std::string& path) : Api(Component::nvrtc, path) {}

  /// It has no patch level.
  LibraryVersion version() const;
  /// What it compiles for, as 90 for sm_90.
  std::vector<int> architectures() const;

  Call<int (*)(int*, int*)> get_version{this, "nvrtcVersion"};
  Call<int (*)(Program*, const char*, const char*, int, const char* const*, const char* const*)>
      create{this, "nvrtcCreateProgram"};
  Call<int (*)(Program*)> destroy{this, "nvrtcDestroyProgram"};
  Call<int (*)(Program, int, const char* const*)> compile{this, "nvrtcCompileProgram"};
  Call<int (*)(Program, std::size_t*)> log_size{this, "nvrtcGetProgramLogSize"};
  Call<int (*)(Program, char*)> get_log{this, "nvrtcGetProgramLog"};
  Call<int (*)(Program, std::size_t*)> ptx_size{this, "nvrtcGetPTXSize"};
  Call<int (*)(Program, char*)> get_ptx{this, "nvrtcGetPTX"};
  // From 11.1.
  Call<int (*)(Program, std::size_t*)> cubin_size{this, "nvrtcGetCUBINSize"};
  Call<int (*)(Program, char*)> get_cubin{this, "nvrtcGetCUBIN"};
  // From 11.2.
  Call<int (*)(int*)> architecture_count{this, "nvrtcGetNumSupportedArchs"};
  Call<int (*)(int*)> get_architectures{this, "nvrtcGetSupportedArchs"};

 private:
  const char* status_name(int status) const override {
    return get_error_string_ ? get_error_string_.unchecked(status) : nullptr;
  }

  Call<const char* (*)(int)> get_error_string_{this, "nvrtcGetErrorString"};
};

}  // namespace gpuproof
