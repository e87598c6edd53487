// The hashes of the libraries' output, in a run, a comparison and a fleet.
#pragma once

#include <functional>

#include "analysis/fleet.h"
#include "report/document.h"

namespace gpuproof::report {

/// Each GPU's hashes.
Section hashes_section(const Record& record);
/// For each call that gave no hash, or did not repeat.
void add_hash_notices(const Record& record, std::vector<Notice>& notices);

using GpuNamer = std::function<std::string(const std::vector<analysis::GpuName>&)>;
Section hash_changes_section(const analysis::Comparison& comparison, const GpuNamer& name_gpus);
/// If any output changed.
void add_hash_sentence(const analysis::Comparison& comparison, Strings& sentences);

/// "its output of cublas.fp32 differs from that of 63 of 64 GPUs with its model and stack".
std::string describe_odd_outputs(const analysis::OddOutputs& odd);

}  // namespace gpuproof::report
