// The calls of cuBLAS and cuDNN whose output is hashed. Their sizes, types and layouts are those of
// the checks, so in `verify` they run kernels that the library has already loaded.
#pragma once

#include "cuda/cudnn_graph.h"
#include "step/library_use.h"

namespace gpuproof {

// Three different sizes, so that no mix-up of them passes; multiples of 16, which tensor cores
// need; and a short k, which keeps the check's tolerance far below the error of TF32.
struct SmallGemm {
  static constexpr int kM = 256;
  static constexpr int kN = 192;
  static constexpr int kK = 128;
};

// 3x3 filters and a padding of 1, so the output is as large as the input.
struct SmallConvolution {
  static constexpr int kImages = 2;
  static constexpr int kChannels = 8;
  static constexpr int kFilters = 16;
  static constexpr int kHeight = 10;
  static constexpr int kWidth = 12;
  static constexpr int kWindow = 3;
};

enum class HashedFormat { fp64, fp32, tf32, fp16, bf16, fp8 };

void hash_gemm(StepContext& context, const CublasSession& cublas, HashedFormat format);
/// In FP32 NCHW or FP16 NHWC.
void hash_convolution(StepContext& context, const CudnnSession& cudnn, HashedFormat format,
                      Direction direction);

}  // namespace gpuproof
