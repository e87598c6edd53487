// Multicast groups, by the rules in cuda.h. They carry no data.
#include "driver/api.h"

#include <chrono>
#include <filesystem>
#include <thread>

#include "driver/generic_handles.h"

namespace sim {
namespace {

std::map<CUmemGenericAllocationHandle, GenericHandle> generic_handles;

CUmemGenericAllocationHandle add_handle(const GenericHandle& made) {
  static CUmemGenericAllocationHandle last = 0;
  require_valid(made.bytes > 0 && made.bytes % kPageBytes == 0);
  generic_handles[++last] = made;
  return last;
}

void release_handle(CUmemGenericAllocationHandle handle) {
  require_valid(generic_handles.erase(handle) == 1);
  std::filesystem::remove(file_behind(handle));
}

void bind_memory(const GenericHandle& group, const GenericHandle& memory, std::size_t bytes) {
  while (group.devices.size() < group.team) std::this_thread::sleep_for(std::chrono::hours(1));
  require_valid(bytes % kPageBytes == 0 && bytes <= std::min(group.bytes, memory.bytes) &&
                group.devices.contains(*memory.devices.begin()) &&
                (group.handle_types == 0 || memory.handle_types != 0));
}

}  // namespace

GenericHandle& handle_at(CUmemGenericAllocationHandle handle) {
  require_valid(generic_handles.contains(handle));
  return generic_handles.at(handle);
}

}  // namespace sim

using namespace sim;

CUresult cuMulticastGetGranularity(size_t* grain, const CUmulticastObjectProp* /*wanted*/,
                                   CUmulticastGranularity_flags /*option*/) {
  DRIVER_CALL(*grain = kPageBytes);
}
CUresult cuMulticastCreate(CUmemGenericAllocationHandle* group,
                           const CUmulticastObjectProp* wanted) {
  DRIVER_CALL(*group = add_handle({wanted->size, wanted->handleTypes, wanted->numDevices}));
}
CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle group, CUdevice device) {
  DRIVER_CALL(require_valid(handle_at(group).devices.insert(device).second));
}
CUresult cuMulticastBindMem(CUmemGenericAllocationHandle group, size_t /*group_offset*/,
                            CUmemGenericAllocationHandle memory, size_t /*offset*/, size_t bytes,
                            unsigned long long /*flags*/) {
  DRIVER_CALL(bind_memory(handle_at(group), handle_at(memory), bytes));
}
CUresult cuMulticastUnbind(CUmemGenericAllocationHandle group, CUdevice device, size_t /*offset*/,
                           size_t /*bytes*/) {
  DRIVER_CALL(require_valid(handle_at(group).devices.contains(device)));
}
CUresult cuMemCreate(CUmemGenericAllocationHandle* memory, size_t bytes,
                     const CUmemAllocationProp* place, unsigned long long /*flags*/) {
  DRIVER_CALL(*memory = add_handle({bytes, place->requestedHandleTypes, 0, {place->location.id}}));
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  DRIVER_CALL(release_handle(handle));
}
