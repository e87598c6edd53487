// What the simulated cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC share. They are one file, which a
// scenario links under the five names.
#pragma once

#include "libraries/elements.h"
#include "libraries/math_library.h"

namespace sim {

inline const Library& library_named(const char* name) {
  return scenario().libraries.at(name);
}

inline double seconds_in_dram(std::size_t bytes) {
  return static_cast<double>(bytes) / (context().gpu.speed.at("dram") * 1e9);
}

}  // namespace sim

#define OTHER_CALL(Status, ...) return ::sim::entry_point<Status>(__func__, [&] { __VA_ARGS__; })
