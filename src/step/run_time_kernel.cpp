#include "step/run_time_kernel.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "catalog/releases.h"
#include "step/image_use.h"
#include "step/library_use.h"
#include "step/output_hash.h"
#include "step/reals.h"
#include "step/words.h"

namespace gpuproof {
namespace {

constexpr u32 kRunTimeThreads = 256;
constexpr u32 kRunTimeCount = 1000;  // not a whole number of blocks

template <class Size, class Get>
std::string fetch_from_program(Nvrtc::Program program, const Size& size, const Get& get) {
  std::size_t bytes = 0;
  size(program, &bytes);
  std::string text(bytes, '\0');
  get(program, text.data());
  return text;
}

/// The first line that tells of an error; a wrong copy of the builtins gives pages of warnings.
std::string first_error_in(const std::string& log) {
  const Strings lines = split(log.substr(0, log.find('\0')), '\n');
  const auto found =
      std::ranges::find_if(lines, [](const std::string& line) { return contains(line, "error"); });
  return trim(found != lines.end() ? *found : lines.front());
}

CompileTarget target_for_gpu(const StepContext& context, const Nvrtc& api, Version version) {
  require_driver_for(context, "NVRTC " + version.text(), version);
  return choose_compile_target(version, api.architectures(), context.gpu.capability(),
                               context.gpu.driver.cuda_version());
}

void expect_run_time_reals(const std::vector<float>& input, const std::vector<float>& reals) {
  // expf is within 2 ulp, the rest is rounded correctly, and no value passes 4.2.
  constexpr double kAllowed = 0x1p-18;
  for (std::size_t i = 0; i < input.size(); ++i) {
    const double x = input[i];
    const double expected = std::exp(x) * x + std::sqrt(x * x + 1);
    if (within(reals[i], expected, kAllowed)) continue;
    throw Failure(fmt::format("the compiled kernel: number {} should be {:.7g} and is {:.7g}", i,
                              expected, reals[i]));
  }
}

}  // namespace

CompileTarget choose_compile_target(Version nvrtc, const std::vector<int>& architectures,
                                    Version gpu, Version driver) {
  int best = 0;
  for (const int architecture : architectures) {
    if (Version::from_sm(architecture) <= gpu) best = std::max(best, architecture);
  }
  if (best == 0) {
    throw Skip(SkipReason::library_unsupported,
               fmt::format("NVRTC {} no longer compiles for compute capability {}", nvrtc.text(),
                           gpu.text()));
  }
  if (nvrtc >= Version{11, 1} && Version::from_sm(best).major == gpu.major) return {best, false};
  if (driver_compiles_ptx_of(driver, nvrtc)) return {best, true};
  throw Skip(SkipReason::library_unsupported,
             fmt::format("NVRTC {0} writes only PTX for compute capability {1}, and a driver for "
                         "CUDA {2} does not compile the PTX of {0}",
                         nvrtc.text(), gpu.text(), driver.text()));
}

CompiledKernel compile_run_time_kernel(const Nvrtc& api, CompileTarget target, u32 salt) {
  CompiledKernel kernel = {fmt::format("salted_{:08x}", salt), salt, ""};
  Strings options = {"--gpu-architecture=" + target.name(), "-DKERNEL=" + kernel.name,
                     fmt::format("-DSALT={}U", salt)};
  // Or a repeated --seed would be answered from the driver's cache.
  if (api.version()[0] >= 13) options.emplace_back("--no-cache");
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());

  Nvrtc::Program made = nullptr;
  api.create(&made, kRunTimeSource, "gpuproof.cu", 0, nullptr, nullptr);
  const Owned<Nvrtc::Program> program(made, [&](Nvrtc::Program it) { api.destroy.succeeds(&it); });
  try {
    api.compile(made, static_cast<int>(pointers.size()), pointers.data());
  } catch (const CallError& error) {
    if (error.code == Nvrtc::kOutOfHostMemory) throw std::bad_alloc();
    const std::string reason = first_error_in(fetch_from_program(made, api.log_size, api.get_log));
    throw Failure(error.what() + (reason.empty() ? "" : ": " + reason),
                  error.code == Nvrtc::kBuiltinsFailed ? FailureCause::library_load
                                                       : FailureCause::call_failed);
  }
  kernel.image = target.is_ptx ? fetch_from_program(made, api.ptx_size, api.get_ptx)
                               : fetch_from_program(made, api.cubin_size, api.get_cubin);
  return kernel;
}

NvrtcSession::NvrtcSession(StepContext& context)
    : api(other_library_path(context, Nvrtc::kName)),
      version(note_other_library(context, Nvrtc::kName, api, api.version())),
      target(target_for_gpu(context, api, version)),
      context_(context) {}

CompiledKernel NvrtcSession::compile() const {
  return compile_run_time_kernel(api, target, context_.fresh_seed());
}

void NvrtcSession::prove(const CompiledKernel& kernel) const {
  const Gpu& gpu = context_.gpu;
  context_.doing("loading the kernel that NVRTC compiled");
  const Owned<CUmodule> module = unless_jit_is_off([&] {
    return make_owned<CUmodule>(gpu.driver.module_load, gpu.driver.module_unload,
                                static_cast<const void*>(kernel.image.data()));
  });
  Function<RunTimeArguments> function = {gpu.driver, nullptr, gpu.stream()};
  gpu.driver.module_function(&function.handle, module.get(), kernel.name.c_str());

  context_.doing("running the kernel that NVRTC compiled");
  const std::vector<float> values = random_reals(kRunTimeCount, context_.fresh_seed(), kFp32Bits);
  const DeviceBuffer<float> input(gpu, values);
  const DeviceBuffer<float> reals(gpu, kRunTimeCount);
  const DeviceBuffer<u32> words(gpu, kRunTimeCount);
  const auto launch = [&] {
    function.launch(Grid::covering(kRunTimeCount, kRunTimeThreads),
                    {input.data(), reals.data(), words.data(), kRunTimeCount});
  };
  launch();
  expect_words("the compiled kernel", words.download(), [&](std::size_t i) {
    return (std::bit_cast<u32>(values[i]) ^ kernel.salt) * 0x9e3779b9U + static_cast<u32>(i);
  });
  expect_run_time_reals(values, reals.download());

  keep_hash(context_, "nvrtc.fp32", "expf(x) x + sqrtf(x x + 1) of 1000 numbers, default options",
            [&](OutputHasher& hasher) {
              input.upload(hash_operands<float>(kRunTimeCount, 0));
              hasher.run(reals, launch);
            });
}

}  // namespace gpuproof
