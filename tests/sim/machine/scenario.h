// The simulated machine, as simulator.py writes it out with every default filled in.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sim {

/// A GPU, or a MIG instance of one.
struct Gpu {
  int number = 0;  ///< its place in the scenario
  std::string uuid;
  std::string name;
  int capability = 0;  ///< 90 for 9.0
  int compute_mode = 0;
  int bus = 0;
  int parent = -1;
  bool mig_mode = false;
  bool permitted = true;
  bool seen_by_cuda = true;
  bool integrated = false;
  bool watchdog = false;
  bool pages_memory = false;
  bool managed_memory = true;
  bool mps = false;
  bool virtual_gpu = false;
  bool peer_access = true;  ///< to GPUs of its own kind

  int sm_count = 0;
  std::vector<unsigned> sm_ids;  ///< those that get blocks
  bool preempts = false;         ///< some blocks end on another SM
  std::size_t memory_bytes = 0;
  std::size_t used_bytes = 0;  ///< by other processes
  std::size_t largest_allocation = 0;
  int shared_bytes_per_sm = 0;
  int shared_bytes_per_block = 0;  ///< for a kernel that opts in
  std::size_t l1_bytes = 0;
  std::size_t l2_bytes = 0;
  int sm_clock_khz = 0;
  int memory_clock_khz = 0;
  int memory_bus_bits = 0;

  /// What it really does. Arithmetic is in results for each clock and SM, bandwidth in GB/s and
  /// latency in clocks.
  std::map<std::string, double> speed;
  double clock_share = 1;  ///< of the rated clock
  /// Under load it rises by `rise` degrees with a time constant of `seconds`, and from
  /// `throttles_at` its clock is `throttled_clock` of what it was.
  std::map<std::string, double> heat;
  /// How the real clock follows the load; defaults.py explains each.
  std::map<std::string, double> clock;
  int neighbours = 0;  ///< busy processes with which it takes turns
  /// What NVML reports. A reading that is absent is not supported.
  std::map<std::string, unsigned long long> readings;

  double hertz() const { return sm_clock_khz * 1e3 * clock_share; }
};

struct Fault {
  std::string at;  ///< a function, a kernel, a unit, or "jit"
  std::string effect;
  int gpu = -1;  ///< any, if negative
  int sm = -1;
  int code = 0;
  double factor = 1;
  int after = 0;         ///< chances that each process lets pass first; -1 spares the first process
  int times = -1;        ///< over all processes; without end, if negative
  int hotter_than = -1;  ///< it waits for this temperature
  int every = 1;         ///< a unit gets one result in so many wrong
  std::size_t address = 0;
  std::size_t other_address = 0;
  int bit = 0;  ///< of the byte at `address`
  std::string reading;
  // These narrow a fault in multiplying.
  std::string format;          ///< "bf16"
  std::vector<int> exponents;  ///< the least and the greatest power of two of either operand
};

struct Library {
  int major = 0;
  int minor = 0;
  int patch = 0;
  int cuda = 0;  ///< 13000
};

struct Scenario {
  std::string state_directory;
  std::string driver_version;
  int driver_cuda = 0;
  int driver_ptx = 0;  ///< 90 for ISA 9.0
  std::map<std::string, Library> libraries;
  std::vector<Gpu> gpus;
  std::vector<Fault> faults;
};

/// From the file that GPUPROOF_SIM_SCENARIO names.
const Scenario& scenario();

std::optional<std::string> environment(const char* name);

}  // namespace sim
