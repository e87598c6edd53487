#include "step/output_hash.h"

#include <bit>
#include <cstring>

#include "step/number_buffer.h"

namespace gpuproof {
namespace {

/// The sizes start at 2^-6, FP8's least normal number. Its products are short, so it takes a wider
/// range for their sums to round in FP32.
u64 hash_operand_code(kernels::Format format, u32 seed, u64 index) {
  const u32 binades = format.bytes == 1 ? 12 : 8;
  const u32 random = pattern_word(seed, 3 * index);
  const u64 exponent = (1U << (format.exponent_bits - 1)) - 7 + (random >> 1) % binades;
  const u64 fraction =
      u64{pattern_word(seed, 3 * index + 1)} << 32 | pattern_word(seed, 3 * index + 2);
  return (u64{random & 1} << format.exponent_bits | exponent) << format.fraction_bits |
         fraction >> (64 - format.fraction_bits);
}

bool holds_poison(std::string_view bytes, std::size_t element_bytes) {
  const std::size_t step = element_bytes == sizeof(u16) ? sizeof(u16) : sizeof(u32);
  const auto* poison = reinterpret_cast<const char*>(&kPoison);
  for (std::size_t at = 0; at + step <= bytes.size(); at += step) {
    if (std::memcmp(bytes.data() + at, poison + at % sizeof kPoison, step) == 0) return true;
  }
  return false;
}

}  // namespace

std::vector<u32> hash_operand_words(kernels::Format format, std::size_t count, u32 operand) {
  static_assert(std::endian::native == std::endian::little);
  const u32 seed = scramble(kHashSeed + operand);
  std::vector<u32> words(count * format.bytes / sizeof(u32));
  for (std::size_t index = 0; index < count; ++index) {
    const u64 code = hash_operand_code(format, seed, index);
    std::memcpy(reinterpret_cast<char*>(words.data()) + index * format.bytes, &code, format.bytes);
  }
  return words;
}

template <class Real>
std::vector<Real> hash_operands(std::size_t count, u32 operand) {
  const kernels::Format format = sizeof(Real) == sizeof(float) ? kFp32Format : kFp64Format;
  std::vector<Real> values(count);
  std::memcpy(values.data(), hash_operand_words(format, count, operand).data(),
              count * sizeof(Real));
  return values;
}
template std::vector<float> hash_operands(std::size_t, u32);
template std::vector<double> hash_operands(std::size_t, u32);

void OutputHasher::run_on(const Output& output, const Call& call) {
  const Driver& driver = gpu_.driver;
  std::string results[2];
  for (std::string& bytes : results) {
    if (output.input != nullptr) {
      driver.copy_to_device(output.address, output.input, output.bytes, gpu_.stream());
    } else {
      driver.set_words(output.address, kPoison, output.bytes / sizeof kPoison, gpu_.stream());
    }
    call();
    bytes.resize(output.bytes);
    driver.copy_to_host(bytes.data(), output.address, output.bytes, gpu_.stream());
    gpu_.synchronize();
    if (output.input != nullptr ? std::memcmp(bytes.data(), output.input, output.bytes) == 0
                                : holds_poison(bytes, output.element_bytes)) {
      result_.problem = "the call left output unwritten";
      return;
    }
  }
  result_.hash = fmt::format("{:016x}", stable_hash(results[0]));
  result_.repeats = results[0] == results[1];
}

void keep_hash(StepContext& context, const std::string& id, const std::string& call,
               const std::function<void(OutputHasher&)>& work) {
  context.doing("in the call whose output is hashed as " + id);
  OutputHash result{.id = id, .call = call};
  OutputHasher hasher(context.gpu, result);
  try {
    work(hasher);
  } catch (const Skip& skip) {
    result = {.id = id, .call = call, .problem = skip.what()};
  } catch (const CallError& error) {
    if (error.component == Component::driver && error.code != CUDA_ERROR_OUT_OF_MEMORY) throw;
    // A library words an ECC error or a bad address as a failure of its own.
    context.gpu.synchronize();
    result = {.id = id, .call = call, .problem = error.what()};
  }
  context.outcome.hashes.push_back(result);
}

}  // namespace gpuproof
