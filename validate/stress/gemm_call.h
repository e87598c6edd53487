// A square GEMM of the form A' B in any of cuBLAS's formats, by the same algorithm at every call.
#pragma once

#include <memory>
#include <span>

#include "catalog/peaks.h"
#include "kernels/numbers.h"
#include "step/library_use.h"

namespace gpuproof::validate {

struct GemmFormat {
  const char* name;
  Operation operation;
  kernels::Format input;
  int input_type;
  kernels::Format output;
  int output_type;
  Version first_gpu{};
  Version first_cublas{};
  /// IEEE or integer arithmetic, so a result outside the error bound is certainly wrong.
  bool has_known_rounding = false;
  double output_roundoff = 0;  ///< where the result is narrower than the accumulator
};

std::span<const GemmFormat> gemm_formats();

class GemmCall {
 public:
  /// This, or a call, throws CallError if cuBLAS has no such GEMM for the GPU.
  GemmCall(const Gpu& gpu, const CublasSession& cublas, const GemmFormat& gemm_format,
           u32 gemm_side);
  ~GemmCall();

  const GemmFormat& format;
  const u32 side;

  /// Queues it on the GPU's stream.
  void operator()(const void* a, const void* b, void* c) const;

 private:
  struct LtPlan;

  const Gpu& gpu_;
  const CublasSession& cublas_;
  std::unique_ptr<LtPlan> plan_;  // for FP8, which only cuBLASLt has
};

}  // namespace gpuproof::validate
