// Times NCCL's collectives and checks their data. docs/links.md has the method.
#pragma once

#include <list>

#include "step/collective_types.h"
#include "step/communicator.h"
#include "step/pattern_buffer.h"
#include "step/peer.h"
#include "step/sm_clock.h"

namespace gpuproof {

/// The path of the user's NCCL, announced as being loaded. Throws Skip if there is none.
std::string nccl_to_load(StepContext& context);

/// Large enough to come near the most that NVLink or a NIC gives, if the GPUs have the memory.
std::size_t largest_collective(const std::vector<Gpu*>& gpus);

/// What one GPU needs for any collective of up to so many bytes.
struct CollectiveBuffers {
  CollectiveBuffers(Gpu& gpu, std::size_t bytes);

  PatternBuffer input;
  PatternBuffer output;
  mutable TimerWatch watch;
};

class CollectiveTimer {
 public:
  CollectiveTimer(const std::vector<Gpu*>& gpus, std::size_t bytes);

  std::size_t largest_bytes() const { return (*buffers_.front()).output.bytes(); }

  /// The communicator's members are on those GPUs. Throws Skip if this NCCL has no such collective.
  CollectiveResult measure(const Communicator& communicator, Collective collective,
                           const std::vector<std::uint64_t>& sizes, u32 seed) const;

 private:
  std::list<OnGpu<CollectiveBuffers>> buffers_;
};

/// "3 of 1024 words arrived wrong, from rank 2".
std::string describe_wrong_words(const CollectiveResult& result);

}  // namespace gpuproof
