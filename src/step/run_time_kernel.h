// Compiling a kernel with NVRTC, and running it.
#pragma once

#include "kernels/run_time_source.h"
#include "step/other_sessions.h"

namespace gpuproof {

struct CompileTarget {
  int architecture = 0;  ///< 90 for sm_90
  bool is_ptx = false;

  std::string name() const { return fmt::format("{}_{}", is_ptx ? "compute" : "sm", architecture); }
};

/// A cubin where NVRTC can write one for the GPU, and else PTX for the driver to compile, as
/// frameworks choose. Throws Skip if neither could run.
CompileTarget choose_compile_target(Version nvrtc, const std::vector<int>& architectures,
                                    Version gpu, Version driver);

struct CompiledKernel {
  std::string name;
  u32 salt = 0;
  std::string image;
};

/// Needs no GPU. Throws Failure with the compiler's log.
CompiledKernel compile_run_time_kernel(const Nvrtc& api, CompileTarget target, u32 salt);

/// NVRTC, and what it is to compile for. Throws Skip if it is absent or unsuited.
class NvrtcSession {
 public:
  explicit NvrtcSession(StepContext& context);

  const Nvrtc api;
  const Version version;
  const CompileTarget target;

  /// A different kernel each time.
  CompiledKernel compile() const;
  /// Loads and runs it, checks its output, and keeps the hash of another run's.
  void prove(const CompiledKernel& kernel) const;

 private:
  StepContext& context_;
};

}  // namespace gpuproof
