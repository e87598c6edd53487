// Runs the real kernels, compiled for the host. Blocks, or clusters of them, run one after another;
// a thread gets a fiber of its own when it first waits for others.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "machine/scenario.h"

namespace sim {

/// What a kernel can keep busy. The names are those of a scenario's speeds and faults.
enum class Unit {
  integer,
  fp32,
  fp64,
  fp16,
  special,
  shared,
  shuffle,
  atomic,
  tensor,
  global,
  count
};
constexpr auto kUnits = static_cast<std::size_t>(Unit::count);
constexpr std::array<const char*, kUnits> kUnitNames = {"integer", "fp32",   "fp64",    "fp16",
                                                        "special", "shared", "shuffle", "atomic",
                                                        "tensor",  "global"};

struct Dimension {
  unsigned x = 0;
};

struct AddressRange {
  std::uintptr_t low = UINTPTR_MAX;
  std::uintptr_t high = 0;

  void include(const void* pointer) {
    low = std::min(low, reinterpret_cast<std::uintptr_t>(pointer));
    high = std::max(high, reinterpret_cast<std::uintptr_t>(pointer));
  }
  std::size_t size() const { return high >= low ? high - low : 0; }
};

/// Stores 16 bytes.
using FlawedStore = std::function<void(void* to, const void* from)>;

/// How the memory that a launch reaches differs from the host's.
struct MemoryModel {
  FlawedStore flawed_store;
  std::function<bool(const void*)> is_remote;
};

/// What a launch reads from the SMs' cycle counters and the GPU's timer.
struct Timeline {
  std::uint64_t first_cycle = 0;
  /// Seconds, when it has run for so many cycles.
  std::function<double(std::uint64_t)> time_after;
};

/// Where it is set, every atomic addition is noted.
using Additions = std::vector<std::pair<unsigned*, unsigned>>;
extern Additions* additions;

struct Texture {
  const void* start;
  std::size_t texels;
};
extern std::map<unsigned long long, Texture> textures;

constexpr unsigned kMostClusterBlocks = 8;

/// The launch that is running, as its intrinsics see it.
struct Running {
  const Gpu* gpu = nullptr;
  const MemoryModel* memory = nullptr;
  const Timeline* timeline = nullptr;
  void* dynamic_shared = nullptr;
  int architecture = 0;
  bool exact_architecture = false;
  Dimension grid{}, block{}, block_index{}, thread_index{};
  unsigned cluster_rank = 0;
  bool loses_an_iteration = false;
  unsigned sm = 0;
  unsigned faulty_units = 0;        ///< on this SM, one bit each
  std::uint64_t thread_cycles = 0;  ///< what this thread has spent waiting

  std::uint64_t timer_read_at = 0;
  std::array<std::uint64_t, kUnits> work{};  ///< results, or bytes of memory
  bool has_full_width_operands = false;      ///< on the tensor cores
  AddressRange loaded{}, stored{};
};
extern Running running;

/// Whether a faulty unit gets this one wrong.
bool errs_now(Unit unit, std::uint64_t amount);

/// Counts work for the virtual clock, and says whether this SM's unit gets it wrong.
inline bool use(Unit unit, std::uint64_t amount = 1) {
  running.work[static_cast<std::size_t>(unit)] += amount;
  return (running.faulty_units >> static_cast<unsigned>(unit) & 1) != 0 && errs_now(unit, amount);
}

/// Adds the latency of whichever cache holds that line to the thread's time.
void wait_for_load(const void* address);
void wait_for_block();
void wait_for_warp();
void wait_for_cluster();
/// The dynamic shared memory of a block of this cluster. It traps unless that block is running.
void* shared_memory_of(unsigned rank);
/// The scenario's fault with that effect at this place, if it fires now and on this SM.
const Fault* fault_on_this_sm(std::string_view place, std::string_view effect);
/// The kernel has done what a GPU would trap on.
void trap(int code);

struct KernelCode {
  std::size_t argument_bytes = 0;
  std::function<void(const void*)> call;
};
bool register_kernel(const std::string& name, KernelCode code);
/// Null if there is none.
const KernelCode* find_kernel(const std::string& name);

struct Launch {
  std::string name;
  int architecture = 0;
  bool exact_architecture = false;
  unsigned blocks = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  std::string arguments;
  unsigned cluster_blocks = 1;
};

/// Returns the virtual seconds that it took. Throws Error.
double execute(const Gpu& gpu, const Launch& launch, const MemoryModel& memory,
               const Timeline& timeline);

}  // namespace sim
