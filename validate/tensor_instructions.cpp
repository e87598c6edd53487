// The tensor instructions that no GPU has run, on every SM and in each of their formats.
#include <algorithm>

#include "step/tensor_launch.h"
#include "util/text.h"

namespace gpuproof::validate {
namespace {

struct InstructionCheck {
  const char* id;
  const char* summary;
  const char* kinds;  ///< separated by spaces; the first is on every GPU that has any
};

constexpr InstructionCheck kInstructionChecks[] = {
    {"sm.mma_m8n8k4", "Volta's FP16 mma.sync on every SM", "mma.fp16_m8n8k4"},
    {"sm.mma_fp64", "FP64 mma.sync on every SM", "mma.fp64"},
    {"sm.mma_sparse", "2:4 sparse FP16 mma.sync on every SM", "mma.sparse_fp16"},
    {"sm.mma_scaled", "Block-scaled FP8 and FP4 mma.sync on every SM",
     "mma.mxfp8 mma.mxfp4 mma.nvfp4"},
    {"sm.wgmma", "BF16, TF32 and INT8 wgmma on every SM", "wgmma.bf16 wgmma.tf32 wgmma.int8"},
    {"sm.tcgen05", "tcgen05.mma and tensor memory on every SM, in each number format",
     "tcgen05.fp16 tcgen05.bf16 tcgen05.tf32 tcgen05.int8 tcgen05.fp8 tcgen05.nvfp4"}};

/// CUDA does not promise where blocks run, so the grid is doubled until all SMs have had one.
SmCoverage prove_tensor_kind(StepContext& context, const TensorKind& kind) {
  constexpr u32 kMostWaves = 8;
  constexpr u32 kIterations = 2;
  context.doing("in " + kind.instruction());
  SmTally tally;
  for (u32 waves = 1; waves <= kMostWaves; waves *= 2) {
    const TensorLaunch multiply(context, kind, waves);
    multiply.launch(kIterations);
    multiply.add_answers(tally, kIterations);
    if (tally.has_wrong_answers() || tally.sms_reached() >= context.gpu.attributes().sm_count)
      break;
  }
  tally.conclude(context, fmt::format("the tensor cores ({})", kind.instruction()));
  return *context.outcome.check.sms;
}

std::string check_tensor_instruction(StepContext& context) {
  const std::span checks(kInstructionChecks);
  const std::span kinds = experimental_tensor_kinds();
  Strings proved;
  std::vector<SmCoverage> coverages;
  for (const std::string& id : split(find_by_id(checks, context.outcome.check.id)->kinds, ' ')) {
    const TensorKind& kind = *find_by_id(kinds, id);
    if (!proved.empty() && !kind.exists_on(context.gpu.capability())) continue;
    context.outcome.check.sms.reset();
    coverages.push_back(prove_tensor_kind(context, kind));
    proved.push_back(kind.instruction());
  }
  const SmCoverage least = std::ranges::min(coverages, {}, &SmCoverage::reached);
  context.outcome.check.sms = least;
  return fmt::format("right answers on {} of {} SMs from {}", least.reached, least.total,
                     join_as_prose(proved));
}

}  // namespace

std::vector<Step> tensor_instruction_checks() {
  std::vector<Step> steps;
  for (const InstructionCheck& check : kInstructionChecks) {
    steps.push_back({.id = check.id,
                     .summary = check.summary,
                     .run = check_tensor_instruction,
                     .reference_check = "cublas.tensor",
                     .experimental = true});
  }
  return steps;
}

}  // namespace gpuproof::validate
