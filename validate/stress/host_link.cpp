#include <algorithm>
#include <array>
#include <span>

#include "platform/system.h"
#include "step/metrics.h"
#include "step/words.h"
#include "validate/stress/companion.h"
#include "validate/stress/loads.h"

namespace gpuproof::validate {
namespace {

constexpr u32 kMostRoundTrips = 256;
constexpr std::size_t kWordsPerShift = 1024;  // a page, so that every copy is aligned alike

/// The same data goes up and down again and again, so an error in any copy reaches the end. Each
/// download lands a little further on, or one that did nothing would leave the right data behind.
class Relay : public Batches {
 public:
  Relay(StepContext& context, Companion& companion, std::size_t words)
      : context_(context),
        companion_(companion),
        device_(context.gpu, words),
        slots_{make_slot(), make_slot()} {}

  std::string phase() const override { return "round-trips"; }

  void prepare(int slot, Batch batch) override {
    Slot& own = slots_.at(slot);
    own.seed = batch.seed;
    own.round_trips = batch.size;
    fill_with_pattern(own.first.words(), own.seed);
    std::ranges::fill(own.landing.words().first(device_.size() + batch.size * kWordsPerShift),
                      kPoison);
  }

  double enqueue(int slot) override {
    const Gpu& gpu = context_.gpu;
    const Slot& own = slots_.at(slot);
    for (u32 iteration = 0; iteration < own.round_trips; ++iteration) {
      const std::span from = iteration == 0 ? own.first.words() : landed(own, iteration - 1);
      companion_.accompany(2 * static_cast<double>(device_.bytes()));
      device_.fill(kPoison);
      gpu.driver.copy_to_device(device_.address(), from.data(), device_.bytes(), gpu.stream());
      gpu.driver.copy_to_host(landed(own, iteration).data(), device_.address(), device_.bytes(),
                              gpu.stream());
    }
    return 2.0 * own.round_trips * static_cast<double>(device_.bytes());
  }

  void check(int slot) override {
    const Slot& own = slots_.at(slot);
    expect_pattern("to the GPU and back", landed(own, own.round_trips - 1), own.seed);
  }

  u32 largest_size() const override { return kMostRoundTrips; }

 private:
  struct Slot {
    PinnedWords first;
    PinnedWords landing;
    u32 seed = 0;
    u32 round_trips = 0;
  };

  Slot make_slot() const {
    return {{context_.gpu, device_.size()},
            {context_.gpu, device_.size() + kMostRoundTrips * kWordsPerShift}};
  }

  std::span<u32> landed(const Slot& slot, u32 iteration) const {
    return slot.landing.words().subspan(iteration * kWordsPerShift, device_.size());
  }

  StepContext& context_;
  Companion& companion_;
  DeviceBuffer<u32> device_;
  std::array<Slot, kSlots> slots_;
};

std::string load_host_link(StepContext& context) {
  // Long against a copy's set-up, and short enough for the host to check as fast as it comes.
  const std::size_t bytes =
      std::clamp<std::size_t>(context.gpu.attributes().l2_bytes, 64 << 10, 8 << 20);
  const platform::NearDevice near(context.gpu.device().pci_bus_id);
  Pacer pacer(context, "GB/s", false);
  Companion companion(context, pacer);
  Relay relay(context, companion, bytes / sizeof(u32));
  Pipeline pipeline(context, relay);
  pipeline.run_until(pacer, Companion::kShareAlone);
  companion.start();
  pipeline.run_until(pacer, 1);
  const std::string beside = companion.finish();
  report_metrics(
      context, {measured("sustained.host_link", "GB/s", Better::higher, pacer.finish(),
                         "bytes copied, up and down by turns, while other GPUs may do the same")});
  return "every copy to the GPU and back was right" + beside;
}

}  // namespace

Step host_link_stress() {
  return {.id = "copy.sustained",
          .summary = "Copies to the GPU and back, without a break",
          .run = load_host_link,
          .metrics = {"sustained.host_link"},
          .weight = 4};
}

}  // namespace gpuproof::validate
