// The calls of cuFFT, cuRAND, cuSPARSE and cuSOLVER that their checks and benchmarks share. All
// work goes to the GPU's stream.
#pragma once

#include <functional>

#include "cuda/other_libraries.h"
#include "step/context.h"

namespace gpuproof {

/// The step, marked as one of such a library.
Step other_library_step(const char* library, Step step);

/// Throws Skip if there is none.
std::string other_library_path(StepContext& context, const char* name);
/// Puts it into the record, and returns what `cuda_of_other_library` does.
Version note_other_library(StepContext& context, const char* name, const Api& api,
                           LibraryVersion version);
/// Notes it, and throws Skip if it is not made for this GPU or driver.
void admit_other_library(StepContext& context, const char* name, const VersionedApi& api);

/// Throws Skip if it is absent or unsuited.
template <class Library>
class OtherSession : public Library {
 public:
  explicit OtherSession(StepContext& context)
      : Library(other_library_path(context, Library::kName)) {
    admit_other_library(context, Library::kName, *this);
  }
};

/// Transforms of one length. A power of two, since a prime takes cuFFT 0.6 s longer to plan.
class FftPlan {
 public:
  static constexpr int kPoints = 1024;

  FftPlan(StepContext& context, const Cufft& api, int batches);
  /// Device addresses of interleaved FP32 numbers.
  void transform(void* input, void* output, int direction) const;

 private:
  const Cufft& api_;
  Owned<Cufft::Plan> plan_;
};

/// Each call goes on where the last one ended.
class PhiloxGenerator {
 public:
  PhiloxGenerator(StepContext& context, const Curand& api, u64 seed);
  void generate(const DeviceBuffer<u32>& words) const;

 private:
  const Curand& api_;
  Owned<Curand::Handle> handle_;
};

/// Device addresses for y = A x, with A in CSR form and all numbers in FP32.
struct SparseProduct {
  int rows = 0;
  int columns = 0;
  int entries = 0;
  int* row_starts = nullptr;
  int* entry_columns = nullptr;
  void* values = nullptr;
  void* x = nullptr;
  void* y = nullptr;
};

/// Returns the call, which owns cuSPARSE's handle, descriptors and workspace.
std::function<void()> prepare_spmv(StepContext& context, const Cusparse& api,
                                   const SparseProduct& product,
                                   int algorithm = Cusparse::kDefaultAlgorithm);

/// The LU factorization, in place, of a column-major FP64 matrix on the device.
class LuSolver {
 public:
  LuSolver(StepContext& context, const Cusolver& api, int order, void* matrix);

  void factorize() const;
  /// x for A x = b, from the last factorization. Throws Failure if that did not succeed.
  std::vector<double> solve(const std::vector<double>& b) const;

 private:
  std::size_t workspace_size() const;
  void expect_success(const char* function) const;

  StepContext& context_;
  const Cusolver& api_;
  int order_;
  double* matrix_;
  Owned<Cusolver::Handle> handle_;
  DeviceBuffer<double> workspace_;
  DeviceBuffer<int> pivots_;
  DeviceBuffer<int> info_;
};

// Each keeps the hash of that library's output, for a call that is the same in every run.
void keep_output_hash(StepContext& context, const Cufft& api);
void keep_output_hash(StepContext& context, const Curand& api);
void keep_output_hash(StepContext& context, const Cusparse& api);
void keep_output_hash(StepContext& context, const Cusolver& api);

}  // namespace gpuproof
