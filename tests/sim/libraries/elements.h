// Arrays of any of the libraries' number types, as doubles.
#pragma once

#include <library_types.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "device/numbers.h"
#include "driver/context.h"

namespace sim {

inline std::size_t bytes_of(cudaDataType type) {
  if (type == CUDA_R_8F_E4M3 || type == CUDA_R_8I) return 1;
  return type == CUDA_R_64F ? 8 : type == CUDA_R_32F || type == CUDA_R_32I ? 4 : 2;
}

inline std::vector<double> read_elements(const void* data, cudaDataType type, std::size_t count,
                                         bool as_tf32) {
  std::vector<double> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t code = 0;
    std::memcpy(&code, static_cast<const char*>(data) + i * bytes_of(type), bytes_of(type));
    const auto word = static_cast<unsigned>(code);
    const auto single = std::bit_cast<float>(word);
    if (type == CUDA_R_8I || type == CUDA_R_32I) {
      values[i] = type == CUDA_R_8I ? static_cast<std::int8_t>(word) : static_cast<int>(word);
      continue;
    }
    values[i] = type == CUDA_R_64F    ? std::bit_cast<double>(code)
                : type == CUDA_R_32F  ? (as_tf32 ? round_to_tf32(single) : single)
                : type == CUDA_R_16F  ? decode_half(word)
                : type == CUDA_R_16BF ? decode(word, 8, 7)
                                      : decode(word, 4, 3);
  }
  return values;
}

/// Applies the faults that change a library's result at that place, and stores it.
inline void write_result(const std::string& place, std::vector<double> values, const void* data,
                         cudaDataType type) {
  const Gpu* gpu = gpu_in_use();
  if (fault_at(place, "do-nothing", gpu) != nullptr) return;
  if (fault_at(place, "skip-work", gpu) != nullptr) values.pop_back();
  if (fault_at(place, "nan", gpu) != nullptr) values[values.size() / 2] = NAN;
  if (const Fault* fault = fault_at(place, "offset", gpu))
    values[values.size() / 2] += fault->factor;
  const Fault* scale = fault_at(place, "scale", gpu);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i] * (scale != nullptr ? scale->factor : 1);
    const std::uint64_t code = type == CUDA_R_64F ? std::bit_cast<std::uint64_t>(value)
                               : type == CUDA_R_32F
                                   ? std::bit_cast<unsigned>(static_cast<float>(value))
                               : type == CUDA_R_32I ? static_cast<unsigned>(std::llround(value))
                               : type == CUDA_R_16F ? encode_half(value)
                                                    : encode(value, 8, 7);
    std::memcpy(static_cast<char*>(const_cast<void*>(data)) + i * bytes_of(type), &code,
                bytes_of(type));
  }
}

/// Multiply-adds for each second, on the unit that takes this type.
inline double multiply_rate(const Gpu& gpu, cudaDataType type, bool as_tf32) {
  const double tensor = gpu.speed.at("tensor");
  const double fp64 = gpu.speed.at("fp64") * (gpu.capability == 80 || gpu.capability == 90 ? 2 : 1);
  const double per_clock = type == CUDA_R_64F   ? fp64
                           : type == CUDA_R_32F ? (as_tf32 ? tensor / 2 : gpu.speed.at("fp32"))
                                                : tensor * 2 / static_cast<double>(bytes_of(type));
  return per_clock * gpu.sm_count * gpu.hertz();
}

}  // namespace sim
