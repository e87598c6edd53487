#include <algorithm>

#include "step/kernel_loop.h"
#include "step/metrics.h"
#include "step/tensor_launch.h"

namespace gpuproof::bench {
namespace {

std::string counting_of(const TensorElement& element) {
  return fmt::format("two operations for each multiply-add, {}, with {}-bit accumulators",
                     element.is_sparse ? "counting A's zeros" : "dense",
                     std::max(element.width(), 32U));
}

template <std::span<const TensorKind> (*kKinds)()>
std::string measure_tensor(StepContext& context) {
  const std::span kinds = kKinds();
  const TensorKind& kind = *find_by_id(kinds, context.outcome.check.id);
  const TensorLaunch multiply(context, kind);
  const auto [iterations, timing] = time_loop(
      context, {[&](u32 count) { multiply.launch(count); }, [&] { multiply.poison_answers(); }},
      Sampling::bursts);
  SmTally tally;
  multiply.add_answers(tally, iterations);
  if (tally.has_wrong_answers()) tally.conclude(context, "the tensor cores");

  return report_metrics(context, {rate_of(context, kind.element.operation,
                                          kind.operations(multiply.grid(), iterations), timing,
                                          counting_of(kind.element))});
}

Step tensor_benchmark(const TensorKind& kind, std::string (*run)(StepContext&)) {
  Step step = benchmark_step(
      kind.id, fmt::format("{} matrix multiplies by {}", kind.element.name, kind.shape.instruction),
      run);
  step.reference_check = "cublas.fp16";
  return step;
}

}  // namespace

std::vector<Step> tensor_benchmarks() {
  std::vector<Step> steps;
  for (const TensorKind& kind : tensor_kinds())
    steps.push_back(tensor_benchmark(kind, measure_tensor<tensor_kinds>));
  for (const TensorKind& kind : experimental_tensor_kinds()) {
    steps.push_back(tensor_benchmark(kind, measure_tensor<experimental_tensor_kinds>));
    steps.back().experimental = true;
  }
  return steps;
}

}  // namespace gpuproof::bench
