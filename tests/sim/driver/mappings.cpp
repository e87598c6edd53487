// Pools, virtual memory, IPC handles and textures, by the rules in cuda.h. Memory that can be at
// two addresses, or in two processes, is a file in the machine's folder.
#include "driver/api.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "device/executor.h"
#include "driver/generic_handles.h"
#include "machine/os.h"

namespace sim {
namespace {

char* bytes_at(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);
}

std::string file_of(int process, std::uint64_t serial, const char* kind) {
  return scenario().state_directory + "/" + kind + "-" + std::to_string(process) + "-" +
         std::to_string(serial);
}

void map_file(const std::string& path, char* pages, std::size_t bytes) {
  if (!os::map_file(path, pages, bytes)) throw Error{CUDA_ERROR_NOT_SUPPORTED};
}

// Pools

struct PoolBlock {
  std::size_t bytes;
  std::shared_ptr<Moment> freed{};
};
std::map<std::pair<CUctx_st*, CUdeviceptr>, PoolBlock> pool;

CUdeviceptr take_from_pool(std::size_t bytes, CUstream stream) {
  CUctx_st& own = context();
  own.streams.at(stream);
  const bool is_hasty = fault_at("pool", "alias", &own.gpu) != nullptr;
  for (auto& [key, block] : pool) {
    if (key.first != &own || block.bytes != bytes || !block.freed) continue;
    if (block.freed->stream != stream && !block.freed->time && !is_hasty) continue;
    block.freed = nullptr;
    return key.second;
  }
  const auto address = reinterpret_cast<CUdeviceptr>(own.memory.allocate(Kind::device, bytes));
  pool[{&own, address}] = {bytes};
  return address;
}

void return_to_pool(CUdeviceptr address, CUstream stream) {
  const auto found = pool.find({&context(), address});
  require_valid(found != pool.end() && !found->second.freed);
  PoolBlock& block = found->second;
  context().enqueue(stream, {"pool-free", [address, bytes = block.bytes] {
                               std::memset(bytes_at(address), 0xdd, bytes);
                               return 0.0;
                             }});
  block.freed = std::make_shared<Moment>(Moment{stream});
  context().enqueue_entry(stream, {.records = block.freed});
}

// Virtual memory

struct Reservation {
  std::size_t bytes;
  char* pages;  // which start before the aligned address
};
std::map<CUdeviceptr, Reservation> reservations;
std::map<CUdeviceptr, std::size_t> mappings;
std::map<CUdeviceptr, CUmemGenericAllocationHandle> first_mapped;

CUdeviceptr reserve(std::size_t bytes, std::size_t alignment, unsigned long long flags) {
  require_valid(bytes > 0 && bytes % kPageBytes == 0 && alignment <= kPageBytes && flags == 0);
  char* pages = os::reserve_pages(bytes + kPageBytes);
  if (pages == nullptr) throw Error{CUDA_ERROR_OUT_OF_MEMORY};
  const CUdeviceptr start = (reinterpret_cast<CUdeviceptr>(pages) / kPageBytes + 1) * kPageBytes;
  reservations[start] = {bytes, pages};
  return start;
}

bool has_mapping_in(CUdeviceptr start, std::size_t bytes) {
  return std::ranges::any_of(mappings, [&](const auto& mapping) {
    return mapping.first < start + bytes && start < mapping.first + mapping.second;
  });
}

void free_reservation(CUdeviceptr start, std::size_t bytes) {
  require_valid(reservations.contains(start) && reservations.at(start).bytes == bytes &&
                !has_mapping_in(start, bytes));
  os::release_pages(reservations.at(start).pages, bytes + kPageBytes);
  reservations.erase(start);
}

void map_memory(CUdeviceptr start, std::size_t bytes, std::size_t offset,
                CUmemGenericAllocationHandle handle) {
  const bool is_reserved = std::ranges::any_of(reservations, [&](const auto& range) {
    return range.first <= start && start + bytes <= range.first + range.second.bytes;
  });
  require_valid(is_reserved && !has_mapping_in(start, bytes) && start % kPageBytes == 0 &&
                offset == 0 && bytes == handle_at(handle).bytes);
  const CUmemGenericAllocationHandle stale = first_mapped.try_emplace(start, handle).first->second;
  if (fault_at("page-table", "alias", gpu_in_use()) != nullptr) handle = stale;
  map_file(file_behind(handle), bytes_at(start), bytes);
  mappings[start] = bytes;
}

void unmap_memory(CUdeviceptr start, std::size_t bytes) {
  require_valid(mappings.contains(start) && mappings.at(start) == bytes);
  context().memory.detach(bytes_at(start));
  os::set_accessible(bytes_at(start), bytes, false);
  mappings.erase(start);
}

void allow_access(CUdeviceptr start, std::size_t bytes, const CUmemAccessDesc& access) {
  require_valid(access.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                &gpu_of(access.location.id) == &context().gpu &&
                access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  for (CUdeviceptr at = start; at != start + bytes; at += mappings.at(at)) {
    require_valid(mappings.contains(at));
    context().memory.attach(bytes_at(at), mappings.at(at));
  }
}

// IPC

struct Exported {
  int process;
  int gpu;
  std::uint64_t serial;
  std::size_t bytes;
};
std::map<CUdeviceptr, std::size_t> imports;

// Only allocations of whole pages are modelled.
CUipcMemHandle export_memory(CUdeviceptr address) {
  static std::uint64_t serial = 0;
  CUctx_st& own = context();
  if (own.gpu.integrated) throw Error{CUDA_ERROR_NOT_SUPPORTED};
  const Exported exported = {os::process_id(), own.gpu.number, ++serial,
                             own.memory.size_of(bytes_at(address))};
  require_valid(exported.bytes > 0 && exported.bytes % kPageBytes == 0);
  const std::string path = file_of(exported.process, exported.serial, "ipc");
  {
    const OpenMemory open(own.memory);
    std::ofstream(path, std::ios::binary)
        .write(bytes_at(address), static_cast<std::streamsize>(exported.bytes));
    if (fault_at("ipc", "lose-writes", &own.gpu) == nullptr)
      map_file(path, bytes_at(address), exported.bytes);
  }
  CUipcMemHandle handle{};
  std::memcpy(handle.reserved + sizeof handle - sizeof exported, &exported, sizeof exported);
  return handle;
}

CUdeviceptr import_memory(const CUipcMemHandle& handle, unsigned flags) {
  Exported exported{};
  std::memcpy(&exported, handle.reserved + sizeof handle - sizeof exported, sizeof exported);
  const std::string path = file_of(exported.process, exported.serial, "ipc");
  require_valid(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && std::filesystem::exists(path) &&
                exported.gpu == context().gpu.number);
  if (exported.process == os::process_id()) throw Error{CUDA_ERROR_INVALID_CONTEXT};
  char* pages = os::reserve_pages(exported.bytes);
  if (pages == nullptr) throw Error{CUDA_ERROR_MAP_FAILED};
  if (fault_at("ipc", "do-nothing", gpu_in_use()) == nullptr) map_file(path, pages, exported.bytes);
  std::filesystem::remove(path);
  context().memory.attach(pages, exported.bytes);
  imports[reinterpret_cast<CUdeviceptr>(pages)] = exported.bytes;
  return reinterpret_cast<CUdeviceptr>(pages);
}

void close_import(CUdeviceptr address) {
  require_valid(imports.contains(address));
  context().memory.detach(bytes_at(address));
  os::release_pages(bytes_at(address), imports.at(address));
  imports.erase(address);
}

// Only linear textures of four 32-bit integers are modelled.
CUtexObject make_texture(const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling) {
  static CUtexObject last = 0;
  const auto& linear = resource.res.linear;
  require_valid(resource.resType == CU_RESOURCE_TYPE_LINEAR && resource.flags == 0 &&
                linear.format == CU_AD_FORMAT_UNSIGNED_INT32 && linear.numChannels == 4 &&
                linear.devPtr % 512 == 0 && sampling.filterMode == CU_TR_FILTER_MODE_POINT);
  context().memory.require_device(bytes_at(linear.devPtr), linear.sizeInBytes);
  textures[++last] = {bytes_at(linear.devPtr), linear.sizeInBytes / 16};
  return last;
}

}  // namespace

std::string file_behind(CUmemGenericAllocationHandle handle) {
  return file_of(os::process_id(), handle, "page");
}

}  // namespace sim

using namespace sim;

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  DRIVER_CALL(*address = take_from_pool(bytes, stream));
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  DRIVER_CALL(return_to_pool(address, stream));
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* place,
                                       CUmemAllocationGranularity_flags /*option*/) {
  DRIVER_CALL(require_valid(place->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                            place->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
              *bytes = kPageBytes);
}
CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment,
                             CUdeviceptr /*hint*/, unsigned long long flags) {
  DRIVER_CALL(*start = reserve(bytes, alignment, flags));
}
CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes) {
  DRIVER_CALL(free_reservation(start, bytes));
}
CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  DRIVER_CALL(require_valid(flags == 0); map_memory(start, bytes, offset, handle));
}
CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
  DRIVER_CALL(unmap_memory(start, bytes));
}
CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* access,
                        size_t count) {
  DRIVER_CALL(require_valid(count == 1); allow_access(start, bytes, *access));
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  DRIVER_CALL(*handle = export_memory(address));
}
CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  DRIVER_CALL(*address = import_memory(handle, flags));
}
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  DRIVER_CALL(*address = import_memory(handle, flags));
}
CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  DRIVER_CALL(close_import(address));
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  DRIVER_CALL(require_valid(view == nullptr); *texture = make_texture(*resource, *sampling));
}
CUresult cuTexObjectDestroy(CUtexObject texture) {
  DRIVER_CALL(require_valid(textures.erase(texture) == 1));
}
