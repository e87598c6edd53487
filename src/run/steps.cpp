#include "run/steps.h"

#include <algorithm>

#include "platform/system.h"
#include "record/queries.h"
#include "util/usage_error.h"
#include "verdict/verdict.h"

namespace gpuproof::run {
namespace {

Strings names_of_step(const Step& step) {
  Strings names = {step.id, check_family(step.id)};
  for (const std::string& metric : step.metrics) {
    names.push_back(metric);
    names.push_back(check_family(metric));
  }
  return names;
}

bool any_matches(const Strings& patterns, const Strings& names) {
  for (const std::string& pattern : patterns) {
    for (const std::string& name : names) {
      if (glob_matches(pattern, name)) return true;
    }
  }
  return false;
}

bool matches_patterns(const Step& step, const Request& request) {
  const Strings names = names_of_step(step);
  return (request.only.empty() || any_matches(request.only, names)) &&
         !any_matches(request.skip, names);
}

bool is_allowed(const Step& step, const Request& request) {
  return !step.experimental || request.experimental.value_or(false);
}

/// A pattern that could choose only experimental steps is a request for them.
void refuse_hidden_experiments(const std::vector<Step>& steps, const Request& request) {
  for (const std::string& pattern : request.only) {
    const bool chooses_any = std::ranges::any_of(steps, [&](const Step& step) {
      return is_allowed(step, request) && any_matches({pattern}, names_of_step(step));
    });
    if (chooses_any) continue;
    throw UsageError(fmt::format(
        "--only '{}' matches only kernels that have not yet run on hardware. Add --experimental.",
        pattern));
  }
}

/// Without the patterns of --only that name them. They always run, so to choose them is only to
/// leave out our steps.
Request without_user_commands(Request request) {
  if (!request.also && contains(request.only, kAlsoFamily))
    throw UsageError("--only also needs a command: --also 'COMMAND'.");
  if (!request.also) return request;
  Strings names = {kAlsoFamily};
  for (const UserCommand& command : *request.also) names.push_back(command.id);
  std::erase_if(request.only, [&](const std::string& it) { return any_matches({it}, names); });
  return request;
}

}  // namespace

Check skipped_check(const std::string& id, SkipReason reason, const std::string& detail) {
  return {.id = id, .status = Status::skip, .detail = detail, .skip_reason = reason};
}

Check excluded_check(const std::string& id) {
  return skipped_check(id, SkipReason::excluded, "left out by --only or --skip");
}

Check check_not_started(const std::string& id) {
  return skipped_check(id, SkipReason::not_started, "CUDA did not start");
}

Check stopped_check(const std::string& id) {
  return platform::stop_signal() != 0
             ? skipped_check(id, SkipReason::interrupted, "the run was interrupted")
             : skipped_check(id, SkipReason::out_of_time, "the run reached its deadline");
}

bool is_advisory(const Step& step, const Request& request) {
  return step.experimental ||
         (step.advisory_unless_required && !contains(request.require, step.library));
}

Check unselected_check(const Step& step, const Request& request) {
  Check check = excluded_check(step.id);
  if (matches_patterns(step, request)) check.detail = "runs only under --experimental";
  if (is_advisory(step, request)) check.advisory = true;
  return check;
}

bool is_selected(const Step& step, const Request& request) {
  return step.id == kContextCheck || (is_allowed(step, request) && matches_patterns(step, request));
}

void check_selection(const std::vector<Step>& steps, const Request& request) {
  const Request ours = without_user_commands(request);
  const bool chooses_commands = ours.only != request.only;
  Strings names;
  for (const Step& step : steps) {
    for (const std::string& name : names_of_step(step)) add_once(names, name);
  }
  for (const auto& [flag, patterns] : {std::pair("--only", ours.only), {"--skip", request.skip}}) {
    for (const std::string& pattern : patterns) {
      if (any_matches({pattern}, names)) continue;
      throw UsageError(fmt::format("{} '{}' matches no id.{} `gpuproof list` shows them all.", flag,
                                   pattern, suggestion(pattern, names)));
    }
  }
  refuse_hidden_experiments(steps, ours);
  const auto any_selected = [&](const auto& is_wanted) {
    return std::any_of(steps.begin(), steps.end(), [&](const Step& step) {
      return is_wanted(step) && is_selected(step, request);
    });
  };
  if (!chooses_commands && !any_selected([](const Step& step) {
        return step.id != kContextCheck && step.run != nullptr;
      })) {
    throw UsageError("--only and --skip leave nothing to run that could prove a GPU.");
  }
  for (const std::string& library : request.require) {
    if (any_selected([&](const Step& step) { return step.library == library; })) continue;
    throw UsageError(fmt::format("--require {} names a library that no chosen id uses.", library));
  }
}

void consult_reference_checks(const std::vector<Step>& steps, Device& device) {
  for (const Step& step : steps) {
    if (step.reference_check.empty()) continue;
    verdict::take_blame_for_own_assembly(*find_by_id(device.checks, step.id),
                                         *find_by_id(device.checks, step.reference_check));
  }
}

}  // namespace gpuproof::run
