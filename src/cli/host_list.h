// The file of `fleet --expect-hosts`.
#pragma once

#include "util/text.h"

namespace gpuproof::cli {

/// Reads plain names, Slurm's ranges and NodeName lines, MPI host files, Ansible inventories and
/// `kubectl get nodes -o name`. Throws UsageError for a line that gives no name.
Strings read_host_list(const std::string& path);

/// The names in one such line, or none if it cannot be read.
Strings hosts_in_line(const std::string& line);

}  // namespace gpuproof::cli
