// Calls that not every driver has, or grants: one group for each feature.
#pragma once

#include "cuda/driver.h"

namespace gpuproof {

class DriverFeature : public Api {
 public:
  explicit DriverFeature(const Driver& driver)
      : Api(Component::driver, driver.path()), driver_(driver) {}

 private:
  const char* status_name(int status) const override {
    const char* name = nullptr;
    return driver_.get_error_name.succeeds(static_cast<CUresult>(status), &name) ? name : nullptr;
  }

  const Driver& driver_;
};

struct Textures : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuTexObjectCreate_v5000> create{this, "cuTexObjectCreate"};
  Call<PFN_cuTexObjectDestroy_v5000> destroy{this, "cuTexObjectDestroy"};
};

/// From CUDA 11.8.
struct Clusters : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuLaunchKernelEx_v11060> launch{this, "cuLaunchKernelEx"};
};

/// From CUDA 11.2.
struct MemoryPools : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuMemAllocAsync_v11020> allocate{this, "cuMemAllocAsync"};
  Call<PFN_cuMemFreeAsync_v11020> free{this, "cuMemFreeAsync"};
};

/// From CUDA 10.2.
struct VirtualMemory : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuMemGetAllocationGranularity_v10020> granularity{this, "cuMemGetAllocationGranularity"};
  Call<PFN_cuMemAddressReserve_v10020> reserve{this, "cuMemAddressReserve"};
  Call<PFN_cuMemAddressFree_v10020> free_addresses{this, "cuMemAddressFree"};
  Call<PFN_cuMemCreate_v10020> create{this, "cuMemCreate"};
  Call<PFN_cuMemRelease_v10020> release{this, "cuMemRelease"};
  Call<PFN_cuMemMap_v10020> map{this, "cuMemMap"};
  Call<PFN_cuMemUnmap_v10020> unmap{this, "cuMemUnmap"};
  Call<PFN_cuMemSetAccess_v10020> set_access{this, "cuMemSetAccess"};
};

struct Ipc : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuIpcGetMemHandle_v4010> get_handle{this, "cuIpcGetMemHandle"};
  Call<PFN_cuIpcOpenMemHandle_v11000> open{this, "cuIpcOpenMemHandle_v2", "cuIpcOpenMemHandle"};
  Call<PFN_cuIpcCloseMemHandle_v4010> close{this, "cuIpcCloseMemHandle"};
};

}  // namespace gpuproof
