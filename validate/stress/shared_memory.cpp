#include "kernels/sweeps.h"
#include "step/kernel_loop.h"
#include "validate/stress/loads.h"

namespace gpuproof::validate {
namespace {

using kernels::kSweepThreads;

/// As much as lets the blocks on an SM cover its shared memory between them.
u32 bytes_for_each_block(const Gpu& gpu, u32 bytes_per_sm) {
  const auto most = static_cast<u32>(
      std::max(gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
               gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)));
  // From Ampere on, the driver keeps 1 KiB for each block.
  const bool one_will_do = most >= bytes_per_sm * 0.9;
  const u32 bytes = one_will_do ? most : bytes_per_sm / ((bytes_per_sm + most - 1) / most);
  constexpr u32 kRowBytes = kSweepThreads * sizeof(u32);
  return bytes / kRowBytes * kRowBytes;
}

std::string load_shared_memory(StepContext& context) {
  Gpu& gpu = context.gpu;
  const auto per_sm =
      static_cast<u32>(gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
  const u32 bytes = bytes_for_each_block(gpu, per_sm);
  const auto function = gpu.load(kernels::sweep_shared);
  if (gpu.capability() >= Version{7, 0}) {
    gpu.driver.function_set(function.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            static_cast<int>(bytes));
  }
  const u32 resident = function.resident_blocks(kSweepThreads, bytes);
  const Grid grid = {gpu.attributes().sm_count * resident, kSweepThreads, bytes};
  const auto words_per_thread = static_cast<u32>(bytes / sizeof(u32) / kSweepThreads);
  const DeviceBuffer<kernels::WrongSharedWord> wrong(gpu, 1);
  wrong.fill(0);

  const BlockLoad load = {
      .phase = "patterns",
      .unit = "shared memory",
      .grid = grid,
      .most_iterations = 1 << 16,
      .make_problem =
          [&](u32 seed, u32 iterations) {
            return KnownAnswer{{seed},
                               std::vector<u32>(kSweepThreads, 2 * iterations * words_per_thread)};
          },
      .launch =
          [&](const BlockLaunch& launch) {
            function.launch_on(launch.stream, launch.grid,
                               {launch.input, launch.answers, launch.places, wrong.data(),
                                words_per_thread, launch.iterations});
            return 5.0 * launch.grid.blocks * bytes *
                   launch.iterations;  // three writes and two reads
          }};
  Pacer pacer(context, "GB/s", false);
  try {
    const std::string detail = sustain(context, pacer, load);
    pacer.finish();
    return fmt::format("{}: {} of {} on each", detail, byte_size(resident * bytes),
                       byte_size(per_sm));
  } catch (const Failure& failure) {
    const kernels::WrongSharedWord first = wrong.download().front();
    if (first.count == 0) throw;
    const std::string where = split(failure.what(), ':').front();
    throw Failure(fmt::format(
        "{}: byte {} of a block's should hold {:#010x}, read {:#010x}, and a second time {:#010x}",
        where, first.index * sizeof(u32), first.expected, first.actual, first.second_read));
  }
}

}  // namespace

Step shared_stress() {
  return {.id = "memory.shared",
          .summary = "Random patterns and their complements in each SM's shared memory",
          .run = load_shared_memory,
          .weight = 1};
}

}  // namespace gpuproof::validate
