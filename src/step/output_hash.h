// The hash of a library's output, by which two runs or two GPUs are compared bit for bit.
#pragma once

#include <functional>
#include <span>

#include "kernels/numbers.h"
#include "step/context.h"

namespace gpuproof {

/// Not the run's seed: every run on every machine hashes the same problem.
constexpr u32 kHashSeed = 0x68617368;

/// Numbers that fill their format's fraction and differ in size, so that their sums round and the
/// order of summation shows. `operand` tells one call's operands apart. `count` fills whole words.
std::vector<u32> hash_operand_words(kernels::Format format, std::size_t count, u32 operand);
/// The same as float or as double.
template <class Real>
std::vector<Real> hash_operands(std::size_t count, u32 operand);

/// Makes a call twice, and hashes what it wrote.
class OutputHasher {
 public:
  using Call = std::function<void()>;

  OutputHasher(const Gpu& gpu, OutputHash& result) : gpu_(gpu), result_(result) {}

  /// `output` is poisoned before each call, which must write all of it.
  template <class T>
  void run(const DeviceBuffer<T>& output, const Call& call) {
    run_on({output.address(), output.bytes(), sizeof(T)}, call);
  }

  /// For a call that overwrites its input. `data` gets `input` before each call.
  template <class T>
  void run_in_place(const DeviceBuffer<T>& data, const std::vector<T>& input, const Call& call) {
    run_on({data.address(), data.bytes(), sizeof(T), input.data()}, call);
  }

 private:
  struct Output {
    CUdeviceptr address;
    std::size_t bytes;
    std::size_t element_bytes;
    const void* input = nullptr;
  };

  void run_on(const Output& output, const Call& call);

  const Gpu& gpu_;
  OutputHash& result_;
};

/// Adds a hash to the step's outcome; a step does so last. `call` says what is computed, and must
/// change whenever that does, since hashes are compared wherever `id` and `call` are equal.
///
/// If `work` is refused by the library, lacks memory or throws Skip, the record says so in place of
/// a hash. Only an error that has spoilt the context is thrown.
void keep_hash(StepContext& context, const std::string& id, const std::string& call,
               const std::function<void(OutputHasher&)>& work);

}  // namespace gpuproof
