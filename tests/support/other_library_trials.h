// What the real cuRAND and NVRTC can show with no GPU.
#pragma once

#include "platform/shared_library.h"
#include "step/other_references.h"
#include "step/run_time_kernel.h"

namespace gpuproof {

/// Over two calls, of which the second goes on from the first, as the benchmark's do.
inline bool host_generator_agrees(const Curand& api) {
  constexpr u64 kSeed = 0x0123456789abcdef;
  const platform::SharedLibrary library(api.path());
  const auto create =
      reinterpret_cast<int (*)(Curand::Handle*, int)>(library.symbol("curandCreateGeneratorHost"));
  const auto generator = make_owned<Curand::Handle>(create, api.destroy, Curand::kPhilox);
  api.set_seed(generator.get(), kSeed);
  u64 first = 0;
  for (const std::size_t count : {4 * kPhiloxSequences, 4 * (kPhiloxSequences + 1000)}) {
    std::vector<u32> words(count);
    api.generate(generator.get(), words.data(), count);
    if (words != philox_words(kSeed, first, count)) return false;
    first += count;
  }
  return true;
}

inline bool compiles_our_kernel(const Nvrtc& api, CompileTarget target) {
  const CompiledKernel kernel = compile_run_time_kernel(api, target, 123456789);
  if (!target.is_ptx)
    return kernel.image.starts_with("\177ELF") && contains(kernel.image, ".text." + kernel.name);
  return contains(kernel.image, ".entry " + kernel.name + "(") &&
         contains(kernel.image, fmt::format(".target sm_{}", target.architecture)) &&
         contains(kernel.image, "123456789") && kernel.image.back() == '\0' &&
         contains(kernel.image, fmt::format("_param_0[{}]", sizeof(RunTimeArguments)));
}

}  // namespace gpuproof
