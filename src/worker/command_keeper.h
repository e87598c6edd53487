// The process between the supervisor and a command of --also. It reads the command's output, and
// ends all that the command has started: when that ends, when the supervisor sends a line, and when
// the supervisor has gone.
#pragma once

#include "util/text.h"

namespace gpuproof::worker {

/// Followed by the id of the check and the command's words. It is no part of the user's interface.
constexpr const char* kKeeperArgument = "internal-keeper";

/// How long a command that was killed gets to release its context.
constexpr double kSecondsToRelease = 5;

/// Answers with one WorkerMessage: the outcome, and as its activity the command's last output.
void keep_command(const std::string& id, const Strings& words);

}  // namespace gpuproof::worker
