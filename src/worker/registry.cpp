#include "worker/registry.h"

#include <initializer_list>
#include <stdexcept>

#include "record/queries.h"
#include "step/context.h"

// Declares and calls a function that describes one step or several, so adding one takes one line.
#define STEPS(Result, name) \
  [] {                      \
    extern Result name();   \
    return Steps{name()};   \
  }()

namespace gpuproof {
using Steps = std::vector<Step>;
}

namespace gpuproof::validate {

static std::vector<Steps> checks() {
  // Speed is measured before the libraries, which hold memory and differ in how long they load.
  // The JIT is checked straight after IPC, whose second worker it takes over.
  return {
      STEPS(Step, allocation_check),
      STEPS(Step, pageable_copy_check),
      STEPS(Step, pinned_copy_check),
      STEPS(Step, device_copy_check),
      STEPS(Step, native_kernel_check),
      STEPS(Step, integer_unit_check),
      STEPS(Step, fp32_unit_check),
      STEPS(Step, fp64_unit_check),
      STEPS(Step, fp16_unit_check),
      STEPS(Step, special_unit_check),
      STEPS(Step, shared_unit_check),
      STEPS(Step, shuffle_unit_check),
      STEPS(Step, atomic_unit_check),
      STEPS(Step, tensor_unit_check),
      STEPS(Steps, data_path_checks),
      STEPS(Steps, allocator_checks),
      STEPS(Step, async_check),
      STEPS(Step, streams_check),
      STEPS(Step, graph_check),
      STEPS(Step, managed_check),
      STEPS(Step, fp32_speed_check),
      STEPS(Step, dram_speed_check),
      STEPS(Step, link_speed_check),
      STEPS(Step, launch_speed_check),
      STEPS(Step, fp32_gemm_check),
      STEPS(Step, fp16_gemm_check),
      STEPS(Step, convolution_check),
      STEPS(Steps, other_library_checks),
      STEPS(Step, ipc_check),
      STEPS(Step, jit_kernel_check),
      STEPS(Steps, link_checks),
      STEPS(Step, multicast_check),
      STEPS(Steps, tensor_instruction_checks),
  };
}

static std::vector<Steps> loads() {
  // The hottest come first, so that the rest meet a hot GPU.
  return {
      STEPS(Step, gemm_stress),      STEPS(Step, tensor_stress), STEPS(Step, memory_stress),
      STEPS(Step, fp32_stress),      STEPS(Step, fp64_stress),   STEPS(Step, mixed_stress),
      STEPS(Step, shared_stress),    STEPS(Step, pulsed_stress), STEPS(Step, host_link_stress),
      STEPS(Step, peer_link_stress),
  };
}

}  // namespace gpuproof::validate

namespace gpuproof::bench {

static std::vector<Steps> benchmarks() {
  // The hottest work comes late, and the libraries, which hold memory, after all that needs much.
  return {
      STEPS(Steps, dram_benchmarks),          STEPS(Steps, cache_benchmarks),
      STEPS(Steps, latency_benchmarks),       STEPS(Steps, arithmetic_benchmarks),
      STEPS(Steps, atomic_benchmarks),        STEPS(Steps, tensor_benchmarks),
      STEPS(Steps, cublas_benchmarks),        STEPS(Step, int8_gemm_benchmark),
      STEPS(Steps, cudnn_benchmarks),         STEPS(Steps, sustained_gemm_benchmarks),
      STEPS(Steps, host_link_benchmarks),     STEPS(Steps, driver_cost_benchmarks),
      STEPS(Steps, other_library_benchmarks), STEPS(Steps, link_benchmarks),
      STEPS(Step, host_copies_benchmark),     STEPS(Steps, collective_benchmarks),
  };
}

}  // namespace gpuproof::bench

namespace gpuproof::worker {
namespace {

// The worker makes the context for its first step, so an error in that is reported here.
std::string check_context(StepContext& context) {
  const Gpu& gpu = context.gpu;
  gpu.driver.context_synchronize();
  return fmt::format("primary context; {} of {} free", byte_size(gpu.free_memory()),
                     byte_size(gpu.attributes().memory_bytes));
}

std::vector<Step> after_context(const std::vector<Steps>& families) {
  std::vector<Step> steps = {{.id = kContextCheck,
                              .summary = "CUDA sees the GPU and makes a context",
                              .run = check_context}};
  for (const Steps& family : families) steps.insert(steps.end(), family.begin(), family.end());
  return steps;
}

}  // namespace

const std::vector<Step>& verify_steps() {
  static const std::vector<Step> steps = after_context(validate::checks());
  return steps;
}

const std::vector<Step>& bench_steps() {
  static const std::vector<Step> steps = after_context(bench::benchmarks());
  return steps;
}

const std::vector<Step>& stress_steps() {
  static const std::vector<Step> steps = after_context(validate::loads());
  return steps;
}

const Step& step_named(const std::string& id) {
  for (const auto list : {verify_steps, bench_steps, stress_steps}) {
    if (const Step* step = find_by_id(list(), id)) return *step;
  }
  throw std::out_of_range("no step is called " + id);
}

}  // namespace gpuproof::worker
