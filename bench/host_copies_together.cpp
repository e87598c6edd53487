// Page-locked copies on all GPUs at once, beside the same on each alone. The difference shows what
// they share on the way to the host's memory.
#include <algorithm>
#include <list>

#include "bench/benchmarks.h"
#include "platform/system.h"
#include "step/metrics.h"
#include "step/peer.h"
#include "step/words.h"

namespace gpuproof::bench {
namespace {

/// One GPU's buffers. The host's is on the GPU's own NUMA node.
struct HostCopier {
  HostCopier(Gpu& own_gpu, u32 own_seed)
      : gpu(own_gpu),
        seed(own_seed),
        device(gpu, words_to_copy(gpu.attributes())),
        host(gpu, device.size()),
        start(gpu.make_event()),
        stop(gpu.make_event()) {
    fill_with_pattern(host.words(), seed);
  }

  void copy(bool is_upload) const {
    u32* words = host.words().data();
    if (is_upload) {
      gpu.driver.copy_to_device(device.address(), words, device.bytes(), gpu.stream());
    } else {
      gpu.driver.copy_to_host(words, device.address(), device.bytes(), gpu.stream());
    }
  }

  Gpu& gpu;
  u32 seed;
  DeviceBuffer<u32> device;
  PinnedWords host;
  Owned<CUevent> start;
  Owned<CUevent> stop;
};

using Copiers = std::vector<const OnGpu<HostCopier>*>;

/// GB/s for each, as the best of a few tries, since a busy host only ever slows a copy. The copies
/// before and after the timed ones keep the others' links busy while any GPU is timed.
std::vector<double> copy_at_once(const Copiers& copiers, bool is_upload) {
  constexpr int kTries = 2;
  constexpr int kTimedCopies = 3;
  const auto queue_copies = [&](int count) {
    for (int copy = 0; copy < count; ++copy) {
      for (const auto* copier : copiers) (*copier)->copy(is_upload);
    }
  };
  const auto mark = [&](Owned<CUevent> HostCopier::* event) {
    for (const auto* copier : copiers) {
      const Gpu& gpu = (*copier)->gpu;
      gpu.driver.event_record(((**copier).*event).get(), gpu.stream());
    }
  };
  std::vector<double> best(copiers.size());
  for (int tries = 0; tries < kTries; ++tries) {
    queue_copies(1);
    mark(&HostCopier::start);
    queue_copies(kTimedCopies);
    mark(&HostCopier::stop);
    queue_copies(copiers.size() > 1 ? 2 : 0);
    for (std::size_t index = 0; index < copiers.size(); ++index) {
      copiers[index]->synchronize();
      const HostCopier& own = **copiers[index];
      const double seconds = own.gpu.seconds_between(own.start.get(), own.stop.get());
      best[index] = std::max(
          best[index], kTimedCopies * static_cast<double>(own.device.bytes()) / seconds / 1e9);
    }
  }
  return best;
}

std::string measure_host_copies(StepContext& context) {
  std::vector<Gpu*> gpus = context.peers;
  gpus.insert(gpus.begin(), &context.gpu);
  std::list<OnGpu<HostCopier>> owned;
  Copiers all;
  for (Gpu* gpu : gpus) {
    const platform::NearDevice near(gpu->device().pci_bus_id);
    all.push_back(&owned.emplace_back(*gpu, context.fresh_seed()));
  }
  context.doing(fmt::format("copying between the host and {} GPUs", gpus.size()));

  std::vector<std::vector<Metric>> metrics(gpus.size());
  for (const bool is_upload : {true, false}) {
    std::vector<double> alone;
    for (const auto* copier : all) alone.push_back(copy_at_once({copier}, is_upload).front());
    // What is checked at the end has then gone each way while all were copying.
    for (const auto* copier : all) {
      if (is_upload) (*copier)->device.fill(kPoison);
      if (!is_upload) std::ranges::fill((**copier).host.words(), kPoison);
    }
    const std::vector<double> together = copy_at_once(all, is_upload);
    const std::string id = is_upload ? "together.h2d" : "together.d2h";
    for (std::size_t index = 0; index < gpus.size(); ++index) {
      Metric rate = measured(id, "GB/s", Better::higher, together[index],
                             "bytes copied in one direction, while all GPUs do the same");
      Metric share = measured(id + "_share", "%", Better::higher,
                              100 * together[index] / alone[index], "of what it copies alone");
      rate.workload = share.workload =
          fmt::format("{} on {} GPUs", byte_size((**all[index]).device.bytes()), gpus.size());
      metrics[index].insert(metrics[index].end(), {rate, share});
    }
  }
  for (const auto* copier : all) {
    const HostCopier& own = **copier;
    expect_pattern(fmt::format("to the GPU at {} and back", own.gpu.device().pci_bus_id),
                   own.host.words(), own.seed);
  }
  context.outcome.metrics_by_gpu = metrics;
  return "";
}

}  // namespace

Step host_copies_benchmark() {
  return {.id = "peer.host_copies",
          .summary = "Copies from and to the host on all GPUs at once",
          .run = measure_host_copies,
          .metrics = {"together.h2d", "together.h2d_share", "together.d2h", "together.d2h_share"},
          .reach = Reach::all};
}

}  // namespace gpuproof::bench
