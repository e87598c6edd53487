#include "step/collective.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "kernels/memory.h"
#include "kernels/pattern.h"
#include "platform/system.h"
#include "util/collections.h"

namespace gpuproof {
namespace {

using Member = Communicator::Member;

constexpr std::size_t kTileWords = 4 * std::size_t{kernels::kMemoryTileQuads};
/// A larger size would take seconds on such a network, and show nothing new.
constexpr double kSlowRunSeconds = 0.25;

u32* words_of(const PatternBuffer& buffer) {
  return reinterpret_cast<u32*>(buffer.data());
}

void note_once(std::vector<int>& ranks, int rank) {
  constexpr std::size_t kMostNamed = 8;
  if (ranks.size() < kMostNamed && std::ranges::count(ranks, rank) == 0) ranks.push_back(rank);
}

/// One collective over rising sizes. The inputs are such that each rank's whole output is one
/// pattern, in which every word shows a rank that is left out, doubled or taken for another.
class SizeSweep {
 public:
  SizeSweep(const Communicator& communicator, const std::list<OnGpu<CollectiveBuffers>>& buffers,
            Collective collective, u32 seed)
      : communicator_(communicator),
        buffers_(buffers),
        collective_(collective),
        ranks_(static_cast<std::size_t>(communicator.size())),
        expected_{seed, scramble(seed + 1), 0} {
    for (int rank = 1; is_sum() && rank < communicator.size(); ++rank)
      expected_.factor += factor_of(rank);
    for (const Member& member : communicator.members()) fill_input(member);
  }

  CollectiveResult run(const std::vector<std::uint64_t>& sizes) {
    for (const std::uint64_t bytes : sizes) {
      const std::size_t words = words_for(bytes);
      if (words <= words_) continue;
      words_ = words;
      double seconds = time_runs();
      for (const Member& member : communicator_.members()) check_output(member);
      if (communicator_.spans_processes()) seconds = agree_on_slowest(seconds);
      if (seconds <= 0) throw Failure("the GPU's timer gave no time for a collective");
      const double per_second = static_cast<double>(words * sizeof(u32)) / seconds;
      result_.points.push_back({words * sizeof(u32), seconds,
                                per_second / 1e9 * bus_factor(collective_, communicator_.size())});
      if (communicator_.spans_processes() && seconds > kSlowRunSeconds) break;
    }
    return result_;
  }

 private:
  bool is_sum() const { return collective_ == Collective::all_reduce; }
  u32 factor_of(int rank) const { return pattern_word(~expected_.seed, rank) | 1; }
  std::size_t part_words() const { return words_ / ranks_; }

  /// Leaves its context current.
  const CollectiveBuffers& buffers_of(const Member& member) const {
    member.gpu->make_current();
    return **std::next(buffers_.begin(), &member - communicator_.members().data());
  }

  /// As in nccl-tests, each rank's part starts at a multiple of 16 bytes.
  std::size_t words_for(std::uint64_t bytes) const {
    const std::size_t words = bytes / sizeof(u32);
    if (is_sum()) return words;
    const std::size_t part = std::max<std::size_t>(words / ranks_, 1);
    return (part < 4 ? part : part / 4 * 4) * ranks_;
  }

  /// In a sum, each rank but the first holds its own multiple of the second pattern.
  void fill_input(const Member& member) const {
    const CollectiveBuffers& own = buffers_of(member);
    if (!is_sum() || member.rank == 0) {
      own.input.fill_with_pattern(expected_.seed);
      return;
    }
    own.input.fill(0);
    own.output.fill_with_pattern(expected_.other_seed);
    member.gpu->load(kernels::triad_1)
        .launch(Grid::covering(own.input.size(), kernels::kMemoryThreads),
                {own.input.data(), own.input.data(), own.output.data(), factor_of(member.rank)});
  }

  void post(const Member& member) const {
    const Nccl& nccl = communicator_.nccl;
    const CollectiveBuffers& own = buffers_of(member);
    const u32* from = words_of(own.input);
    u32* to = words_of(own.output);
    CUstream stream = member.gpu->stream();
    const std::size_t part = part_words();
    if (is_sum()) {
      Nccl::begin(nccl.all_reduce, from, to, words_, Nccl::kUint32, Nccl::kSum, member.handle,
                  stream);
    } else if (collective_ == Collective::all_gather) {
      Nccl::begin(nccl.all_gather, from + part * member.rank, to, part, Nccl::kUint32,
                  member.handle, stream);
    } else {
      for (int peer = 0; peer < communicator_.size(); ++peer) {
        // Two ranks swap the part whose number is the sum of theirs.
        const std::size_t first = (member.rank + peer) % ranks_ * part;
        Nccl::begin(nccl.send, from + first, part, Nccl::kUint32, peer, member.handle, stream);
        Nccl::begin(nccl.receive, to + first, part, Nccl::kUint32, peer, member.handle, stream);
      }
    }
  }

  void launch() const {
    communicator_.launch([this](const Member& member) { post(member); });
  }

  /// Seconds for one run on the slowest of this process's ranks: the median of a few batches.
  double time_runs() const {
    constexpr std::size_t kBatches = 3;
    constexpr double kMostRuns = 8;
    constexpr double kBatchSeconds = 0.01;
    // A launch on a non-blocking communicator starts a thread, which takes longer than a small
    // collective. So the GPU is held while they are queued.
    constexpr double kSecondsToQueue = 0.005;
    constexpr double kSlowBytesPerSecond = 1e7;
    // All ranks have agreed on the last time, so all make as many runs.
    const auto bytes = static_cast<double>(words_ * sizeof(u32));
    double longest = bytes / kSlowBytesPerSecond;
    if (!result_.points.empty()) {
      const CollectivePoint& last = result_.points.back();
      longest = last.seconds * bytes / static_cast<double>(last.bytes);
    }
    const int runs = static_cast<int>(std::clamp(kBatchSeconds / longest, 1., kMostRuns));

    launch();  // NCCL connects an algorithm when it first uses it
    communicator_.synchronize();
    for (const Member& member : communicator_.members()) {
      const CollectiveBuffers& own = buffers_of(member);
      member.gpu->driver.set_words(own.output.address(), kPoison, words_, member.gpu->stream());
      own.watch.rest(kSecondsToQueue);
    }
    std::map<const Member*, std::vector<Owned<CUevent>>> marks;
    for (std::size_t batch = 0; batch <= kBatches; ++batch) {
      // The first run is not timed: it brings the ranks into step.
      for (int run = 0; run < (batch == 0 ? 1 : runs); ++run) launch();
      for (const Member& member : communicator_.members()) {
        const Gpu& gpu = *member.gpu;
        gpu.make_current();
        gpu.driver.event_record(marks[&member].emplace_back(gpu.make_event()).get(), gpu.stream());
      }
    }
    communicator_.synchronize();

    double slowest = 0;
    for (auto& [member, events] : marks) {
      member->gpu->make_current();
      std::vector<double> batches;
      for (std::size_t batch = 0; batch < kBatches; ++batch)
        batches.push_back(
            member->gpu->seconds_between(events[batch].get(), events[batch + 1].get()));
      slowest = std::max(slowest, median(batches) / runs);
      events.clear();  // while their context is current
    }
    return slowest;
  }

  /// A kernel checks the whole tiles, and the host one of them and the rest. If either finds
  /// something wrong, the host goes through all of it, to say how much and from whom.
  void check_output(const Member& member) {
    const std::size_t tiles = words_ / kTileWords;
    const std::uint64_t wrong_quads = tiles > 0 ? count_wrong_quads(member, tiles) : 0;
    const std::size_t sample = tiles > 0 ? expected_.seed % tiles * kTileWords : 0;
    const bool seems_right =
        wrong_quads == 0 && count_wrong_words(member, tiles * kTileWords, words_) == 0 &&
        (tiles == 0 || count_wrong_words(member, sample, sample + kTileWords) == 0);
    result_.checked_words += words_;
    if (seems_right) return;
    result_.wrong_words += std::max(wrong_quads, count_wrong_words(member, 0, words_));
    note_once(result_.wrong_at, member.rank);
  }

  std::uint64_t count_wrong_quads(const Member& member, std::size_t tiles) const {
    const Quad* output = buffers_of(member).output.data();
    const DeviceBuffer<u64> matches(*member.gpu, 1);
    matches.fill(0);
    member.gpu->load(kernels::match_pattern)
        .launch({static_cast<u32>(tiles), kernels::kMemoryThreads},
                {output, matches.data(), expected_.seed, expected_.other_seed, expected_.factor});
    const u64 quads = tiles * kernels::kMemoryTileQuads;
    const u64 right = matches.download().front();
    return right > quads ? quads : quads - right;
  }

  /// `first` is that of a Quad.
  std::uint64_t count_wrong_words(const Member& member, std::size_t first, std::size_t end) {
    constexpr std::size_t kWordsAtOnce = 256 * kTileWords;
    std::uint64_t wrong = 0;
    for (; first < end; first += kWordsAtOnce) {
      const std::size_t count = std::min(end - first, kWordsAtOnce);
      const std::vector<Quad> quads =
          buffers_of(member).output.download(first / 4, (count + 3) / 4);
      const u32* words = &quads.front().x;
      for (std::size_t index = first; index < first + count; ++index) {
        if (words[index - first] ==
            pattern_word(expected_.seed, index) +
                expected_.factor * pattern_word(expected_.other_seed, index))
          continue;
        ++wrong;
        if (!is_sum()) note_once(result_.wrong_from, sender_of(index / part_words(), member));
      }
    }
    return wrong;
  }

  int sender_of(std::size_t part, const Member& member) const {
    return static_cast<int>(
        collective_ == Collective::all_gather ? part : (part + ranks_ - member.rank) % ranks_);
  }

  /// The ranks decide by this what to do next. It travels in many copies, so that a link which
  /// corrupts data does not put them out of step.
  double agree_on_slowest(double seconds) {
    constexpr std::size_t kCopies = 16;
    const Member& member = communicator_.members().front();
    member.gpu->make_current();
    // Positive floats are ordered as their bits are.
    const u32 own = std::bit_cast<u32>(static_cast<float>(seconds));
    const PatternBuffer& scratch = buffers_of(member).output;
    u32* from = words_of(scratch);
    member.gpu->driver.set_words(device_address(from), own, kCopies, member.gpu->stream());
    member.gpu->driver.set_words(device_address(from + kCopies), 0, kCopies, member.gpu->stream());
    communicator_.launch([&](const Member&) {
      Nccl::begin(communicator_.nccl.all_reduce, from, from + kCopies, kCopies, Nccl::kUint32,
                  Nccl::kMax, member.handle, member.gpu->stream());
    });
    communicator_.synchronize();

    std::vector<u32> copies;
    for (const Quad& quad : scratch.download(kCopies / 4, kCopies / 4))
      copies.insert(copies.end(), {quad.x, quad.y, quad.z, quad.w});
    std::ranges::sort(copies);
    const u32 slowest = copies[kCopies / 2];
    const bool is_possible = slowest >= own && std::isfinite(std::bit_cast<float>(slowest));
    const std::size_t right = is_possible ? std::ranges::count(copies, slowest) : 0;
    result_.checked_words += kCopies;
    result_.wrong_words += kCopies - right;
    if (right < kCopies) note_once(result_.wrong_at, member.rank);
    return is_possible ? static_cast<double>(std::bit_cast<float>(slowest)) : seconds;
  }

  const Communicator& communicator_;
  const std::list<OnGpu<CollectiveBuffers>>& buffers_;
  Collective collective_;
  std::size_t ranks_;
  Pattern expected_;
  std::size_t words_ = 0;  // of each rank's output, at the size that is running
  CollectiveResult result_;
};

}  // namespace

const char* collective_name(Collective collective) {
  return collective == Collective::all_reduce   ? "all-reduce"
         : collective == Collective::all_gather ? "all-gather"
                                                : "all-to-all";
}

std::vector<std::uint64_t> sweep_sizes(std::uint64_t largest) {
  std::vector<std::uint64_t> sizes = {8};
  for (std::uint64_t bytes = 1 << 10; bytes < largest; bytes *= 4) sizes.push_back(bytes);
  sizes.push_back(largest);
  return sizes;
}

std::vector<std::uint64_t> brief_sizes(std::uint64_t largest) {
  std::vector<std::uint64_t> sizes = sweep_sizes(largest);
  if (sizes.size() > 5) sizes.erase(sizes.begin() + 1, sizes.end() - 4);
  return sizes;
}

double bus_factor(Collective collective, int ranks) {
  return (collective == Collective::all_reduce ? 2. : 1.) * (ranks - 1) / ranks;
}

std::string nccl_to_load(StepContext& context) {
  if (platform::is_windows())
    throw Skip(SkipReason::not_applicable, "there is no NCCL for Windows");
  const auto path = context.library_path("nccl");
  if (!path) throw Skip(SkipReason::library_absent, "NCCL was not found");
  context.loading(*path);
  return *path;
}

std::size_t largest_collective(const std::vector<Gpu*>& gpus) {
  std::size_t bytes = 512 << 20;
  for (const Gpu* gpu : gpus) {
    gpu->make_current();
    bytes = std::min(bytes, dram_array_bytes(gpu->attributes(), gpu->free_memory(), 2));
  }
  return bytes;
}

CollectiveBuffers::CollectiveBuffers(Gpu& gpu, std::size_t bytes)
    : input(gpu, bytes), output(gpu, bytes), watch(gpu) {}

CollectiveTimer::CollectiveTimer(const std::vector<Gpu*>& gpus, std::size_t bytes) {
  for (Gpu* gpu : gpus) buffers_.emplace_back(*gpu, bytes);
}

CollectiveResult CollectiveTimer::measure(const Communicator& communicator, Collective collective,
                                          const std::vector<std::uint64_t>& sizes, u32 seed) const {
  const Nccl& nccl = communicator.nccl;
  if (collective == Collective::all_to_all && nccl.version_code() < Nccl::kFirstWithSend)
    throw Skip(SkipReason::not_applicable, "NCCL has send and receive only from 2.7 on");
  if (sizes.empty() || sizes.front() < sizeof(u32) || std::ranges::max(sizes) > largest_bytes() ||
      sizeof(u32) * communicator.size() > largest_bytes())
    throw std::invalid_argument("the sizes of a collective do not fit its buffers");
  return SizeSweep(communicator, buffers_, collective, seed).run(sizes);
}

std::string describe_wrong_words(const CollectiveResult& result) {
  Strings senders;
  for (const int rank : result.wrong_from) senders.push_back(std::to_string(rank));
  return fmt::format("{} of {} words arrived wrong{}{}", result.wrong_words, result.checked_words,
                     senders.empty() ? "" : (senders.size() > 1 ? ", from ranks " : ", from rank "),
                     join_as_prose(senders));
}

}  // namespace gpuproof
