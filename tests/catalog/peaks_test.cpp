#include "catalog/peaks.h"

#include <gtest/gtest.h>

namespace gpuproof {
namespace {

const DeviceAttributes kH100 = {
    .sm_count = 132, .sm_clock_khz = 1980000, .memory_clock_khz = 2619000, .memory_bus_bits = 5120};
const DeviceAttributes kA100 = {
    .sm_count = 108, .sm_clock_khz = 1410000, .memory_clock_khz = 1593000, .memory_bus_bits = 5120};

const DeviceAttributes kRtx4090 = {.sm_count = 128, .sm_clock_khz = 2520000};

double tera(Operation operation, const char* capability, const char* name,
            const DeviceAttributes& attributes) {
  return peak_rate(operation,
                   {.name = name, .compute_capability = capability, .attributes = attributes})
             .value_or(0) /
         1e12;
}

TEST(Peaks, MatchTheDataSheets) {
  EXPECT_NEAR(tera(Operation::fp64, "9.0", "NVIDIA H200", kH100), 33.5, 0.1);
  EXPECT_NEAR(tera(Operation::tensor_bf16, "9.0", "NVIDIA H200", kH100) * 1830 / 1980, 989.4, 0.1);
  EXPECT_NEAR(tera(Operation::tensor_tf32, "8.0", "NVIDIA A100", kA100), 156, 0.1);
  EXPECT_NEAR(tera(Operation::gemm_fp64, "8.0", "NVIDIA A100", kA100), 19.5, 0.1);
  EXPECT_NEAR(tera(Operation::tensor_fp16, "8.9", "NVIDIA GeForce RTX 4090", kRtx4090), 165.2, 0.1);
  EXPECT_NEAR(tera(Operation::tensor_int8, "8.9", "NVIDIA GeForce RTX 4090", kRtx4090), 660.6, 0.1);
  EXPECT_NEAR(*peak_dram_bandwidth(kH100), 3350, 5);
  EXPECT_NEAR(*peak_dram_bandwidth(kA100), 2039, 1);
  EXPECT_NEAR(tera(Operation::fp32, "9.0", "NVIDIA H100 80GB HBM3", kH100), 66.9, 0.05);
  EXPECT_NEAR(tera(Operation::fp32, "8.0", "NVIDIA A100-SXM4-80GB", kA100), 19.5, 0.05);
  EXPECT_NEAR(*peak_pcie_bandwidth(5, 16), 63, 0.05);
}

TEST(Peaks, OfSparseAndBlockScaledWorkMatchTheDataSheets) {
  const DeviceAttributes rtx5090 = {.sm_count = 170, .sm_clock_khz = 2407000};
  EXPECT_NEAR(tera(Operation::tensor_sparse_fp16, "8.0", "NVIDIA A100", kA100), 624, 0.5);
  EXPECT_NEAR(tera(Operation::tensor_sparse_fp16, "8.9", "NVIDIA GeForce RTX 4090", kRtx4090),
              330.4, 0.2);
  EXPECT_NEAR(tera(Operation::tensor_scaled_fp4, "12.0", "NVIDIA GeForce RTX 5090", rtx5090), 1676,
              0.5);
  EXPECT_EQ(tera(Operation::tensor_scaled_fp4, "10.0", "NVIDIA B200", kH100),
            4 * tera(Operation::tensor_bf16, "10.0", "NVIDIA B200", kH100));
  EXPECT_EQ(tera(Operation::tensor_scaled_fp4, "10.3", "NVIDIA B300", kH100), 0);
}

TEST(Peaks, AreNeverGuessed) {
  EXPECT_EQ(tera(Operation::fp32, "19.0", "", kH100), 0);
  EXPECT_EQ(tera(Operation::tensor_fp16, "9.0", "NVIDIA H20", kH100), 0);
  EXPECT_EQ(tera(Operation::fp64, "9.0", "NVIDIA H800 PCIe", kH100), 0);
  EXPECT_EQ(tera(Operation::tensor_fp16, "7.5", "NVIDIA GeForce GTX 1650", kH100), 0);
  EXPECT_FALSE(peak_dram_bandwidth({}));
  EXPECT_FALSE(peak_pcie_bandwidth(9, 16));
}

}  // namespace
}  // namespace gpuproof
