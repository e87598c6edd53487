// What cuMemCreate and cuMulticastCreate make.
#pragma once

#include <cuda.h>

#include <set>

#include "machine/faults.h"

namespace sim {

constexpr std::size_t kPageBytes = 2 << 20;

/// A multicast group, or memory on one GPU.
struct GenericHandle {
  std::size_t bytes = 0;
  unsigned long long handle_types = 0;
  std::size_t team = 0;
  std::set<CUdevice> devices{};
};

/// Throws Error.
GenericHandle& handle_at(CUmemGenericAllocationHandle handle);

/// Where its memory is kept, once that has been mapped.
std::string file_behind(CUmemGenericAllocationHandle handle);

inline void require_valid(bool is_valid) {
  if (!is_valid) throw Error{CUDA_ERROR_INVALID_VALUE};
}

}  // namespace sim
