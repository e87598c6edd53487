// Findings about cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC. Unless the library is required they
// are information, which no exit code follows.
#pragma once

#include "doctor/rules/rules.h"

namespace gpuproof::doctor {

bool is_need_of_other_library(const Dependency& dependency);

/// Takes the record with its advisory checks.
void add_other_library_findings(const Record& whole_record, Findings& findings);

}  // namespace gpuproof::doctor
