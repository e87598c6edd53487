// Steps between no load and full load, which is what a weak power supply fails on.
#include <cmath>
#include <thread>

#include "validate/stress/loads.h"

namespace gpuproof::validate {
namespace {

using Seconds = std::chrono::duration<double>;

/// The steady clock is the same in every process, so all GPUs step at the same moment.
double wait_for_rising_edge() {
  constexpr double kPeriods[] = {0.01, 0.04, 0.16};
  constexpr double kSecondsAtEachPeriod = 0.64;  // a whole number of each
  const double now = Seconds(Clock::now().time_since_epoch()).count();
  const double period =
      kPeriods[static_cast<std::size_t>(now / kSecondsAtEachPeriod) % std::size(kPeriods)];
  std::this_thread::sleep_for(Seconds(period - std::fmod(now, period)));
  return period;
}

std::string load_pulsed(StepContext& context) {
  BlockBatches batches(context, heaviest_load(context.gpu));
  Pipeline pipeline(context, batches);
  Pacer pacer(context, "TFLOP/s", false);
  std::size_t pulses = 0;
  do {
    pipeline.run_once(pacer, wait_for_rising_edge() / 2);
  } while (++pulses < 2 || !pacer.is_past(1));
  pacer.finish();
  return fmt::format("{}, in {} pulses", batches.conclude(), pulses);
}

}  // namespace

Step pulsed_stress() {
  return {.id = "compute.pulsed",
          .summary = "The heaviest of those in pulses, on all GPUs in step",
          .run = load_pulsed,
          .reference_check = "compute.gemm",
          .weight = 3};
}

}  // namespace gpuproof::validate
