#include <algorithm>
#include <functional>
#include <span>

#include "step/kernel_loop.h"
#include "step/metrics.h"
#include "step/tensor_problem.h"
#include "validate/stress/loads.h"

namespace gpuproof::validate {
namespace {

struct TensorOperands {
  const char* phase;
  const char* words;
  KnownAnswer (TensorKind::*make_problem)(u32 seed, u32 iterations) const;
};
constexpr TensorOperands kExactOperands = {"exact", "", &TensorKind::make_problem};
/// Near one, and known to draw the most power.
constexpr TensorOperands kFullWidthOperands = {"full-width", " on full-width operands",
                                               &TensorKind::make_full_width_problem};
constexpr TensorOperands kSweptOperands = {"swept", " on swept operands",
                                           &TensorKind::make_swept_problem};

BlockLoad load_of(Gpu& gpu, const TensorKind& kind, const TensorOperands& operands) {
  constexpr u32 kEvidenceWords = sizeof(kernels::TensorEvidence) / sizeof(u32);
  const bool is_exact = &operands == &kExactOperands;
  const auto function = gpu.load(kind.kernel);
  return {.phase = fmt::format("{}.{}", kind.id, operands.phase),
          .unit = fmt::format("the tensor cores ({}{})", kind.instruction(), operands.words),
          .grid = full_wave(gpu, function, kind.shape.block_threads),
          .words_per_thread = is_exact ? 1 : kEvidenceWords,
          .most_iterations = 1 << 20,
          .make_problem = std::bind_front(operands.make_problem, &kind),
          .launch = [=, &kind](const BlockLaunch& launch) {
            kernels::TensorArguments arguments =
                kind.arguments(launch.input, launch.answers, launch.places, launch.iterations);
            if (!is_exact)
              arguments.evidence = reinterpret_cast<kernels::TensorEvidence*>(launch.answers);
            function.launch_on(launch.stream, launch.grid, arguments);
            return kind.operations(launch.grid, launch.iterations);
          }};
}

/// The first is the fastest FP16 instruction, which draws the most power.
std::vector<const TensorKind*> kinds_on(const Gpu& gpu) {
  std::vector<const TensorKind*> kinds;
  for (const TensorKind& kind : tensor_kinds()) {
    if (!kind.exists_on(gpu.capability()) || !gpu.has_image(kind.kernel.family)) continue;
    const bool is_fp16 = kind.element.operation == Operation::tensor_fp16;
    kinds.insert(is_fp16 ? kinds.begin() : kinds.end(), &kind);
  }
  return kinds;
}

/// INT8 is exact at its full width, and so needs no sweep.
std::vector<BlockLoad> loads_of(Gpu& gpu, std::span<const TensorKind* const> kinds,
                                const TensorOperands& operands) {
  std::vector<BlockLoad> loads;
  for (const TensorKind* kind : kinds) {
    if (&operands == &kExactOperands || kind->element.is_floating_point())
      loads.push_back(load_of(gpu, *kind, operands));
  }
  return loads;
}

/// The loads have equal parts of that share of the time slice, which begins at `from`.
void take_turns(StepContext& context, Pacer& pacer, std::span<const BlockLoad> loads, double from,
                double share) {
  for (const BlockLoad& load : loads) {
    from += share / static_cast<double>(loads.size());
    sustain(context, pacer, load, from);
  }
}

std::string load_tensor(StepContext& context) {
  constexpr double kShareOfOtherKinds = 0.04;
  constexpr double kShareSwept = 0.06;
  const std::vector<const TensorKind*> kinds = kinds_on(context.gpu);
  if (kinds.empty()) {
    throw context.gpu.capability() < Version{7, 0}
        ? Skip(SkipReason::not_applicable, "this GPU has no tensor cores")
        : Skip(SkipReason::build_limit, "this build has no kernel for this GPU's tensor cores");
  }
  const std::vector<BlockLoad> exact = loads_of(context.gpu, kinds, kExactOperands);
  const std::vector<BlockLoad> swept = loads_of(context.gpu, kinds, kSweptOperands);
  const BlockLoad hottest = heaviest_load(context.gpu);
  if (const auto input = replayed_input(context)) {
    std::vector<BlockLoad> all = exact;
    all.insert(all.end(), swept.begin(), swept.end());
    all.push_back(hottest);
    return replay_one_of(context, *input, all);
  }
  // A short time slice measures for longer than its tenth, to average the power controller's
  // swings.
  const double measured_share =
      std::clamp(kSecondsToAverageSwings / context.settings.time_slice.seconds, 0.1, 0.4);
  Pacer pacer(context, "TFLOP/s", true);
  sustain(context, pacer, exact.front(), measured_share);
  pacer.stop_measuring();
  const SmCoverage coverage = *context.outcome.check.sms;

  // The exact phases go first: only they can fail a GPU whose SMs are all wrong alike.
  take_turns(context, pacer, std::span(exact).subspan(1), measured_share, kShareOfOtherKinds);
  take_turns(context, pacer, swept, measured_share + kShareOfOtherKinds, kShareSwept);
  sustain(context, pacer, hottest);

  context.outcome.check.sms = coverage;
  report_metrics(context, {pacer.finish("tensor", Operation::tensor_fp16)});
  Strings instructions;
  for (const TensorKind* kind : kinds) instructions.push_back(kind->instruction());
  return fmt::format(
      "right answers on {} of {} SMs from {}; the SMs agreed on full-width and swept operands",
      coverage.reached, coverage.total, join_as_prose(instructions));
}

}  // namespace

BlockLoad heaviest_load(Gpu& gpu) {
  const std::vector<const TensorKind*> kinds = kinds_on(gpu);
  return kinds.empty() ? fp32_load(gpu) : load_of(gpu, *kinds.front(), kFullWidthOperands);
}

Step tensor_stress() {
  return {.id = kTensorLoad,
          .summary = "Steady matrix multiplies on every SM's tensor cores, in each number format",
          .run = load_tensor,
          .metrics = {"sustained.tensor"},
          .reference_check = "compute.gemm",
          .weight = 37};
}

}  // namespace gpuproof::validate
