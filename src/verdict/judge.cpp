#include "verdict/verdict.h"

#include <algorithm>

#include "doctor/rules/rules.h"
#include "record/queries.h"
#include "verdict/evidence.h"
#include "verdict/network/evidence.h"

namespace gpuproof::verdict {

void judge_record(Record& record) {
  rate_record(record);
  record.findings = doctor::diagnose(record);
  decide_verdicts(record);
  if (record.text) judge_evidence(record);
  if (record.network) add_network_findings(record);
}

void decide_verdicts(Record& record) {
  const bool strict = record.request.strict;
  Verdict verdict = record.devices.empty() ? Verdict::unproven : Verdict::pass;
  for (Device& device : record.devices) {
    device.verdict = verdict_of(device, strict);
    verdict = std::max(verdict, device.verdict);
  }
  for (const Finding& finding : record.findings) {
    verdict = std::max(verdict, finding.verdict.value_or(Verdict::pass));
    for (Device& device : record.devices) {
      if (finding.verdict && contains(finding.devices.value_or(Strings{}), device.uuid))
        device.verdict = std::max(device.verdict, *finding.verdict);
    }
    if (strict && finding.severity == Severity::warning) verdict = Verdict::fail;
  }
  record.verdict = verdict;
}

bool has_own_error(const Record& record) {
  return std::any_of(record.devices.begin(), record.devices.end(), [](const Device& device) {
    return std::any_of(device.checks.begin(), device.checks.end(), [](const Check& check) {
      return check.status == Status::error && !is_advisory(check);
    });
  });
}

void take_blame_for_own_assembly(Check& ours, const Check& reference) {
  if (ours.status == Status::fail && ours.sms && ours.sms->same_mismatch && ours.sms->reached > 1 &&
      (reference.status == Status::pass || reference.status == Status::warn)) {
    ours.status = Status::error;
    ours.detail += ". Every SM agrees and cuBLAS is right, so gpuproof's own kernel is at fault";
  }
}

}  // namespace gpuproof::verdict
