#include "machine/scenario.h"

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

/// Its presence makes gpuproof label everything as simulated.
extern "C" const int gpuproof_simulated_stack = 1;

namespace sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, number, uuid, name, capability, compute_mode, bus, parent,
                                   mig_mode, permitted, seen_by_cuda, integrated, watchdog,
                                   pages_memory, managed_memory, mps, virtual_gpu, sm_count, sm_ids,
                                   preempts, memory_bytes, used_bytes, l1_bytes, l2_bytes,
                                   sm_clock_khz, memory_clock_khz, memory_bus_bits, speed,
                                   clock_share, readings, heat, clock, neighbours, peer_access,
                                   largest_allocation, shared_bytes_per_sm, shared_bytes_per_block)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fault, at, effect, gpu, sm, code, factor, after, times,
                                   hotter_than, every, address, other_address, bit, reading, format,
                                   exponents)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Library, major, minor, patch, cuda)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scenario, state_directory, driver_version, driver_cuda,
                                   driver_ptx, libraries, gpus, faults)

const Scenario& scenario() {
  static const auto loaded =
      nlohmann::json::parse(std::ifstream(environment("GPUPROOF_SIM_SCENARIO").value()))
          .get<Scenario>();
  return loaded;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace sim
