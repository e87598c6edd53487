#include "doctor/rules/rules.h"

#include <algorithm>

#include "doctor/python/installer.h"
#include "doctor/rules/answer_rules.h"
#include "doctor/rules/other_library_rules.h"
#include "record/host_limits.h"
#include "record/queries.h"

namespace gpuproof::doctor {
namespace {

/// `verify` shows its checks in a table. `doctor` owes a finding for each failure.
void add_unexplained_checks(const Record& record, Findings& findings) {
  if (record.command != "doctor" || record.stack.cuda_failure) return;
  const bool is_explained =
      std::any_of(findings.begin(), findings.end(),
                  [](const Finding& finding) { return finding.severity == Severity::error; });
  Finding finding{
      .id = "check-failed",
      .severity = Severity::error,
      .summary = "CUDA starts, but work on the GPU fails",
      .fix = fmt::format("Run `gpuproof verify` to see how far the fault reaches, and look for {}.",
                         is_windows(record.host) ? "nvlddmkm in Event Viewer's System log"
                                                 : "Xid lines in the kernel log")};
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (check.status != Status::fail || check.also || is_wrong_answer(check)) continue;
      if (is_explained && contains(Strings{"runtime", "cublas", "cudnn"}, check_family(check.id)) &&
          (check.cause == FailureCause::library_load || check.phase == Phase::loading_library)) {
        continue;
      }
      finding.evidence.push_back(
          fmt::format("{}, {}: {}", device_label(device), check.id, check.detail));
    }
  }
  if (!finding.evidence.empty()) findings.push_back(finding);
}

/// When CUDA does not start for a known reason, these say only the same again.
void fold_symptoms(const Record& record, Findings& findings) {
  if (!record.stack.cuda_failure || findings.empty() || findings.front().id == "cuda-start-failed")
    return;
  for (auto finding = findings.begin() + 1; finding != findings.end();) {
    if (finding->id == "mask-names-absent-gpu" || finding->id == "gpu-missing-from-cuda") {
      fold_into(findings.front(), *finding);
      finding = findings.erase(finding);
    } else {
      ++finding;
    }
  }
}

/// A broken GPU explains the failures that have no known cause of their own.
void put_broken_gpus_first(const Record& record, Findings& findings) {
  Findings health;
  add_health_findings(record, health);
  const auto cause = std::ranges::find(health, Severity::error, &Finding::severity);
  std::erase_if(findings, [&](const Finding& finding) {
    const bool is_symptom =
        cause != health.end() &&
        contains(Strings{"cuda-start-failed", "nvml-failed", "check-failed"}, finding.id);
    if (is_symptom) fold_into(*cause, finding);
    return is_symptom;
  });
  add_wrong_answers(record, health);
  findings.insert(findings.begin(), health.begin(), health.end());
}

/// The evidence that may decide a verdict. A kernel that is ended while it hangs can leave an Xid.
Record without_advisory_checks(Record record) {
  constexpr int kContextSwitchTimeout = 109;
  for (Device& device : record.devices) {
    const bool hung = std::ranges::any_of(device.checks, [](const Check& check) {
      return is_advisory(check) && check.cause == FailureCause::timeout;
    });
    std::erase_if(device.checks, [](const Check& check) {
      return is_advisory(check) && check.status != Status::pass;
    });
    if (!hung || !record.xids) continue;
    std::erase_if(*record.xids, [&](const Xid& xid) {
      return xid.during_run && xid.code == kContextSwitchTimeout &&
             xid.pci_bus_id == device.pci_bus_id;
    });
  }
  return record;
}

}  // namespace

bool needs_diagnosis(const Record& record) {
  if (record.command == "doctor" || record.stack.cuda_failure) return true;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (is_advisory(check)) continue;
      if (check.status == Status::fail || check.skip_reason == SkipReason::busy ||
          check.skip_reason == SkipReason::not_started) {
        return true;
      }
    }
  }
  return false;
}

void fold_into(Finding& cause, const Finding& consequence) {
  add_once(cause.evidence,
           fmt::format("as a result, {} ({})", consequence.summary, consequence.id));
  cause.severity = std::min(cause.severity, consequence.severity);
  cause.verdict = std::max(cause.verdict, consequence.verdict);
}

Findings diagnose(const Record& whole_record) {
  const Record record = without_advisory_checks(whole_record);
  Findings findings;
  if (!comes_from_host(record.stack.cuda_failure)) add_startup_findings(record, findings);
  add_version_findings(record, findings);
  add_occupancy_findings(record, findings);
  add_device_findings(record, findings);
  add_stopped_adapters(record, findings);
  add_watchdog_findings(record, findings);
  fold_symptoms(record, findings);
  add_library_findings(record, findings);
  add_unexplained_checks(record, findings);
  add_other_library_findings(whole_record, findings);
  add_framework_findings(record, findings);
  add_requirement_findings(record, findings);
  add_setting_findings(record, findings);
  put_broken_gpus_first(record, findings);
  add_throttle_findings(record, findings);
  add_link_findings(record, findings);
  add_nic_findings(record, findings);
  add_host_findings(record, findings);
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity < b.severity; });
  return findings;
}

}  // namespace gpuproof::doctor
