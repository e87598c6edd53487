// cuBLAS's GEMM in each format, on operands that sweep it. cuBLAS gives the same bits each time on
// one GPU, so every element must agree with its own repeat, and the host holds a sample to a bound.
#pragma once

#include <vector>

#include "step/library_use.h"
#include "validate/stress/pacer.h"

namespace gpuproof::validate {

struct GemmFormat;

class SweptGemms {
 public:
  SweptGemms(StepContext& context, const CublasSession& cublas);

  /// One for each format that the GPU and this cuBLAS have.
  Strings phases() const;
  /// Runs that one until that share of the time slice has passed.
  void run(std::size_t phase, Pacer& pacer, double until);
  /// The formats have equal parts of what is left of the time slice, which begins at that share.
  void take_turns(Pacer& pacer, double from);
  /// For the check's detail.
  std::string describe() const;

 private:
  struct Phase {
    const GemmFormat* format;
    u32 side;

    std::string name() const;
  };

  StepContext& context_;
  const CublasSession& cublas_;
  std::vector<Phase> phases_;
  Strings agreed_;
  Strings refused_;
};

}  // namespace gpuproof::validate
