#pragma once

#include "cli/command.h"
#include "record/record.h"

namespace gpuproof::cli {

Flag also_flag();

/// Adds the commands of --also to the request. Throws UsageError, as for one that is not there.
void read_user_commands(const Arguments& arguments, Request& request);

}  // namespace gpuproof::cli
