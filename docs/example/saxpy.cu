// A kernel of your own for `gpuproof bench --also`. docs/own-kernels.md says how to build and run
// it.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <vector>

__global__ void saxpy(int count, float a, const float* x, const float* y, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = a * x[i] + y[i];
}

// An error in a benchmark fails gpuproof's check, although the program exits with 0.
static bool failed(benchmark::State& state, cudaError_t status) {
  if (status != cudaSuccess) state.SkipWithError(cudaGetErrorName(status));
  return status != cudaSuccess;
}

static void BM_saxpy(benchmark::State& state) {
  const int count = static_cast<int>(state.range(0));
  const size_t bytes = count * sizeof(float);
  float* x = nullptr;  // on device 0, the only one that gpuproof lets this process see
  if (failed(state, cudaMalloc(&x, 3 * bytes))) return;
  float* y = x + count;
  float* out = y + count;
  std::vector<float> host(count, 1);
  cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(y, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemset(out, 0, bytes);
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  const auto launch = [&] { saxpy<<<(count + 255) / 256, 256>>>(count, 2, x, y, out); };
  launch();  // the first launch loads the kernel

  for (auto _ : state) {
    cudaEventRecord(start);
    launch();
    cudaEventRecord(stop);
    if (failed(state, cudaEventSynchronize(stop)) || failed(state, cudaGetLastError())) break;
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, stop);
    state.SetIterationTime(milliseconds / 1000);
  }
  state.SetBytesProcessed(state.iterations() * 3 * bytes);

  if (!failed(state, cudaMemcpy(host.data(), out, bytes, cudaMemcpyDeviceToHost)) &&
      std::count(host.begin(), host.end(), 3.0F) != count) {
    state.SkipWithError("wrong result");
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  cudaFree(x);
}
BENCHMARK(BM_saxpy)->Arg(1 << 26)->UseManualTime();

BENCHMARK_MAIN();
