// Runs a known-answer kernel on every SM, and names those that get it wrong.
#pragma once

#include <functional>

#include "step/sm_tally.h"
#include "step/words.h"

namespace gpuproof::validate {

/// `unit` is for messages: "the FP32 unit". `make_problem` makes a question from a seed.
std::string check_every_sm(StepContext& context, const std::string& unit,
                           Kernel<kernels::UnitArguments> kernel,
                           const std::function<KnownAnswer(u32)>& make_problem);

/// For a kernel that needs more of its launch. The number of blocks is even.
using UnitLaunch = std::function<void(u32 blocks, const kernels::UnitArguments&)>;
std::string check_every_sm(StepContext& context, const std::string& unit, const UnitLaunch& launch,
                           const std::function<KnownAnswer(u32)>& make_problem);

/// For kernels in which each thread turns its own word of input into its own word of the answer.
KnownAnswer word_for_word(u32 seed, u32 (*reference)(u32));

}  // namespace gpuproof::validate
