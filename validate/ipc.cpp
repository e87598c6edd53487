// Device memory that two processes share, as PyTorch's data loaders and NCCL's ranks do.
#include <algorithm>
#include <array>
#include <bit>

#include "cuda/driver_features.h"
#include "validate/affine_sequence.h"
#include "validate/refusals.h"

namespace gpuproof::validate {
namespace {

using HandleWords = std::array<u32, sizeof(CUipcMemHandle) / sizeof(u32)>;

// A handle shares whole pages, so NVIDIA advises allocations of their size.
constexpr std::size_t kExportedWords = (2 << 20) / sizeof(u32);
// A context takes over 500 MiB of an H100, which others on a nearly full GPU may be about to need.
constexpr std::size_t kRoomForSecondContext = std::size_t{4} << 30;

/// Both workers draw the same.
struct IpcSeeds {
  u32 there;
  u32 back;
};

// It loads no kernel, since this worker's JIT cache is off for the step that it serves next.
std::string import_memory(StepContext& context, const Ipc& api, IpcSeeds seeds) {
  const Gpu& gpu = context.gpu;
  HandleWords handle{};
  std::ranges::copy(context.settings.handover, handle.begin());
  context.doing("opening an IPC handle");
  const Owned<CUdeviceptr> memory = unless_refused(gpu, "to open an IPC handle", [&] {
    return make_owned<CUdeviceptr>(api.open, api.close, std::bit_cast<CUipcMemHandle>(handle),
                                   CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  });
  context.doing("using another process's memory");
  const std::vector<u32> reply = pattern_words(AffineSequence::kWords, seeds.back);
  std::vector<u32> seen(reply.size(), kPoison);
  const std::size_t bytes = reply.size() * sizeof(u32);
  gpu.driver.copy_to_host(seen.data(), memory.get(), bytes, gpu.stream());
  gpu.driver.copy_to_device(memory.get(), reply.data(), bytes, gpu.stream());
  gpu.synchronize();
  expect_pattern("what the second process read", seen, seeds.there);
  return "";
}

std::string export_memory(StepContext& context, const Ipc& api, IpcSeeds seeds) {
  const Gpu& gpu = context.gpu;
  if (const std::size_t free = gpu.free_memory(); free < kRoomForSecondContext) {
    const bool could_be = gpu.attributes().memory_bytes > kRoomForSecondContext;
    throw Skip(
        could_be ? SkipReason::busy : SkipReason::not_applicable,
        fmt::format("a second context is made only where {} of GPU memory is free, and {} is",
                    byte_size(kRoomForSecondContext), byte_size(free)));
  }
  const DeviceBuffer<u32> memory(gpu, kExportedWords);
  memory.upload(pattern_words(AffineSequence::kWords, seeds.there));
  CUipcMemHandle handle{};
  unless_refused(gpu, "an IPC handle", [&] { api.get_handle(&handle, memory.address()); });
  const auto words = std::bit_cast<HandleWords>(handle);
  context.hand_over({words.begin(), words.end()});

  AffineSequence sequence(context, memory.data());
  sequence.launch_on(gpu.stream());
  sequence.expect("what the second process wrote", memory.download(0, AffineSequence::kWords),
                  seeds.back);
  return fmt::format("a second process read and wrote {} of the first's GPU memory",
                     byte_size(AffineSequence::kWords * sizeof(u32)));
}

std::string check_ipc(StepContext& context) {
  const Ipc api(context.gpu.driver);
  const IpcSeeds seeds = {context.fresh_seed(), context.fresh_seed()};
  return context.settings.handover.empty() ? export_memory(context, api, seeds)
                                           : import_memory(context, api, seeds);
}

}  // namespace

Step ipc_check() {
  return {.id = "memory.ipc",
          .summary = "Two processes share GPU memory through an IPC handle",
          .run = check_ipc,
          .needs_second_worker = true};
}

}  // namespace gpuproof::validate
