// Every tensor instruction and number format that has a kernel, and the GPUs that have it.
#include "step/tensor_problem.h"

namespace gpuproof {
namespace {

constexpr TensorElement kFp16 = {"FP16", Operation::tensor_fp16, {2, 5, 10}, 8};
constexpr TensorElement kBf16 = {"BF16", Operation::tensor_bf16, {2, 8, 7}, 8};
constexpr TensorElement kTf32 = {"TF32", Operation::tensor_tf32, {4, 8, 23}, 9};
constexpr TensorElement kInt8 = {"INT8", Operation::tensor_int8, {1, 0, 7}, 7};
constexpr TensorElement kFp8 = {"FP8", Operation::tensor_fp8, {1, 4, 3}, 3};
constexpr TensorElement kFp64 = {"FP64", Operation::gemm_fp64, {8, 11, 52}, 25};
constexpr TensorElement kSparseFp16 = {
    "2:4 sparse FP16", Operation::tensor_sparse_fp16, kFp16.format, kFp16.bits, {}, true};
constexpr TensorElement kMxfp8 = {"MXFP8", Operation::tensor_scaled_fp8, kFp8.format, 3, {1}};
constexpr TensorElement kMxfp4 = {"MXFP4", Operation::tensor_scaled_fp4, {1, 2, 1}, 0, {2}};
constexpr TensorElement kNvfp4 = {"NVFP4", Operation::tensor_scaled_fp4, {1, 2, 1}, 0, {4, true}};

constexpr TensorShape kMma = {"mma.sync", kernels::kMmaThreads, 32, kernels::kMmaTiles,
                              kernels::kMmaPairsPerIteration};
constexpr TensorShape kVoltaMma = {
    "mma.sync m8n8k4",  kernels::kMmaThreads,           32,
    kernels::kMmaTiles, kernels::kMmaPairsPerIteration, TensorLayout::m8n8k4};
constexpr TensorShape kWgmma = {"wgmma", kernels::kWgmmaThreads, kernels::kWgmmaThreads,
                                kernels::kWgmmaTiles, kernels::kWgmmaPairsPerIteration};
constexpr TensorShape kTcgen05 = {
    "tcgen05.mma",          kernels::kTcgen05Threads,           kernels::kTcgen05Threads,
    kernels::kTcgen05Tiles, kernels::kTcgen05PairsPerIteration, TensorLayout::whole_row};

template <int kFirstSm>
bool from(Version gpu) {
  return gpu >= Version::from_sm(kFirstSm);
}

template <int... kSms>
bool one_of(Version gpu) {
  return ((gpu == Version::from_sm(kSms)) || ...);
}

template <int... kMajors>
bool of_major(Version gpu) {
  return ((gpu.major == kMajors) || ...);
}

// Elsewhere it compiles to FP16 GEMMs, and the compiler then drops the repeated ones.
bool has_fp8_mma(Version gpu) {
  return gpu == Version{8, 9} || gpu.major == 12;
}

constexpr auto kHasTcgen05 = of_major<10, 11>;

bool has_int8_tcgen05(Version gpu) {
  return kHasTcgen05(gpu) && gpu != Version{10, 3};
}

constexpr TensorKind kKinds[] = {{"mma.fp16", kernels::mma_fp16, kMma, kFp16, from<75>},
                                 {"mma.bf16", kernels::mma_bf16, kMma, kBf16, from<80>},
                                 {"mma.tf32", kernels::mma_tf32, kMma, kTf32, from<80>},
                                 {"mma.int8", kernels::mma_int8, kMma, kInt8, from<75>},
                                 {"mma.fp8", kernels::mma_fp8, kMma, kFp8, has_fp8_mma},
                                 {"wgmma.fp16", kernels::wgmma_fp16, kWgmma, kFp16, one_of<90>},
                                 {"wgmma.fp8", kernels::wgmma_fp8, kWgmma, kFp8, one_of<90>}};

constexpr TensorKind kExperimentalKinds[] = {
    // Later GPUs emulate it.
    {"mma.fp16_m8n8k4", kernels::mma_fp16_m8n8k4, kVoltaMma, kFp16, of_major<7>},
    // The others accept it, and are no faster than with FP64 FMA.
    {"mma.fp64", kernels::mma_fp64, kMma, kFp64, one_of<80, 90, 100>},
    {"mma.sparse_fp16", kernels::mma_sparse_fp16, kMma, kSparseFp16, from<80>},
    {"mma.mxfp8", kernels::mma_mxfp8, kMma, kMxfp8, of_major<12>},
    {"mma.mxfp4", kernels::mma_mxfp4, kMma, kMxfp4, of_major<12>},
    {"mma.nvfp4", kernels::mma_nvfp4, kMma, kNvfp4, of_major<12>},
    {"wgmma.bf16", kernels::wgmma_bf16, kWgmma, kBf16, one_of<90>},
    {"wgmma.tf32", kernels::wgmma_tf32, kWgmma, kTf32, one_of<90>},
    {"wgmma.int8", kernels::wgmma_int8, kWgmma, kInt8, one_of<90>},
    {"tcgen05.fp16", kernels::tcgen05_mma_fp16, kTcgen05, kFp16, kHasTcgen05},
    {"tcgen05.bf16", kernels::tcgen05_mma_bf16, kTcgen05, kBf16, kHasTcgen05},
    {"tcgen05.tf32", kernels::tcgen05_mma_tf32, kTcgen05, kTf32, kHasTcgen05},
    {"tcgen05.int8", kernels::tcgen05_mma_int8, kTcgen05, kInt8, has_int8_tcgen05},
    {"tcgen05.fp8", kernels::tcgen05_mma_fp8, kTcgen05, kFp8, kHasTcgen05},
    {"tcgen05.nvfp4", kernels::tcgen05_mma_nvfp4, kTcgen05, kNvfp4, kHasTcgen05}};

}  // namespace

std::span<const TensorKind> tensor_kinds() {
  return kKinds;
}

std::span<const TensorKind> experimental_tensor_kinds() {
  return kExperimentalKinds;
}

}  // namespace gpuproof
