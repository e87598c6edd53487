// Start-up, the list of devices, and their primary contexts.
#include "driver/api.h"

#include <algorithm>
#include <cstring>
#include <sstream>

namespace sim {
namespace {

bool initialised = false;
std::map<const Gpu*, std::unique_ptr<CUctx_st>> primary_contexts;

/// In the reverse of NVML's order, since CUDA's need not be the same.
std::vector<const Gpu*> reachable_gpus() {
  std::vector<const Gpu*> gpus;
  for (const Gpu& gpu : scenario().gpus) {
    if (gpu.permitted && gpu.seen_by_cuda && !gpu.mig_mode && !is_lost(gpu))
      gpus.insert(gpus.begin(), &gpu);
  }
  return gpus;
}

const Gpu* named_in_mask(const std::string& entry, const std::vector<const Gpu*>& gpus) {
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (entry == std::to_string(i) || (entry.size() > 4 && gpus[i]->uuid.starts_with(entry)))
      return gpus[i];
  }
  return nullptr;
}

std::vector<const Gpu*> apply_mask(std::vector<const Gpu*> gpus) {
  if (const auto mask = environment("CUDA_VISIBLE_DEVICES")) {
    const std::vector<const Gpu*> all = std::exchange(gpus, {});
    std::istringstream entries(*mask);
    for (std::string entry;
         std::getline(entries, entry, ',') && named_in_mask(entry, all) != nullptr;) {
      gpus.push_back(named_in_mask(entry, all));
    }
  }
  // A process that can see a MIG instance sees nothing else.
  const auto mig =
      std::find_if(gpus.begin(), gpus.end(), [](auto* gpu) { return gpu->parent >= 0; });
  return mig == gpus.end() ? gpus : std::vector{*mig};
}

const std::vector<const Gpu*>& visible_gpus() {
  static const std::vector<const Gpu*> gpus = apply_mask(reachable_gpus());
  return gpus;
}

void require_init() {
  if (!initialised) throw Error{CUDA_ERROR_NOT_INITIALIZED};
}

void write_uuid(CUuuid* uuid, std::string text) {
  std::erase(text, '-');
  for (std::size_t i = 0; i < sizeof uuid->bytes; ++i) {
    uuid->bytes[i] = static_cast<char>(std::stoi(text.substr(3 + 2 * i, 2), nullptr, 16));
  }
}

int attribute_of(const Gpu& gpu, CUdevice_attribute attribute) {
  const std::map<CUdevice_attribute, int> first_releases = {
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 10020},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 11020},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 11080},
      {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 12030}};
  if (first_releases.contains(attribute) && scenario().driver_cuda < first_releases.at(attribute))
    throw Error{CUDA_ERROR_INVALID_VALUE};
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.capability % 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, gpu.compute_mode},
      {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, gpu.bus},
      {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu.sm_count},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, static_cast<int>(gpu.l2_bytes)},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, gpu.shared_bytes_per_sm},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
       std::min(gpu.shared_bytes_per_block, kSharedBytesWithoutOptIn)},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
       gpu.capability >= 70 ? gpu.shared_bytes_per_block : 0},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, gpu.sm_clock_khz},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, gpu.memory_clock_khz},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, gpu.memory_bus_bits},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, gpu.integrated},
      {CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, gpu.watchdog},
      {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, gpu.managed_memory},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, !gpu.virtual_gpu},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, !gpu.virtual_gpu},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, gpu.capability >= 90},
      {CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
       gpu.capability >= 90 && gpu.peer_access && gpu.readings.contains("nvlinks")},
      {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, gpu.mps}};
  if (!values.contains(attribute)) throw Error{CUDA_ERROR_INVALID_VALUE};
  return values.at(attribute);
}

void start() {
  pass_through("cuInit-with-" + std::to_string(visible_gpus().size()), nullptr);
  if (visible_gpus().empty()) throw Error{CUDA_ERROR_NO_DEVICE};
  initialised = true;
}

CUcontext retain(const Gpu& gpu) {
  pass_through("new-context", &gpu);
  if (gpu.compute_mode == CU_COMPUTEMODE_PROHIBITED) throw Error{CUDA_ERROR_UNKNOWN};
  std::unique_ptr<CUctx_st>& context = primary_contexts[&gpu];
  if (!context) {
    note_context(gpu);
    context = std::make_unique<CUctx_st>(gpu);
    if (const Fault* slow = fault_at("context", "slow", &gpu)) context->slowdown = slow->factor;
  }
  ++context->references;
  return context.get();
}

void release(const Gpu& gpu) {
  std::unique_ptr<CUctx_st>& context = primary_contexts[&gpu];
  if (!context) throw Error{CUDA_ERROR_INVALID_CONTEXT};
  if (--context->references > 0) return;
  if (current_context() == context.get()) current_context() = nullptr;
  context.reset();
}

const char* error_name(CUresult error) {
#define NAME(code) \
  {                \
    code, #code    \
  }
  static const std::map<CUresult, const char*> names = {
      NAME(CUDA_ERROR_INVALID_VALUE),    NAME(CUDA_ERROR_OUT_OF_MEMORY),
      NAME(CUDA_ERROR_NO_DEVICE),        NAME(CUDA_ERROR_DEVICE_UNAVAILABLE),
      NAME(CUDA_ERROR_INVALID_PTX),      NAME(CUDA_ERROR_NO_BINARY_FOR_GPU),
      NAME(CUDA_ERROR_ILLEGAL_ADDRESS),  NAME(CUDA_ERROR_LAUNCH_FAILED),
      NAME(CUDA_ERROR_SYSTEM_NOT_READY), NAME(CUDA_ERROR_UNKNOWN)};
#undef NAME
  if (!names.contains(error)) throw Error{CUDA_ERROR_INVALID_VALUE};
  return names.at(error);
}

}  // namespace

const Gpu& gpu_of(CUdevice device) {
  require_init();
  if (device < 0 || device >= std::ssize(visible_gpus())) throw Error{CUDA_ERROR_INVALID_DEVICE};
  return *visible_gpus()[device];
}

const Gpu* gpu_in_use() {
  if (current_context() != nullptr) return &current_context()->gpu;
  return visible_gpus().size() == 1 ? visible_gpus().front() : nullptr;
}

}  // namespace sim

using namespace sim;

CUresult cuInit(unsigned flags) {
  DRIVER_CALL(flags == 0 ? start() : throw Error{CUDA_ERROR_INVALID_VALUE});
}
CUresult cuDriverGetVersion(int* version) {
  DRIVER_CALL(*version = scenario().driver_cuda);
}
CUresult cuGetErrorName(CUresult error, const char** name) {
  DRIVER_CALL(*name = nullptr; *name = error_name(error));
}
CUresult cuDeviceGetCount(int* count) {
  DRIVER_CALL(require_init(); *count = static_cast<int>(visible_gpus().size()));
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  DRIVER_CALL(gpu_of(ordinal); *device = ordinal);
}
CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  DRIVER_CALL(name[gpu_of(device).name.copy(name, length - 1)] = '\0');
}
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  DRIVER_CALL(const Gpu& gpu = gpu_of(device);
              write_uuid(uuid, gpu.parent < 0 ? gpu.uuid : scenario().gpus[gpu.parent].uuid));
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  DRIVER_CALL(write_uuid(uuid, gpu_of(device).uuid));
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  DRIVER_CALL(*value = attribute_of(gpu_of(device), attribute));
}
CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  DRIVER_CALL(*bytes = gpu_of(device).memory_bytes);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  DRIVER_CALL(*context = retain(gpu_of(device)));
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  DRIVER_CALL(release(gpu_of(device)));
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  DRIVER_CALL(release(gpu_of(device)));
}
CUresult cuCtxSetCurrent(CUcontext context) {
  DRIVER_CALL(require_init(); current_context() = context);
}
CUresult cuCtxSynchronize() {
  DRIVER_CALL(context().wait_for_all());
}
