// The product's own wrappers on NVIDIA's libraries. Each runs in a child, as it would in a worker.
#include <cudnn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

#include "catalog/releases.h"
#include "cuda/cublas.h"
#include "cuda/cudart.h"
#include "cuda/cudnn.h"
#include "cuda/cudnn_graph.h"
#include "cuda/driver.h"
#include "cuda/driver_features.h"
#include "cuda/library_search.h"
#include "cuda/owned.h"
#include "platform/files.h"

namespace gpuproof {
namespace {

const std::string kDeps = GPUPROOF_DEPS;

std::string path_of(const std::string& name, const std::string& prefix = "libraries") {
  return find_libraries(kDeps + "/" + prefix, std::nullopt).paths.at(name);
}

class RealLibraries : public testing::Test {
  void SetUp() override {
    if (platform::exists("/proc/driver/nvidia")) GTEST_SKIP() << "these need a machine with no GPU";
  }
};

template <class Body>
void in_a_child(Body body) {
  EXPECT_EXIT((body(), std::_Exit(testing::Test::HasFailure() ? 1 : 0)), testing::ExitedWithCode(0),
              "");
}

TEST_F(RealLibraries, CudartAgreesWithOurRuleOnWhichDriverItNeeds) {
  for (const auto& [prefix, status] :
       {std::pair("libraries", 35), {"cudart-12", 100}, {"cudart-11", 100}}) {
    in_a_child([&] {
      const Driver driver(kDeps + "/driver-575/cuda-compat/libcuda.so.1");
      const std::string path = path_of("cudart", prefix);
      const Cudart cudart(path);
      int count = 0;
      EXPECT_EQ(cudart.device_count.unchecked(&count), status);
      EXPECT_EQ(
          driver_runs_binaries_of(driver.cuda_version(), *version_in_file_name(path, "cudart")),
          status != 35);
    });
  }
}

TEST_F(RealLibraries, TheDriverHasTheCallsOfEachFeature) {
  in_a_child([] {
    const Driver driver(kDeps + "/driver-575/cuda-compat/libcuda.so.1");
    EXPECT_EQ(Textures(driver).missing(), Strings{});
    EXPECT_EQ(Clusters(driver).missing(), Strings{});
    EXPECT_EQ(MemoryPools(driver).missing(), Strings{});
    EXPECT_EQ(VirtualMemory(driver).missing(), Strings{});
    EXPECT_EQ(Ipc(driver).missing(), Strings{});
  });
}

TEST_F(RealLibraries, CublasDescribesItselfAndNamesItsErrors) {
  in_a_child([] {
    const Cublas cublas(path_of("cublas"));
    EXPECT_EQ(cublas.version().major, 13);
    EXPECT_EQ(cublas.cuda_version().major, 13);
    EXPECT_EQ(cublas.missing(), Strings{});  // so cuBLASLt's functions are found through it
    const auto product =
        make_owned<CublasLt::Product>(cublas.lt.product_create, cublas.lt.product_destroy,
                                      Cublas::fp32_compute_type({13, 0}), Cublas::kFp32);
    EXPECT_TRUE(cublas.lt.product_set.succeeds(product.get(), CublasLt::kTransposeA,
                                               &Cublas::kTranspose, sizeof(int)));
    try {
      Cublas::Handle handle = nullptr;
      cublas.create(&handle);
      ADD_FAILURE();
    } catch (const CallError& error) {
      EXPECT_STREQ(error.what(), "cublasCreate_v2 returned 1 (CUBLAS_STATUS_NOT_INITIALIZED)");
    }
  });
}

TEST_F(RealLibraries, CudnnTakesOurDescriptorsAndRefusesBadOnes) {
  in_a_child([] {
    const Cudnn cudnn(path_of("cudnn"));
    EXPECT_EQ(cudnn.version().major, 9);
    Cudnn::Handle handle = nullptr;
    EXPECT_EQ(cudnn.create.unchecked(&handle), 1001);
    const auto tensor = make_owned<Cudnn::Tensor>(cudnn.tensor_create, cudnn.tensor_destroy);
    EXPECT_TRUE(cudnn.tensor_set.succeeds(tensor.get(), Cudnn::kNchw, Cudnn::kFp32, 2, 8, 10, 12));
    EXPECT_EQ(cudnn.tensor_set.unchecked(tensor.get(), Cudnn::kNchw, Cudnn::kFp32, -2, 8, 10, 12),
              2000);
  });
}

/// With no GPU there is no handle, but cuDNN's heuristics take a description of one in its place.
BackendDescriptor describe_h100(const CudnnBackend& api) {
  constexpr std::string_view kJson = R"({"deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900,
      "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 9008, "isTccDriver": 0,
      "multiProcessorCount": 132, "warpSize": 32, "supportCoopLaunch": 1,
      "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
      "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
      "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152,
      "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
      "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "l2CacheSize": 52428800,
      "totalGlobalMem": 85899345920})";
  BackendDescriptor gpu(api, CudnnBackend::Kind{CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR});
  api.set(gpu.get(), CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CudnnBackend::Type{CUDNN_TYPE_CHAR},
          std::ssize(kJson), kJson.data());
  gpu.finalize();
  return gpu;
}

EngineNotes notes_of_first_plan(const CudnnBackend& api, const GraphConvolution& problem,
                                CudnnBackend::Heuristic mode) {
  const BackendDescriptor gpu = describe_h100(api);
  const ConvolutionOperation operation(api, problem);
  const BackendDescriptor graph(api, CudnnBackend::Kind::graph);
  graph.set(CudnnBackend::kGraphOperations, {operation.operation.get()});
  graph.finalize();
  const BackendDescriptor heuristics(api, CudnnBackend::Kind::heuristics);
  heuristics.set(CudnnBackend::kHeuristicsGraph, {graph.get()});
  heuristics.set(CudnnBackend::kHeuristicsMode, {mode});
  heuristics.set(
      CudnnBackend::Descriptors{CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, CudnnBackend::Type::descriptor},
      {gpu.get()});
  heuristics.finalize();
  const std::vector<BackendDescriptor> configs = engine_configs(api, heuristics);
  engine_notes(api, configs.at(configs.size() - 1));  // throws if cuDNN left it blank
  const BackendDescriptor plan(api, CudnnBackend::Kind::plan);
  plan.set(CudnnBackend::kPlanConfig, {configs.front().get()});
  plan.finalize();
  std::int64_t workspace_bytes = -1;
  plan.read(CudnnBackend::kPlanWorkspaceBytes, &workspace_bytes, 1);
  EXPECT_GE(workspace_bytes, 0);
  return engine_notes(api, configs.front());
}

TEST_F(RealLibraries, CudnnPlansOurGraphsForTensorCores) {
  in_a_child([] {
    const Cudnn cudnn(path_of("cudnn"));
    EXPECT_EQ(cudnn.missing(), Strings{});
    using enum Direction;
    using enum CudnnBackend::Heuristic;
    for (const Direction direction : {forward, backward_data, backward_filter}) {
      for (const int type : {Cudnn::kFp32, Cudnn::kFp16}) {
        const GraphConvolution layer = {direction, type, type == Cudnn::kFp16, 256, 1024, 256, 14,
                                        14,        1};
        // So TF32 does not count as a conversion of the inputs.
        const EngineNotes best = notes_of_first_plan(cudnn.backend, layer, mode_a);
        EXPECT_EQ(best.numerical, CudnnBackend::kTensorCore);
        EXPECT_EQ(best.behavior, 0U);
        EXPECT_EQ(notes_of_first_plan(cudnn.backend, layer, fallback).numerical, 0U);
      }
    }
    const BackendDescriptor unset(cudnn.backend, CudnnBackend::Kind::tensor);
    EXPECT_THROW(unset.finalize(), CallError);
  });
}

}  // namespace
}  // namespace gpuproof
