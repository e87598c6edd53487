#include "catalog/peaks.h"

#include <algorithm>
#include <array>

#include "util/version.h"

namespace gpuproof {
namespace {

/// For each clock of one SM, in the order of Operation; 0 where it is absent or not known for sure.
/// From the CUDA programming guide's throughput table and NVIDIA's architecture white papers.
struct SmRates {
  int sm;
  std::array<int, 15> per_clock;
};

// clang-format off
constexpr SmRates kSmRates[] = {
    //    FP32 FP64 FP16 INT32 exp2 shared | FP16  BF16  TF32   INT8    FP8  FP64 | MXFP8    FP4  sparse
    { 30, {384,  16,   0,   64,  32,    0,       0,    0,    0,     0,     0,   16,        0,     0,      0}},
    { 35, {384,   0,   0,   64,  32,    0,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
    { 37, {384, 128,   0,   64,  32,    0,       0,    0,    0,     0,     0,  128,        0,     0,      0}},
    { 50, {256,   8,   0,    0,  32,  128,       0,    0,    0,     0,     0,    8,        0,     0,      0}},
    { 52, {256,   8,   0,    0,  32,  128,       0,    0,    0,     0,     0,    8,        0,     0,      0}},
    { 53, {256,   8, 512,    0,  32,    0,       0,    0,    0,     0,     0,    8,        0,     0,      0}},
    { 60, {128,  64, 256,    0,  16,    0,       0,    0,    0,     0,     0,   64,        0,     0,      0}},
    { 61, {256,   8,   4,    0,  32,  128,       0,    0,    0,     0,     0,    8,        0,     0,      0}},
    { 62, {256,   8, 512,    0,  32,    0,       0,    0,    0,     0,     0,    8,        0,     0,      0}},
    { 70, {128,  64, 256,  128,  16,  128,    1024,    0,    0,     0,     0,   64,        0,     0,      0}},
    { 72, {128,   0, 256,  128,  16,    0,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
    { 75, {128,   4, 256,  128,  16,    0,    1024,    0,    0,  2048,     0,    4,        0,     0,      0}},
    { 80, {128,  64, 512,  128,  16,  128,    2048, 2048, 1024,  4096,     0,  128,        0,     0,   4096}},
    { 86, {256,   4, 256,  128,  16,  128,    1024, 1024,  512,  2048,     0,    4,        0,     0,   2048}},
    { 87, {256,   4, 512,  128,  16,  128,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
    { 89, {256,   4, 256,    0,  16,  128,    1024, 1024,  512,  2048,  2048,    4,        0,     0,   2048}},
    { 90, {256, 128, 512,  128,  16,  128,    4096, 4096, 2048,  8192,  8192,  256,        0,     0,   8192}},
    {100, {256, 128,   0,  128,  16,  128,    8192, 8192, 4096, 16384, 16384,  128,    16384, 32768,  16384}},
    {103, {256,   4,   0,    0,   0,  128,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
    {110, {256,   4,   0,    0,   0,    0,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
    {120, {256,   4, 256,    0,   0,  128,    1024, 1024,  512,  2048,  2048,    4,     2048,  4096,   2048}},
    {121, {256,   4, 256,    0,   0,  128,       0,    0,    0,     0,     0,    0,        0,     0,      0}},
};
// clang-format on

int per_clock(Operation operation, const Device& gpu) {
  for (const SmRates& rates : kSmRates) {
    if (Version::from_sm(rates.sm) == Version::parse(gpu.compute_capability)) {
      return rates.per_clock.at(static_cast<std::size_t>(operation));
    }
  }
  return 0;
}

/// Some products have less than their architecture, and only the name tells. 0 if it is not known
/// how much less.
double share_that_the_product_has(Operation operation, const Device& gpu) {
  const Strings words = split(replace_all(gpu.name, "-", " "), ' ');
  const auto is_one_of = [&](const Strings& models) {
    return std::any_of(models.begin(), models.end(),
                       [&](auto& model) { return contains(words, model); });
  };
  if (operation == Operation::fp64 || operation == Operation::gemm_fp64) {
    return is_one_of({"H20", "H800", "CMP"}) ? 0 : 1;
  }
  if (is_one_of({"CMP"})) return 0;
  if (operation < Operation::tensor_fp16) return 1;
  if (is_one_of({"H20", "L40", "L20", "D"})) return 0;
  const bool is_geforce = is_one_of({"GeForce"});
  if (gpu.compute_capability == "7.5") return !is_geforce && is_one_of({"T4", "RTX"}) ? 1 : 0;
  // Block-scaled FP8 is not halved there, and libraries may use it for any FP8 GEMM.
  if (is_geforce && gpu.compute_capability == "12.0" && operation == Operation::tensor_fp8)
    return 0;
  const bool is_scaled =
      operation == Operation::tensor_scaled_fp8 || operation == Operation::tensor_scaled_fp4;
  if (is_geforce) return operation == Operation::tensor_int8 || is_scaled ? 1 : 0.5;
  return gpu.compute_capability == "8.6" ? 0 : 1;
}

}  // namespace

std::optional<double> peak_rate(Operation operation, const Device& gpu) {
  const double rate = per_clock(operation, gpu) * share_that_the_product_has(operation, gpu) *
                      gpu.attributes->sm_count * gpu.attributes->sm_clock_khz * 1e3;
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

double rate_for_sizing(Operation operation, const Device& gpu) {
  constexpr int kAssumedKilohertz = 1000000;
  const bool is_fp64 = operation == Operation::fp64 || operation == Operation::gemm_fp64;
  const int kilohertz =
      gpu.attributes->sm_clock_khz > 0 ? gpu.attributes->sm_clock_khz : kAssumedKilohertz;
  return peak_rate(operation, gpu)
      .value_or((is_fp64 ? 4e3 : 256e3) * gpu.attributes->sm_count * kilohertz);
}

std::optional<double> peak_dram_bandwidth(const DeviceAttributes& gpu) {
  // An integrated GPU shares the host's memory, and its attributes do not describe it.
  if (gpu.integrated || gpu.memory_clock_khz <= 0 || gpu.memory_bus_bits <= 0) return std::nullopt;
  return 2.0 * gpu.memory_clock_khz * gpu.memory_bus_bits / 8 / 1e6;
}

std::optional<double> peak_pcie_bandwidth(unsigned generation, unsigned lanes) {
  constexpr std::array kLaneBandwidth = {0.25, 0.5, 0.985, 1.969, 3.938, 7.877};
  if (generation == 0 || generation > kLaneBandwidth.size() || lanes == 0) return std::nullopt;
  return kLaneBandwidth.at(generation - 1) * lanes;
}

}  // namespace gpuproof
