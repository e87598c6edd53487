// Prints what the product's wrappers see of the CUDA libraries under a prefix.
#include <cudnn.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>

#include "cuda/cublas.h"
#include "cuda/cudart.h"
#include "cuda/cudnn.h"
#include "cuda/library_search.h"
#include "cuda/owned.h"
#include "other_library_trials.h"

namespace gpuproof {
namespace {

// The build gives this file cuDNN 7's header; tests/cuda/abi_test.cpp has the newest.
constexpr Version kHeader = {CUDNN_MAJOR, CUDNN_MINOR};
using Performance = cudnnConvolutionFwdAlgoPerf_t;
static_assert(sizeof(Cudnn::Candidate) == sizeof(Performance));
static_assert(offsetof(Cudnn::Candidate, workspace_bytes) == offsetof(Performance, memory));
static_assert(offsetof(Cudnn::Candidate, math) == offsetof(Performance, mathType));
static_assert(Cudnn::kNchw == CUDNN_TENSOR_NCHW && Cudnn::kNhwc == CUDNN_TENSOR_NHWC);
static_assert(Cudnn::kFp32 == CUDNN_DATA_FLOAT && Cudnn::kFp16 == CUDNN_DATA_HALF);
static_assert(Cudnn::kTensorMath == CUDNN_TENSOR_OP_MATH);
static_assert(Cudnn::kTensorMathWithConversion == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION);
static_assert(Cudnn::kCrossCorrelation == CUDNN_CROSS_CORRELATION);
static_assert(Cudnn::is_unsuited(kHeader, CUDNN_STATUS_ARCH_MISMATCH));
static_assert(Cudnn::is_not_supported(kHeader, CUDNN_STATUS_NOT_SUPPORTED));
static_assert(Cudnn::may_mean_no_memory(CUDNN_STATUS_INTERNAL_ERROR));

void say(const std::string& key, const std::string& value) {
  std::puts(fmt::format("{}: {}", key, value).c_str());
}

template <class Work>
std::string outcome_of(Work work) {
  try {
    work();
    return "succeeded";
  } catch (const CallError& error) {
    return error.what();
  }
}

void probe_cudart(const std::string& path) {
  const Cudart api(path);
  const Version version = version_in_file_name(path, "cudart").value_or(Version{});
  int count = 0;
  say("cudart", version.text());
  say("cudart lacks", join(api.missing(), " "));
  say("not ready", api.get_error_name.unchecked(Cudart::not_ready(version)));
  say("no memory", api.get_error_name.unchecked(CUDA_ERROR_OUT_OF_MEMORY));
  say("cudart starts", outcome_of([&] { api.device_count(&count); }));
}

template <class Library>
void describe(const std::string& name, const Library& api) {
  typename Library::Handle handle = nullptr;
  say(name, fmt::format("{} for CUDA {}", api.version().text(), api.cuda_version().text()));
  say(name + " lacks", join(api.missing(), " "));
  say(name + " starts", outcome_of([&] { api.create(&handle); }));
}

void probe_cudnn(const std::string& path) {
  const Cudnn api(path);
  describe("cudnn", api);
  say("cudnn header", kHeader.text());
  const auto tensor = make_owned<Cudnn::Tensor>(api.tensor_create, api.tensor_destroy);
  const auto filter = make_owned<Cudnn::Filter>(api.filter_create, api.filter_destroy);
  const auto convolution =
      make_owned<Cudnn::Convolution>(api.convolution_create, api.convolution_destroy);
  say("descriptors", outcome_of([&] {
        api.tensor_set(tensor.get(), Cudnn::kNchw, Cudnn::kFp32, 2, 8, 10, 12);
        api.filter_set(filter.get(), Cudnn::kFp32, Cudnn::kNchw, 16, 8, 3, 3);
        api.convolution_set(convolution.get(), 1, 1, 1, 1, 1, 1, Cudnn::kCrossCorrelation,
                            Cudnn::kFp32);
        api.convolution_set_math(convolution.get(), Cudnn::kTensorMathWithConversion);
      }));
  say("bad descriptor",
      outcome_of([&] { api.tensor_set(tensor.get(), Cudnn::kNchw, Cudnn::kFp32, -2, 8, 10, 12); }));
}

template <class Library>
void describe_other(const Library& api) {
  const LibraryVersion version = api.version();
  say(Library::kName, fmt::format("{}.{}.{} for CUDA {}", version[0], version[1], version[2],
                                  cuda_of_other_library(Library::kName, version).text()));
  say(std::string(Library::kName) + " lacks", join(api.missing(), " "));
}

void probe_others(const std::map<std::string, std::string>& paths) {
  const Cufft cufft(paths.at("cufft"));
  const Curand curand(paths.at("curand"));
  const Cusparse cusparse(paths.at("cusparse"));
  const Cusolver cusolver(paths.at("cusolver"));
  const Nvrtc nvrtc(paths.at("nvrtc"));
  describe_other(cufft);
  describe_other(curand);
  describe_other(cusparse);
  describe_other(cusolver);
  describe_other(nvrtc);
  say("philox", host_generator_agrees(curand) ? "agrees" : "differs");

  // For its oldest and newest GPUs and one beyond, on a driver as new as itself.
  const Version release = cuda_of_other_library(Nvrtc::kName, nvrtc.version());
  const std::vector<int> known = nvrtc.architectures();
  Strings compiled;
  for (const int gpu : {std::ranges::min(known), std::ranges::max(known), 190}) {
    const CompileTarget target =
        choose_compile_target(release, known, Version::from_sm(gpu), release);
    if (compiles_our_kernel(nvrtc, target)) compiled.push_back(target.name());
  }
  say("nvrtc compiles", join(compiled, " "));
}

}  // namespace
}  // namespace gpuproof

// NOLINTNEXTLINE(bugprone-exception-escape): an abort fails the test, as it should
int main(int count, char** words) {
  using namespace gpuproof;
  if (count != 2) return 2;
  const auto paths = find_libraries(words[1], std::nullopt).paths;
  probe_cudart(paths.at("cudart"));
  describe("cublas", Cublas(paths.at("cublas")));
  if (paths.contains("cudnn")) probe_cudnn(paths.at("cudnn"));
  probe_others(paths);
}
