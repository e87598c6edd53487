// A load's Replay, in words and as a command.
#pragma once

#include "record/record.h"

namespace gpuproof {

/// These GPUs as `--devices` takes them.
std::string devices_argument(const std::vector<const Device*>& gpus);

/// "the same input was wrong again in 2 of 5 reruns".
std::string describe_reruns(const Replay& replay);

/// If the check has a replay: gives that its command for these GPUs, and says in the detail whether
/// the wrong answer came again.
void explain_replay(const Record& record, const std::vector<const Device*>& gpus, Check& check);

/// The same for each link's checks, and for the GPUs' checks that sum them up.
void explain_replays_of_links(Record& record);

}  // namespace gpuproof
