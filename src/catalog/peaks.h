// Peak rates from a GPU's own attributes. Where one cannot be known there is none, never a guess.
#pragma once

#include <optional>

#include "record/record.h"

namespace gpuproof {

enum class Operation {
  fp32,
  fp64,
  fp16,
  int32,
  special,
  shared_bytes,
  // Dense, with 32-bit accumulators.
  tensor_fp16,
  tensor_bf16,
  tensor_tf32,
  tensor_int8,
  tensor_fp8,
  gemm_fp64,  ///< on tensor cores where they take FP64
  tensor_scaled_fp8,
  tensor_scaled_fp4,
  tensor_sparse_fp16,  ///< 2:4, counted as if it were dense
};

/// For each second at the rated clock, with a multiply-add as two operations.
std::optional<double> peak_rate(Operation operation, const Device& gpu);
/// The peak, or where there is none a low estimate. Good for choosing a size, and never shown.
double rate_for_sizing(Operation operation, const Device& gpu);

/// In GB/s at the pins.
std::optional<double> peak_dram_bandwidth(const DeviceAttributes& gpu);
/// In GB/s, one way, after line encoding.
std::optional<double> peak_pcie_bandwidth(unsigned generation, unsigned lanes);

}  // namespace gpuproof
