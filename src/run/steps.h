// Choosing among steps with --only and --skip, and the checks of those that do not run.
#pragma once

#include "worker/registry.h"

namespace gpuproof::run {

Check skipped_check(const std::string& id, SkipReason reason, const std::string& detail);
Check excluded_check(const std::string& id);
Check check_not_started(const std::string& id);
/// For a step that a signal or the deadline has ended.
Check stopped_check(const std::string& id);

/// Whether the step's check is left out of the verdicts of this run.
bool is_advisory(const Step& step, const Request& request);
/// The check of a step that `is_selected` leaves out.
Check unselected_check(const Step& step, const Request& request);

/// A pattern selects a step by its id or a metric's, whole or by the first part.
bool is_selected(const Step& step, const Request& request);

/// Throws UsageError for a pattern that matches none of the steps, or if none is left to run.
void check_selection(const std::vector<Step>& steps, const Request& request);

/// Holds the check of each step that has a reference check against that.
void consult_reference_checks(const std::vector<Step>& steps, Device& device);

}  // namespace gpuproof::run
