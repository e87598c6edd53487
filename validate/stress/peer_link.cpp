#include <algorithm>
#include <array>

#include "step/pattern_buffer.h"
#include "step/peer.h"
#include "validate/stress/pipeline.h"

namespace gpuproof::validate {
namespace {

/// A batch is one large copy of a fresh pattern. The peer checks it while the next is on its way.
class PeerCopies : public Batches {
 public:
  PeerCopies(StepContext& context, Gpu& peer, std::size_t bytes)
      : context_(context),
        from_(context.gpu, bytes),
        to_{OnGpu<PatternBuffer>(peer, bytes), OnGpu<PatternBuffer>(peer, bytes)} {
    context.gpu.make_current();
  }

  std::string phase() const override { return "copy"; }
  u32 largest_size() const override { return 1; }

  void prepare(int slot, Batch batch) override {
    seeds_.at(slot) = batch.seed;
    to_.at(slot)->fill(kPoison);
    to_.at(slot).synchronize();
    context_.gpu.make_current();
  }

  double enqueue(int slot) override {
    from_->fill_with_pattern(seeds_.at(slot));
    copy_to_peer(to_.at(slot), from_, (*from_).bytes());
    return static_cast<double>((*from_).bytes());
  }

  void check(int slot) override {
    expect_intact(context_,
                  [&] { to_.at(slot)->expect_pattern("a copy under load", {seeds_.at(slot)}); });
    context_.gpu.make_current();
    bytes_checked_ += (*from_).bytes();
  }

  std::uint64_t bytes_checked() const { return bytes_checked_; }

 private:
  StepContext& context_;
  OnGpu<PatternBuffer> from_;
  std::array<OnGpu<PatternBuffer>, kSlots> to_;
  std::array<u32, kSlots> seeds_{};
  std::uint64_t bytes_checked_ = 0;
};

std::string load_peer_link(StepContext& context) {
  Gpu& peer = *context.peers.front();
  const bool is_direct = note_peer_access(context);
  // Long against its checking on NVLink, and a small part of a time slice through the host.
  std::size_t bytes = 256 << 20;
  for (const Gpu* gpu : {&peer, &context.gpu}) {
    gpu->make_current();
    const std::size_t beyond_l2 = 8 * gpu->attributes().l2_bytes;
    bytes = std::min({bytes, beyond_l2, memory_budget(gpu->free_memory()) / 2});
  }
  const PeerAccess there(context.gpu, peer);
  const PeerAccess back(peer, context.gpu);
  PeerCopies copies(context, peer, bytes);
  Pacer pacer(context, "GB/s", false);
  context.doing("copying to its peer");
  Pipeline(context, copies).run_until(pacer, 1);
  pacer.finish();
  return fmt::format("{} arrived unchanged{}", byte_size(copies.bytes_checked()),
                     is_direct ? "" : ", through the host");
}

}  // namespace

Step peer_link_stress() {
  return {.id = "peer.sustained",
          .summary = "Checked copies between every ordered pair of GPUs, after the other loads",
          .run = load_peer_link,
          .reach = Reach::pair};
}

}  // namespace gpuproof::validate
