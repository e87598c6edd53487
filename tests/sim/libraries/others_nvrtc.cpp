// NVRTC. It "compiles" only the product's one source, whose tokens are built in here, and writes a
// fatbin whose one image the simulated driver judges as it does any other.
#include <nvrtc.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "libraries/others.h"
// Last, since its macros stand in for CUDA C++.
#include "device/prelude.h"

namespace {

unsigned running_salt = 0;
float running_error = 0;

unsigned bits_of_float(float value) {
  return std::bit_cast<unsigned>(value);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's and NVRTC's names
#define __float_as_uint bits_of_float
#define sqrtf(x) (std::sqrt(x) + running_error)
#define SALT running_salt
#define KERNEL gpuproof_run_time_kernel
#define GPUPROOF_RUN_TIME_SOURCE(...)                \
  constexpr const char* kKnownSource = #__VA_ARGS__; \
  struct Arguments;                                  \
  extern "C" void KERNEL(Arguments args);            \
  __VA_ARGS__
#include "kernels/run_time_source.h"

struct _nvrtcProgram {
  std::string source{};
  std::string log{};
  std::string image{};
  bool is_ptx = false;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace sim {
namespace {

Handles<_nvrtcProgram> programs;

/// 1300 for 13.0.
int release() {
  return 100 * library_named("nvrtc").major + library_named("nvrtc").minor;
}

void require_release(int first) {
  if (release() < first) throw Error{NVRTC_ERROR_INTERNAL_ERROR};  // the real one lacks the symbol
}

std::vector<int> architectures() {
  struct Life {
    int architecture, first, dropped;
  };
  constexpr int kNever = 9999;
  constexpr Life kLives[] = {{30, 0, 1100},      {35, 0, 1200},       {37, 0, 1200},
                             {50, 0, 1300},      {52, 0, 1300},       {60, 0, 1300},
                             {61, 0, 1300},      {70, 0, 1300},       {75, 1000, kNever},
                             {80, 1100, kNever}, {86, 1101, kNever},  {89, 1108, kNever},
                             {90, 1108, kNever}, {100, 1208, kNever}, {120, 1208, kNever}};
  std::vector<int> known;
  for (const Life& life : kLives) {
    if (release() >= life.first && release() < life.dropped) known.push_back(life.architecture);
  }
  return known;
}

std::string fatbin_of(bool is_ptx, int architecture, const std::string& code) {
  constexpr std::size_t kHeader = 16;
  constexpr std::uint32_t kEntry = 64;
  std::string bytes(kHeader + kEntry, '\0');
  const auto put = [&](std::size_t at, auto value) {
    std::memcpy(&bytes[at], &value, sizeof value);
  };
  put(0, std::uint32_t{0xBA55ED50});
  put(6, std::uint16_t{kHeader});
  put(8, std::uint64_t{kEntry + code.size()});
  put(kHeader, static_cast<std::uint16_t>(is_ptx ? 1 : 2));
  put(kHeader + 4, kEntry);
  put(kHeader + 8, std::uint64_t{code.size()});
  put(kHeader + 28, architecture);
  return bytes + code;
}

std::string code_for(bool is_ptx, const std::string& name) {
  const Library& own = library_named("nvrtc");
  if (!is_ptx) {
    const char abi = own.major >= 13 ? 8 : 7;
    return std::string("\177ELF....") + abi + ".text." + name + '\0';
  }
  // CUDA 10.0 has ISA 6.3, and 12.6 brought none of its own.
  const int minor = own.minor + (own.major == 10 ? 3 : own.major == 12 && own.minor >= 6 ? -1 : 0);
  return ".version " + std::to_string(own.major - 4) + "." + std::to_string(minor) + "\n.entry " +
         name + "(";
}

void register_variant(const std::string& name, unsigned salt) {
  const KernelCode code = code_of<gpuproof::Arguments, gpuproof::KERNEL>();
  const Fault* offset = fault_at("nvrtc", "offset", gpu_in_use());
  const float error = offset != nullptr ? static_cast<float>(offset->factor) : 0;
  register_kernel(name, {code.argument_bytes, [code, salt, error](const void* arguments) {
                           running_error = error;
                           running_salt = salt;
                           code.call(arguments);
                         }});
}

void compile(_nvrtcProgram& program, std::span<const char* const> options) {
  const auto refuse = [&](nvrtcResult status, const std::string& log) {
    program.log = log;
    throw Error{status};
  };
  std::map<std::string, std::string> given;
  for (const char* text : options) {
    const std::string option = text;
    const std::size_t equals = option.find('=');
    given[option.substr(0, equals)] = option.substr(equals + 1);
  }
  if (release() >= 1300) given.erase("--no-cache");
  const std::string target = given["--gpu-architecture"];
  program.is_ptx = target.starts_with("compute_");
  const int architecture = std::stoi(target.substr(target.find('_') + 1));
  if (given.size() != 3 || std::ranges::count(architectures(), architecture) == 0 ||
      (!program.is_ptx && release() < 1101))
    refuse(NVRTC_ERROR_INVALID_OPTION, "nvrtc: error: an option is not valid");
  const Gpu* gpu = gpu_in_use();
  if (fault_at("nvrtc", "lack-part", gpu) != nullptr) {
    refuse(
        NVRTC_ERROR_BUILTIN_OPERATION_FAILURE,
        "nvrtc: error: failed to open libnvrtc-builtins.so.13.0.\n  Make sure that it is there.");
  }
  if (program.source != gpuproof::kKnownSource)
    refuse(NVRTC_ERROR_COMPILATION, "gpuproof.cu(1): error: an unknown source");

  const bool miscompiles = fault_at("nvrtc", "flip-bit", gpu) != nullptr;
  register_variant(given["-DKERNEL"],
                   static_cast<unsigned>(std::stoul(given["-DSALT"])) ^ (miscompiles ? 4 : 0));
  program.image =
      fatbin_of(program.is_ptx, architecture, code_for(program.is_ptx, given["-DKERNEL"]));
}

/// Empty unless it is of that kind, as with the real one's cubin.
std::string image_of(nvrtcProgram program, bool as_ptx) {
  if (!as_ptx) require_release(1101);
  return programs.at(program).is_ptx == as_ptx ? program->image : "";
}

}  // namespace
}  // namespace sim

using namespace sim;

#define NVRTC_CALL(...) OTHER_CALL(nvrtcResult, __VA_ARGS__)

nvrtcResult nvrtcVersion(int* major, int* minor) {
  NVRTC_CALL(*major = release() / 100; *minor = release() % 100);
}
nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  NVRTC_CALL(require_release(1102); *count = static_cast<int>(architectures().size()));
}
nvrtcResult nvrtcGetSupportedArchs(int* list) {
  NVRTC_CALL(require_release(1102); std::ranges::copy(architectures(), list));
}
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*count*/, const char* const* /*headers*/,
                               const char* const* /*names*/) {
  NVRTC_CALL(*program = programs.add({.source = source}));
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  NVRTC_CALL(programs.remove(*program));
}
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  NVRTC_CALL(compile(programs.at(program), {options, options + count}));
}
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* bytes) {
  NVRTC_CALL(*bytes = programs.at(program).log.size() + 1);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  NVRTC_CALL(std::ranges::copy(programs.at(program).log + '\0', log));
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* bytes) {
  NVRTC_CALL(*bytes = image_of(program, true).size());
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  NVRTC_CALL(std::ranges::copy(image_of(program, true), ptx));
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* bytes) {
  NVRTC_CALL(*bytes = image_of(program, false).size());
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  NVRTC_CALL(std::ranges::copy(image_of(program, false), cubin));
}
