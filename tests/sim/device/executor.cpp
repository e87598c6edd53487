#include "device/executor.h"

#include <boost/context/fiber.hpp>
#include <deque>
#include <utility>

#include "machine/faults.h"

namespace sim {

Running running;
Additions* additions = nullptr;
std::map<unsigned long long, Texture> textures;

namespace {

namespace context = boost::context;

constexpr int kLaunchFailed = 719;
constexpr unsigned kLanes = 32;

using Fiber = context::fiber;

constexpr unsigned kBarriersOfBlock = 1 + 1024 / kLanes;
constexpr unsigned kClusterBarrier = kMostClusterBlocks * kBarriersOfBlock;

/// One block of the cluster that is running. A launch without clusters has clusters of one.
struct Member {
  unsigned index = 0;
  unsigned sm = 0;
  unsigned faulty_units = 0;
  std::vector<std::max_align_t> shared;
  unsigned started = 0;  ///< threads
  unsigned finished = 0;
};
std::vector<Member> cluster;

void enter_member(unsigned rank) {
  Member& member = cluster[rank];
  running.cluster_rank = rank;
  running.block_index.x = member.index;
  running.sm = member.sm;
  running.faulty_units = member.faulty_units;
  running.dynamic_shared = member.shared.data();
}

class Block {
 public:
  /// False if some threads were left waiting for others that never came.
  bool run(const std::function<void()>& body) {
    body_ = &body;
    next_thread_ = 0;
    threads_ = running.block.x * static_cast<unsigned>(cluster.size());
    enter_member(0);
    yield();
    return std::ranges::all_of(
        cluster, [](const Member& member) { return member.finished == running.block.x; });
  }

  /// Of each block's barriers the first is its own, and the others are the warps'.
  void wait(unsigned barrier, unsigned parties) {
    std::vector<Fiber*>& waiting = barriers_.at(barrier);
    if (waiting.size() + 1 == parties) {
      ready_.insert(ready_.end(), waiting.begin(), waiting.end());
      waiting.clear();
      return;
    }
    const Dimension thread = running.thread_index;
    const std::uint64_t cycles = running.thread_cycles;
    const unsigned rank = running.cluster_rank;
    waiting.push_back(current_);
    yield();
    if (rank != running.cluster_rank) enter_member(rank);
    running.thread_index = thread;
    running.thread_cycles = cycles;
  }

  std::uint64_t longest_wait = 0;

 private:
  /// Goes straight to whichever fiber should run next, and returns when this one's turn comes
  /// again.
  void yield() {
    Fiber* next = take_fiber();
    if (next == current_) return;
    previous_ = std::exchange(current_, next);
    Fiber suspended = std::move(*next).resume();
    *previous_ = std::move(suspended);
  }

  Fiber* take_fiber() {
    if (ready_.empty() && next_thread_ == threads_) return &caller_;
    std::deque<Fiber*>& source = ready_.empty() ? idle_ : ready_;
    if (source.empty()) return make_fiber();
    Fiber* fiber = source.front();
    source.pop_front();
    return fiber;
  }

  Fiber* make_fiber() {
    // Stacks of one size would all compete for the same few sets of the host's cache.
    const std::size_t bytes = (128 << 10) + fibers_.size() * 576 % 4096;
    return &fibers_.emplace_back(std::allocator_arg, context::fixedsize_stack(bytes),
                                 [this](Fiber&& suspended) -> Fiber {
                                   *previous_ = std::move(suspended);
                                   for (;;) {
                                     run_threads();
                                     idle_.push_front(current_);
                                     yield();
                                   }
                                 });
  }

  void run_threads() {
    while (next_thread_ < threads_) {
      const unsigned rank = next_thread_ < running.block.x ? 0 : next_thread_ / running.block.x;
      if (rank != running.cluster_rank) enter_member(rank);
      ++next_thread_;
      running.thread_index.x = cluster[rank].started++;
      running.thread_cycles = 0;
      (*body_)();
      longest_wait = std::max(longest_wait, running.thread_cycles);
      ++cluster[rank].finished;
    }
  }

  const std::function<void()>* body_ = nullptr;
  unsigned next_thread_ = 0;
  unsigned threads_ = 0;
  Fiber caller_;
  Fiber* current_ = &caller_;
  Fiber* previous_ = nullptr;
  std::deque<Fiber> fibers_;
  std::deque<Fiber*> idle_;
  std::deque<Fiber*> ready_;
  std::array<std::vector<Fiber*>, kClusterBarrier + 1> barriers_;
};

// Never destroyed: unwinding a fiber throws on a stack that AddressSanitizer does not know.
Block& block = *new Block;
int trapped = 0;
const Fault* stuck_shared_cell = nullptr;
std::array<std::uint64_t, kUnits> results_between_errors;

std::map<std::string, KernelCode>& kernels() {
  static std::map<std::string, KernelCode> all;
  return all;
}

unsigned faulty_units(const Gpu& gpu, unsigned sm) {
  unsigned mask = 0;
  for (std::size_t unit = 0; unit < kUnits; ++unit) {
    const Fault* fault = fault_at(kUnitNames[unit], "flip-bit", &gpu);
    if (fault == nullptr || (fault->sm >= 0 && fault->sm != static_cast<int>(sm))) continue;
    mask |= 1U << unit;
    results_between_errors[unit] = fault->every;
  }
  return mask;
}

/// The units work side by side, so the busiest decides.
double seconds_taken(const Gpu& gpu) {
  double seconds =
      std::max(static_cast<double>(block.longest_wait), gpu.speed.at("launch")) / gpu.hertz();
  for (std::size_t unit = 0; unit < kUnits; ++unit) {
    double rate = 0;
    if (unit == static_cast<std::size_t>(Unit::global)) {
      const bool fits_l2 = running.loaded.size() + running.stored.size() < gpu.l2_bytes;
      rate = gpu.speed.at(fits_l2 ? "l2" : "dram") * 1e9;
    } else {
      rate = gpu.speed.at(kUnitNames[unit]) * gpu.sm_count * gpu.hertz();
    }
    seconds = std::max(seconds, static_cast<double>(running.work[unit]) / rate);
  }
  return seconds;
}

}  // namespace

bool errs_now(Unit unit, std::uint64_t amount) {
  static std::array<std::uint64_t, kUnits> results;
  const auto index = static_cast<std::size_t>(unit);
  results[index] += amount;
  if (results[index] < results_between_errors[index]) return false;
  results[index] = 0;
  return true;
}

void wait_for_load(const void* address) {
  constexpr std::size_t kLineBytes = 128;
  const Gpu& gpu = *running.gpu;
  static std::vector<std::uintptr_t> l1(gpu.l1_bytes / kLineBytes);
  static std::vector<std::uintptr_t> l2(gpu.l2_bytes / kLineBytes);
  const std::uintptr_t line = reinterpret_cast<std::uintptr_t>(address) / kLineBytes;
  const auto hits = [&](auto& cache) {
    return std::exchange(cache[line % cache.size()], line) == line;
  };
  const char* level = hits(l1)                             ? "l1_latency"
                      : running.memory->is_remote(address) ? "peer_latency"
                      : hits(l2)                           ? "l2_latency"
                                                           : "dram_latency";
  running.thread_cycles += static_cast<std::uint64_t>(gpu.speed.at(level));
}

void wait_for_block() {
  const Gpu& gpu = *running.gpu;
  if (gpu.preempts && running.block_index.x % 3 == 0) running.sm = gpu.sm_ids.back();
  if (const Fault* stuck = stuck_shared_cell;
      stuck != nullptr && (stuck->sm < 0 || std::cmp_equal(stuck->sm, running.sm))) {
    static_cast<unsigned char*>(running.dynamic_shared)[stuck->address] |=
        static_cast<unsigned char>(1 << stuck->bit);
  }
  block.wait(running.cluster_rank * kBarriersOfBlock, running.block.x);
}

void wait_for_cluster() {
  block.wait(kClusterBarrier, running.block.x * static_cast<unsigned>(cluster.size()));
}

void* shared_memory_of(unsigned rank) {
  if (rank < cluster.size() && cluster[rank].started > 0 &&
      cluster[rank].finished < running.block.x) {
    return cluster[rank].shared.data();
  }
  trap(kLaunchFailed);
  return running.dynamic_shared;
}

const Fault* fault_on_this_sm(std::string_view place, std::string_view effect) {
  const Fault* fault = fault_at(place, effect, running.gpu);
  return fault != nullptr && (fault->sm < 0 || std::cmp_equal(fault->sm, running.sm)) ? fault
                                                                                      : nullptr;
}

void wait_for_warp() {
  block.wait(running.cluster_rank * kBarriersOfBlock + 1 + running.thread_index.x / kLanes, kLanes);
}

void trap(int code) {
  trapped = code;
}

bool register_kernel(const std::string& name, KernelCode code) {
  return kernels().emplace(name, std::move(code)).second;
}

const KernelCode* find_kernel(const std::string& name) {
  return kernels().contains(name) ? &kernels().at(name) : nullptr;
}

double execute(const Gpu& gpu, const Launch& launch, const MemoryModel& memory,
               const Timeline& timeline) {
  cluster.assign(launch.cluster_blocks, {});
  for (Member& member : cluster)
    member.shared.resize(launch.shared_bytes / sizeof(std::max_align_t));
  stuck_shared_cell = fault_at("shared", "stuck-high", &gpu);
  if (stuck_shared_cell != nullptr && stuck_shared_cell->address >= launch.shared_bytes)
    stuck_shared_cell = nullptr;
  running = {.gpu = &gpu, .memory = &memory, .timeline = &timeline};
  running.architecture = launch.architecture;
  running.exact_architecture = launch.exact_architecture;
  running.grid.x = launch.blocks;
  running.block.x = launch.threads;
  block.longest_wait = 0;

  running.loses_an_iteration = fault_at("loop", "skip-work", &gpu) != nullptr;
  unsigned blocks = launch.blocks;
  if (fault_at(launch.name, "do-nothing", &gpu) != nullptr) blocks = 0;
  if (fault_at(launch.name, "skip-work", &gpu) != nullptr) blocks -= (blocks + 7) / 8;
  if (fault_at(launch.name, "wrong-image", &gpu) != nullptr) running.architecture = 35;

  const KernelCode& code = *find_kernel(launch.name);
  const std::function<void()> body = [&] { code.call(launch.arguments.data()); };
  for (unsigned index = 0; index + launch.cluster_blocks <= blocks;) {
    for (Member& member : cluster) {
      member.index = index++;
      member.sm = gpu.sm_ids[member.index % gpu.sm_ids.size()];
      member.faulty_units = faulty_units(gpu, member.sm);
      member.started = member.finished = 0;
    }
    if (!block.run(body)) trapped = kLaunchFailed;
    if (trapped != 0) throw Error{trapped, true};
  }
  return seconds_taken(gpu);
}

}  // namespace sim
