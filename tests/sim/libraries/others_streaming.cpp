// cuFFT and cuRAND.
#include <cufft.h>
#include <curand.h>

#include <complex>
#include <numbers>

#define QUALIFIERS inline
#include <curand_philox4x32_x.h>

#include "libraries/others.h"

struct curandGenerator_st {
  CUstream stream = nullptr;
  unsigned long long seed = 0;
  std::size_t words_made = 0;
};

namespace sim {
namespace {

struct Plan {
  std::size_t points = 0;
  std::size_t batches = 0;
  CUstream stream = nullptr;
};

std::map<cufftHandle, Plan> plans;
cufftHandle last_plan = 0;
Handles<curandGenerator_st> generators;

Plan& plan_at(cufftHandle handle) {
  if (!plans.contains(handle)) throw Error{CUFFT_INVALID_PLAN};
  return plans.at(handle);
}

using Point = std::complex<float>;

/// By decimation in time and in FP32, where the product's reference has neither.
void transform(const Point* in, Point* out, std::size_t count, std::size_t stride,
               const Point* roots) {
  if (count == 1) {
    *out = *in;
    return;
  }
  const std::size_t half = count / 2;
  transform(in, out, half, 2 * stride, roots);
  transform(in + stride, out + half, half, 2 * stride, roots);
  for (std::size_t i = 0; i < half; ++i) {
    const Point odd = roots[i * stride] * out[half + i];
    out[half + i] = out[i] - odd;
    out[i] += odd;
  }
}

double run_plan(const Plan& plan, const Point* in, void* out, int direction) {
  std::vector<Point> roots(plan.points);
  for (std::size_t i = 0; i < plan.points; ++i) {
    const double turns = static_cast<double>(i) / static_cast<double>(plan.points);
    roots[i] = Point(std::polar(1.0, direction * 2 * std::numbers::pi * turns));
  }
  std::vector<Point> result(plan.points * plan.batches);
  for (std::size_t first = 0; first < result.size(); first += plan.points)
    transform(in + first, &result[first], plan.points, 1, roots.data());
  write_result(direction == CUFFT_FORWARD ? "fft_forward" : "fft_inverse",
               read_elements(result.data(), CUDA_R_32F, 2 * result.size(), false), out, CUDA_R_32F);
  return seconds_in_dram(2 * result.size() * sizeof(Point));
}

void enqueue_plan(const Plan& plan, const cufftComplex* in, cufftComplex* out, int direction) {
  if (direction != CUFFT_FORWARD && direction != CUFFT_INVERSE) throw Error{CUFFT_INVALID_VALUE};
  on_gpu(CUFFT_EXEC_FAILED, [&](CUctx_st& gpu) {
    const std::size_t count = plan.points * plan.batches;
    gpu.memory.require_device(in, count * sizeof *in);
    gpu.memory.require_device(out, count * sizeof *out);
    gpu.enqueue(plan.stream,
                {direction == CUFFT_FORWARD ? "fft_forward" : "fft_inverse",
                 [=] { return run_plan(plan, reinterpret_cast<const Point*>(in), out, direction); },
                 identity_of(in, count, CUDA_C_32F) + identity_of(out, count, CUDA_C_32F), true});
  });
}

/// With the rounds of NVIDIA's own header.
double run_philox(const curandGenerator_st& generator, unsigned* out, std::size_t count) {
  constexpr std::size_t kThreads = 65536;
  const Gpu* gpu = gpu_in_use();
  const double seconds = seconds_in_dram(count * sizeof *out);
  if (fault_at("philox", "do-nothing", gpu) != nullptr) return seconds;
  const bool leaves_a_gap = fault_at("philox", "skip-work", gpu) != nullptr;
  const uint2 key = {static_cast<unsigned>(generator.seed),
                     static_cast<unsigned>(generator.seed >> 32)};
  for (std::size_t i = 0; i < count; i += 4) {
    if (leaves_a_gap && i >= count / 2 && i < count / 2 + 256) continue;
    const std::size_t block = (generator.words_made + i) / 4;
    curandStatePhilox4_32_10_t state = {};
    Philox_State_Incr_hi(&state, block % kThreads);
    Philox_State_Incr(&state, block / kThreads);
    const uint4 words = curand_Philox4x32_10(state.ctr, key);
    std::memcpy(out + i, &words, sizeof words);
  }
  maybe_flip_bit("philox", out + count - 1, sizeof *out);
  return seconds;
}

void enqueue_philox(curandGenerator_st& generator, unsigned* out, std::size_t count) {
  if (count % 4 != 0) throw Error{CURAND_STATUS_LENGTH_NOT_MULTIPLE};  // not modelled
  on_gpu(CURAND_STATUS_LAUNCH_FAILURE, [&](CUctx_st& gpu) {
    gpu.memory.require_device(out, count * sizeof *out);
    gpu.enqueue(generator.stream,
                {"philox", [generator, out, count] { return run_philox(generator, out, count); }});
  });
  generator.words_made += count;
}

}  // namespace
}  // namespace sim

using namespace sim;

cufftResult cufftGetProperty(libraryPropertyType type, int* value) {
  OTHER_CALL(cufftResult, *value = property_of(library_named("cufft"), type));
}
cufftResult cufftPlan1d(cufftHandle* plan, int points, cufftType type, int batches) {
  const Plan made = {static_cast<std::size_t>(points), static_cast<std::size_t>(batches)};
  if (type != CUFFT_C2C || !std::has_single_bit(made.points)) return CUFFT_NOT_IMPLEMENTED;
  if (batches < 1) return CUFFT_INVALID_SIZE;
  OTHER_CALL(cufftResult, on_gpu(CUFFT_INTERNAL_ERROR, [&](CUctx_st&) {
               *plan = ++last_plan;
               plans[*plan] = made;
             }));
}
cufftResult cufftDestroy(cufftHandle plan) {
  OTHER_CALL(cufftResult, plan_at(plan); plans.erase(plan));
}
cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  OTHER_CALL(cufftResult, plan_at(plan).stream = stream);
}
cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  OTHER_CALL(cufftResult, enqueue_plan(plan_at(plan), in, out, direction));
}

curandStatus_t curandGetProperty(libraryPropertyType type, int* value) {
  OTHER_CALL(curandStatus_t, *value = property_of(library_named("curand"), type));
}
curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  if (type != CURAND_RNG_PSEUDO_PHILOX4_32_10) return CURAND_STATUS_TYPE_ERROR;
  OTHER_CALL(curandStatus_t, on_gpu(CURAND_STATUS_INITIALIZATION_FAILED,
                                    [&](CUctx_st&) { *generator = generators.add(); }));
}
curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  OTHER_CALL(curandStatus_t, generators.remove(generator));
}
curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  OTHER_CALL(curandStatus_t, generators.at(generator).stream = stream);
}
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                  unsigned long long seed) {
  OTHER_CALL(curandStatus_t, generators.at(generator).seed = seed);
}
curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* out, size_t count) {
  OTHER_CALL(curandStatus_t, enqueue_philox(generators.at(generator), out, count));
}
