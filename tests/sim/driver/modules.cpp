// Modules and launches. The fatbin is read here apart from the product's reader, and only decides
// what may be launched: what runs is the kernel's source, compiled for the host.
#include "driver/api.h"

#include <cmath>
#include <cstring>

#include "driver/flaws.h"

struct CUmod_st {
  bool is_ptx = false;
  int architecture = 0;
  bool exact = false;
  std::string_view code;
};

struct CUfunc_st {
  std::string name;
  CUmod_st module;
  int most_shared_bytes = sim::kSharedBytesWithoutOptIn;
};

namespace sim {
namespace {

constexpr unsigned kMostThreads = 1024;
constexpr int kResidentThreads = 256;  // of an SM; few, so that a full wave is quick
constexpr double kWatchdogSeconds = 2;

Handles<CUmod_st> modules;
Handles<CUfunc_st> functions;

template <class Integer>
Integer read(const char* bytes) {
  Integer value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

std::vector<CUmod_st> images_in(const char* fatbin) {
  if (read<std::uint32_t>(fatbin) != 0xBA55ED50) throw Error{CUDA_ERROR_INVALID_IMAGE};
  std::vector<CUmod_st> images;
  const char* entry = fatbin + read<std::uint16_t>(fatbin + 6);
  for (const char* end = entry + read<std::uint64_t>(fatbin + 8); entry < end;) {
    const std::string_view code(entry + read<std::uint32_t>(entry + 4),
                                read<std::uint64_t>(entry + 8));
    images.push_back({read<std::uint16_t>(entry) == 1, read<int>(entry + 28),
                      (read<std::uint64_t>(entry + 40) & 0x100000) != 0, code});
    entry = code.end();
  }
  return images;
}

bool suits(const CUmod_st& image, int gpu) {
  if (image.exact) return image.architecture == gpu;
  return image.architecture <= gpu && (image.is_ptx || image.architecture / 10 == gpu / 10);
}

void compile(const CUmod_st& ptx) {
  if (environment("CUDA_DISABLE_PTX_JIT") == "1") throw Error{CUDA_ERROR_JIT_COMPILATION_DISABLED};
  const std::string version(ptx.code.substr(ptx.code.find(".version ") + 9, 4));
  if (std::lround(10 * std::stod(version)) > scenario().driver_ptx)
    throw Error{CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
  // The cache is taken to be warm, so a broken compiler shows only where it is switched off.
  if (environment("CUDA_CACHE_DISABLE") == "1") pass_through("jit", gpu_in_use());
}

CUmodule load(const void* fatbin) {
  const bool cubins_ignored = environment("CUDA_FORCE_PTX_JIT") == "1";
  std::optional<CUmod_st> best;
  const auto rank = [](const CUmod_st& image) {
    return std::tuple(!image.is_ptx, image.architecture, image.exact);
  };
  for (const CUmod_st& image : images_in(static_cast<const char*>(fatbin))) {
    if (!suits(image, context().gpu.capability) || (cubins_ignored && !image.is_ptx)) continue;
    if (!best || rank(image) > rank(*best)) best = image;
  }
  if (!best) throw Error{CUDA_ERROR_NO_BINARY_FOR_GPU};
  // CUDA 13 moved the older architectures to version 8 of the cubin's ABI.
  constexpr std::size_t kAbiVersionOffset = 8;
  if (best->is_ptx) {
    compile(*best);
  } else if (best->code[kAbiVersionOffset] >= 8 && best->architecture < 100 &&
             scenario().driver_cuda < 13000) {
    throw Error{CUDA_ERROR_INVALID_IMAGE};
  }
  return modules.add(*best);
}

CUfunction find_function(CUmodule handle, const std::string& name) {
  context();
  const CUmod_st& module = modules.at(handle);
  const std::string entry = module.is_ptx ? ".entry " + name + "(" : ".text." + name + '\0';
  if (module.code.find(entry) == std::string_view::npos || find_kernel(name) == nullptr) {
    throw Error{CUDA_ERROR_NOT_FOUND};
  }
  for (CUfunc_st& known : functions) {
    if (known.name == name && known.module.code.data() == module.code.data()) return &known;
  }
  return functions.add({name, module});
}

void launch(const CUfunc_st& function, unsigned blocks, unsigned threads, unsigned shared_bytes,
            CUstream stream, void** parameters, unsigned cluster_blocks = 1) {
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kMostThreads ||
      std::cmp_greater(shared_bytes, function.most_shared_bytes)) {
    throw Error{CUDA_ERROR_INVALID_VALUE};
  }
  const Launch launch{
      function.name,
      function.module.architecture,
      function.module.exact,
      blocks,
      threads,
      shared_bytes,
      {static_cast<const char*>(parameters[0]), find_kernel(function.name)->argument_bytes},
      cluster_blocks};
  const auto run = [launch, &own = context()] {
    const Gpu& gpu = own.gpu;
    const auto is_remote = [&](const void* address) { return !own.memory.holds(address); };
    const double seconds =
        execute(gpu, launch, {flawed_store(own), is_remote}, own.clock.timeline());
    if (gpu.watchdog && seconds > kWatchdogSeconds) throw Error{CUDA_ERROR_LAUNCH_TIMEOUT, true};
    return seconds;
  };
  context().enqueue(
      stream,
      {launch.name, run, std::to_string(blocks) + " " + std::to_string(threads) + launch.arguments,
       false, launch.name == "stamp_clock" || launch.name == "watch_timer"});
}

// The only attribute that is modelled is a cluster's size.
void launch_clusters(const CUfunc_st& function, const CUlaunchConfig& config, void** parameters) {
  if (config.numAttrs != 1 || config.attrs->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
      config.gridDimY * config.gridDimZ * config.blockDimY * config.blockDimZ != 1) {
    throw Error{CUDA_ERROR_INVALID_VALUE};
  }
  const auto& size = config.attrs->value.clusterDim;
  if (context().gpu.capability < 90 || size.x == 0 || size.x > kMostClusterBlocks ||
      size.y * size.z != 1 || config.gridDimX % size.x != 0) {
    throw Error{CUDA_ERROR_INVALID_CLUSTER_SIZE};
  }
  launch(function, config.gridDimX, config.blockDimX, config.sharedMemBytes, config.hStream,
         parameters, size.x);
}

void allow_shared_bytes(CUfunc_st& function, CUfunction_attribute attribute, int bytes) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      bytes > context().gpu.shared_bytes_per_block) {
    throw Error{CUDA_ERROR_INVALID_VALUE};
  }
  function.most_shared_bytes = bytes;
}

int resident_blocks(int threads, int shared_bytes) {
  if (shared_bytes > 0) return context().gpu.shared_bytes_per_sm / shared_bytes;
  return std::max(kResidentThreads / threads, 1);
}

}  // namespace
}  // namespace sim

using namespace sim;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  DRIVER_CALL(*module = load(image));
}
CUresult cuModuleUnload(CUmodule module) {
  DRIVER_CALL(context(); modules.remove(module));
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  DRIVER_CALL(*function = find_function(module, name));
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  const bool is_modelled = grid_y * grid_z * block_y * block_z == 1 && extra == nullptr;
  DRIVER_CALL(launch(functions.at(function), is_modelled ? blocks : 0, threads, shared_bytes,
                     stream, parameters));
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** /*extra*/) {
  DRIVER_CALL(launch_clusters(functions.at(function), *config, parameters));
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  DRIVER_CALL(functions.at(function);
              *blocks = resident_blocks(threads, static_cast<int>(shared_bytes)));
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  DRIVER_CALL(allow_shared_bytes(functions.at(function), attribute, value));
}
