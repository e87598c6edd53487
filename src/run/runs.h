// What each command runs on the GPUs.
#pragma once

#include "record/record.h"
#include "step/step.h"
#include "util/progress.h"
#include "worker/worker.h"

namespace gpuproof::run {

/// Runs the checks that the record's request selects on every accessible GPU. Throws UsageError.
void run_verify(Record& record, const worker::Limits& limits, const ProgressListener& listener);

/// Runs the rounds that the record's request asks for on every accessible GPU. Throws UsageError.
void run_bench(Record& record, const worker::Limits& limits, const ProgressListener& listener);

/// The loads, and the judgement of their speed. The first is the context's.
std::vector<Step> stress_checks();

/// Loads all accessible GPUs for the duration in the record's request. `save` gets the record as it
/// stands before the load starts, and every few seconds from then on. Throws UsageError.
void run_stress(Record& record, const worker::Limits& limits, const ProgressListener& listener,
                const std::function<void(Record)>& save);

/// What `network` measures, for `list` and for specs.
std::vector<Step> network_measurements();

/// Tries each framework of the record's Python environment on each GPU, in a process of its own.
void run_frameworks(Record& record, const worker::Limits& limits);

}  // namespace gpuproof::run
