// Which rank of how many this process is.
#pragma once

#include "cli/command.h"
#include "run/network/rendezvous.h"

namespace gpuproof::cli {

/// From --rank and --size, and what they leave open from the launcher's variables. With neither it
/// is the only rank. Throws UsageError.
run::Seat read_seat(const Arguments& arguments);

}  // namespace gpuproof::cli
