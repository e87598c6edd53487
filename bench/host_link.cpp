#include <algorithm>
#include <bit>
#include <cmath>
#include <future>
#include <span>

#include "bench/benchmarks.h"
#include "platform/system.h"
#include "step/metrics.h"
#include "step/timer.h"
#include "step/words.h"

namespace gpuproof::bench {
namespace {

enum class HostMemory { pinned, pageable };

/// A buffer on each side, and the copies between them.
class Ends {
 public:
  Ends(const Gpu& gpu, HostMemory memory, std::size_t words) : device(gpu, words), gpu_(gpu) {
    if (memory == HostMemory::pinned) {
      host = pinned_.emplace(gpu, words).words();
    } else {
      pageable_.resize(words);
      host = pageable_;
    }
  }

  void upload(CUstream stream) const {
    gpu_.driver.copy_to_device(device.address(), host.data(), device.bytes(), stream);
  }
  void download(CUstream stream) const {
    gpu_.driver.copy_to_host(host.data(), device.address(), device.bytes(), stream);
  }
  void poison_host() const { std::fill(host.begin(), host.end(), kPoison); }

  const DeviceBuffer<u32> device;
  std::span<u32> host;

 private:
  const Gpu& gpu_;
  std::optional<PinnedWords> pinned_;
  std::vector<u32> pageable_;
};

Timing time_copies(StepContext& context, HostMemory memory, const Work& copy) {
  const DeviceTimer timer(context);
  Timing timing;
  context.with_host_link(
      [&] { timing = memory == HostMemory::pinned ? timer.fastest(copy) : timer.median(copy); });
  timing.megahertz.reset();  // the SMs have no part in it
  return timing;
}

Metric link_bandwidth(const char* direction, HostMemory memory, std::size_t bytes,
                      const Timing& timing) {
  Metric metric = timed_metric(
      fmt::format("{}.{}", direction, memory == HostMemory::pinned ? "pinned" : "pageable"), "GB/s",
      static_cast<double>(bytes) / timing.seconds / 1e9, "bytes copied in one direction", timing);
  metric.workload = byte_size(bytes);
  return metric;
}

std::string measure_each_way(StepContext& context, HostMemory memory) {
  const Gpu& gpu = context.gpu;
  const platform::NearDevice near(gpu.device().pci_bus_id);
  const Ends ends(gpu, memory, words_to_copy(gpu.attributes()));
  const u32 seed = context.fresh_seed();
  fill_with_pattern(ends.host, seed);

  const Timing up = time_copies(context, memory, [&] { ends.upload(gpu.stream()); });
  ends.poison_host();
  const Timing down = time_copies(context, memory, [&] { ends.download(gpu.stream()); });
  expect_pattern("to the GPU and back", ends.host, seed);
  return report_metrics(context, {link_bandwidth("h2d", memory, ends.device.bytes(), up),
                                  link_bandwidth("d2h", memory, ends.device.bytes(), down)});
}

std::string measure_both_ways(StepContext& context, HostMemory memory) {
  const Gpu& gpu = context.gpu;
  const platform::NearDevice near(gpu.device().pci_bus_id);
  const Ends up(gpu, memory, words_to_copy(gpu.attributes()));
  const Ends down(gpu, memory, up.host.size());
  const u32 up_seed = context.fresh_seed();
  const u32 down_seed = context.fresh_seed();
  fill_with_pattern(up.host, up_seed);
  fill_with_pattern(down.host, down_seed);
  down.device.upload(down.host);
  down.poison_host();

  const Owned<CUstream> other_stream = gpu.make_stream();
  const Owned<CUevent> event = gpu.make_event();
  const auto hand_over = [&](CUstream from, CUstream to) {
    gpu.driver.event_record(event.get(), from);
    gpu.driver.stream_wait(to, event.get(), 0);
  };
  const Work both = [&] {
    hand_over(gpu.stream(), other_stream.get());
    // A pageable copy keeps its caller busy, so two at once take two threads.
    auto download = std::async(
        memory == HostMemory::pageable ? std::launch::async : std::launch::deferred, [&] {
          gpu.make_current();
          down.download(other_stream.get());
        });
    up.upload(gpu.stream());
    download.get();
    hand_over(other_stream.get(), gpu.stream());
  };
  const Timing timing = time_copies(context, memory, both);
  expect_pattern("from the GPU", down.host, down_seed);
  up.poison_host();
  up.download(gpu.stream());
  gpu.synchronize();
  expect_pattern("to the GPU", up.host, up_seed);
  return report_metrics(context, {link_bandwidth("duplex", memory, up.device.bytes(), timing)});
}

std::string measure_small_copies(StepContext& context) {
  const Gpu& gpu = context.gpu;
  const platform::NearDevice near(gpu.device().pci_bus_id);
  const Ends ends(gpu, HostMemory::pinned, 2);
  const u32 seed = context.fresh_seed();
  fill_with_pattern(ends.host, seed);
  std::vector<Metric> metrics;
  const auto measure = [&](const char* id, void (Ends::*copy)(CUstream) const) {
    const double seconds = median_host_seconds([&] {
      (ends.*copy)(gpu.stream());
      gpu.synchronize();
    });
    metrics.push_back(measured(id, "us", Better::lower, seconds * 1e6,
                               "by the host's clock, to copy 8 bytes and wait"));
  };
  context.with_host_link([&] {
    measure("h2d.latency", &Ends::upload);
    ends.poison_host();
    measure("d2h.latency", &Ends::download);
  });
  expect_pattern("to the GPU and back", ends.host, seed);
  return report_metrics(context, metrics);
}

}  // namespace

/// 64 MiB take 1.2 ms on PCIe 5, of which a copy's set-up is under 0.5%. A GPU whose own memory is
/// slow has a slow link too.
std::size_t words_to_copy(const DeviceAttributes& gpu) {
  constexpr double kMiB = 0x1p20;
  const double bytes =
      std::clamp(peak_dram_bandwidth(gpu).value_or(INFINITY) * kMiB, 2 * kMiB, 64 * kMiB);
  return std::bit_floor(static_cast<std::size_t>(bytes)) / sizeof(u32);
}

std::string measure_pinned_transfers(StepContext& context) {
  return measure_each_way(context, HostMemory::pinned);
}

std::vector<Step> host_link_benchmarks() {
  return {
      {.id = "link.pinned",
       .summary = "Copies from and to page-locked memory",
       .run = measure_pinned_transfers,
       .metrics = {"h2d.pinned", "d2h.pinned"}},
      benchmark_step(
          "duplex.pinned", "Both at once",
          [](StepContext& context) { return measure_both_ways(context, HostMemory::pinned); }),
      {.id = "link.pageable",
       .summary = "Copies from and to ordinary memory",
       .run = [](StepContext& context) { return measure_each_way(context, HostMemory::pageable); },
       .metrics = {"h2d.pageable", "d2h.pageable"}},
      benchmark_step(
          "duplex.pageable", "Both at once",
          [](StepContext& context) { return measure_both_ways(context, HostMemory::pageable); }),
      {.id = "link.latency",
       .summary = "Copies of 8 bytes",
       .run = measure_small_copies,
       .metrics = {"h2d.latency", "d2h.latency"}}};
}

}  // namespace gpuproof::bench
