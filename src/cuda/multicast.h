// The driver's calls for multicast groups, which came with R530 and are in no older one.
#pragma once

#include "cuda/driver_features.h"

namespace gpuproof {

struct Multicast : DriverFeature {
  using DriverFeature::DriverFeature;
  Call<PFN_cuMulticastGetGranularity_v12010> granularity{this, "cuMulticastGetGranularity"};
  Call<PFN_cuMulticastCreate_v12010> create{this, "cuMulticastCreate"};
  Call<PFN_cuMulticastAddDevice_v12010> add_device{this, "cuMulticastAddDevice"};
  Call<PFN_cuMulticastBindMem_v12010> bind{this, "cuMulticastBindMem"};
  Call<PFN_cuMulticastUnbind_v12010> unbind{this, "cuMulticastUnbind"};
  Call<PFN_cuMemCreate_v10020> create_memory{this, "cuMemCreate"};
  Call<PFN_cuMemRelease_v10020> release{this, "cuMemRelease"};
};

}  // namespace gpuproof
