#include "validate/every_sm.h"

namespace gpuproof::validate {
namespace {

using kernels::BlockPlace;

// CUDA does not promise where blocks run, so the grid is doubled until all SMs have had one.
constexpr u32 kFirstBlocksPerSm = 2;
constexpr int kMostLaunches = 4;

void launch_once(const Gpu& gpu, const UnitLaunch& launch, const KnownAnswer& known, u32 blocks,
                 SmTally& tally) {
  const std::size_t words = known.answer.size();
  const DeviceBuffer<u32> input(gpu, known.input);
  const DeviceBuffer<u32> output(gpu, blocks * words);
  const DeviceBuffer<BlockPlace> places(gpu, blocks);
  launch(blocks, {input.data(), output.data(), places.data(), static_cast<u32>(words)});
  tally.add(known, places.download(), output.download());
}

}  // namespace

std::string check_every_sm(StepContext& context, const std::string& unit,
                           Kernel<kernels::UnitArguments> kernel,
                           const std::function<KnownAnswer(u32)>& make_problem) {
  const auto function = context.gpu.load(kernel);
  const auto launch = [&](u32 blocks, const kernels::UnitArguments& arguments) {
    function.launch({blocks, kernels::kUnitThreads}, arguments);
  };
  return check_every_sm(context, unit, launch, make_problem);
}

std::string check_every_sm(StepContext& context, const std::string& unit, const UnitLaunch& launch,
                           const std::function<KnownAnswer(u32)>& make_problem) {
  const int total = context.gpu.attributes().sm_count;
  SmTally tally;
  for (int doublings = 0; doublings < kMostLaunches; ++doublings) {
    launch_once(context.gpu, launch, make_problem(context.fresh_seed()),
                (kFirstBlocksPerSm * total) << doublings, tally);
    if (tally.has_wrong_answers() || tally.sms_reached() >= total) break;
  }
  return tally.conclude(context, unit);
}

KnownAnswer word_for_word(u32 seed, u32 (*reference)(u32)) {
  KnownAnswer known{.input = pattern_words(kernels::kUnitThreads, seed)};
  for (const u32 word : known.input) known.answer.push_back(reference(word));
  return known;
}

}  // namespace gpuproof::validate
