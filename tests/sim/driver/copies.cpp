// Allocation and copies.
#include "driver/api.h"

#include <algorithm>
#include <cstring>

namespace sim {
namespace {

void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);
}

CUdeviceptr allocate(Kind kind, std::size_t bytes) {
  if (kind == Kind::managed && !context().gpu.managed_memory) throw Error{CUDA_ERROR_NOT_SUPPORTED};
  return reinterpret_cast<CUdeviceptr>(context().memory.allocate(kind, bytes));
}

void release(const void* pointer, bool pinned) {
  context().wait_for_all();
  context().memory.release(pointer, pinned);
}

std::string arguments_of(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  return std::to_string(to) + " " + std::to_string(from) + " " + std::to_string(size);
}

double seconds_for(std::size_t bytes, const std::string& speed) {
  return static_cast<double>(bytes) / (context().gpu.speed.at(speed) * 1e9);
}

double copy(const std::string& name, void* to, const void* from, std::size_t bytes) {
  if (fault_at(name, "do-nothing", gpu_in_use()) == nullptr) std::memcpy(to, from, bytes);
  maybe_flip_bit(name, to, bytes);
  return seconds_for(bytes, name);
}

/// The GPUs for which a process has queued page-locked copies since it last waited for one. Those
/// copies run at once.
using Crowd = std::shared_ptr<std::set<int>>;
Crowd crowd;

Crowd join_crowd() {
  if (!crowd) crowd = std::make_shared<std::set<int>>();
  crowd->insert(context().gpu.number);
  return crowd;
}

/// GPUs whose faults at "uplink" have one code share a part that carries `factor` copies at full
/// speed.
double slowdown_in(const Crowd& own) {
  crowd.reset();
  const std::vector<Fault>& faults = scenario().faults;
  double slowdown = 1;
  for (const Fault& part : faults) {
    if (part.at != "uplink" || part.gpu != context().gpu.number) continue;
    const auto sharers = std::ranges::count_if(faults, [&](const Fault& other) {
      return other.at == part.at && other.code == part.code && own->contains(other.gpu);
    });
    slowdown = std::max(slowdown, static_cast<double>(sharers) / part.factor);
  }
  return slowdown;
}

void copy_to_device(void* to, const void* from, std::size_t bytes, CUstream stream) {
  const Memory& memory = context().memory;
  memory.require_device(to, bytes);
  memory.require_host(from, bytes);
  if (memory.is_pinned(from, bytes)) {
    leave_mark("link-awake-" + context().gpu.uuid);
    context().enqueue(stream, {"h2d", [=, own = join_crowd()] {
                                 return slowdown_in(own) * copy("h2d", to, from, bytes);
                               }});
    return;
  }
  // Pageable memory is read before the call returns.
  const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
  context().enqueue(
      stream, {"h2d_pageable", [=] { return copy("h2d_pageable", to, staged->data(), bytes); }});
}

void copy_to_host(void* to, const void* from, std::size_t bytes, CUstream stream) {
  const Memory& memory = context().memory;
  memory.require_host(to, bytes);
  memory.require_device(from, bytes);
  const std::string name = memory.is_pinned(to, bytes) ? "d2h" : "d2h_pageable";
  context().enqueue(
      stream,
      {.name = name,
       .run = [=, own = join_crowd()] { return slowdown_in(own) * copy(name, to, from, bytes); },
       .only_looks = true});
}

void copy_on_device(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  context().memory.require_device(pointer_to(to), bytes);
  context().memory.require_device(pointer_to(from), bytes);
  // Its speed counts the bytes read and the bytes written.
  context().enqueue(
      stream, {"d2d", [=] { return 2 * copy("d2d", pointer_to(to), pointer_to(from), bytes); },
               arguments_of(to, from, bytes)});
}

void set_words(CUdeviceptr to, unsigned word, std::size_t count, CUstream stream) {
  const std::size_t bytes = count * sizeof word;
  context().memory.require_device(pointer_to(to), bytes);
  if (to % sizeof word != 0) throw Error{CUDA_ERROR_INVALID_VALUE};
  if (count == 1 && fault_at("set-one-word", "do-nothing", gpu_in_use()) != nullptr) return;
  const auto fill = [=] {
    std::fill_n(static_cast<unsigned*>(pointer_to(to)), count, word);
    maybe_flip_bit("memset", pointer_to(to), bytes);
    return seconds_for(bytes, "dram");
  };
  context().enqueue(stream, {"memset", fill, arguments_of(to, word, count)});
}

}  // namespace
}  // namespace sim

using namespace sim;

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  DRIVER_CALL(*free = context().memory.free_bytes(); *total = context().gpu.memory_bytes);
}
CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  DRIVER_CALL(*address = allocate(Kind::device, bytes));
}
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  DRIVER_CALL(*address = allocate(Kind::managed, flags == CU_MEM_ATTACH_GLOBAL ? bytes : 0));
}
CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  DRIVER_CALL(*pointer = pointer_to(allocate(Kind::pinned, bytes)));
}
CUresult cuMemFree_v2(CUdeviceptr address) {
  DRIVER_CALL(release(pointer_to(address), false));
}
CUresult cuMemFreeHost(void* pointer) {
  DRIVER_CALL(release(pointer, true));
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  DRIVER_CALL(copy_to_device(pointer_to(to), from, bytes, stream));
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  DRIVER_CALL(copy_to_host(to, pointer_to(from), bytes, stream));
}
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  DRIVER_CALL(copy_on_device(to, from, bytes, stream));
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream stream) {
  DRIVER_CALL(set_words(to, word, count, stream));
}
