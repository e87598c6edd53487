#include "analysis/standing.h"

#include <algorithm>

#include "record/queries.h"
#include "verdict/verdict.h"

namespace gpuproof::analysis {
namespace {

std::string not_retested_since(const Record& old) {
  return fmt::format("in the run of {}, and no later run has cleared that", old.started_at);
}

/// The record's entry for a GPU of the old one, which is added whole if it lacks one.
Device& device_for(Record& record, const Record& old, const std::string& uuid) {
  const auto found = std::ranges::find(record.devices, uuid, &Device::uuid);
  if (found != record.devices.end()) return *found;
  std::erase_if(record.other_devices, [&](const OtherDevice& it) { return it.uuid == uuid; });
  Device device = *device_with_uuid(old, uuid);
  std::erase_if(device.checks, [&](const Check& check) {
    return verdict_of(check, old.request.strict) == Verdict::fail;
  });
  const auto place = std::ranges::find_if(
      record.devices, [&](const Device& other) { return other.index > device.index; });
  return *record.devices.insert(place, std::move(device));
}

void carry_check(Check check, const Record& old, Device& device) {
  check.status = Status::fail;
  check.detail += fmt::format(" ({})", not_retested_since(old));
  Check* own = find_by_id(device.checks, check.id);
  if (own == nullptr) device.checks.push_back(check);
  if (own != nullptr && !fails_gpu(*own)) *own = check;
}

void carry_finding(const Failure& failure, const Record& old, Record& record) {
  const Finding unexplained{.id = "failed-earlier",
                            .severity = Severity::error,
                            .summary = "an earlier run failed",
                            .fix = "Repeat that run, with the same flags."};
  Finding finding = failure.finding != nullptr ? *failure.finding : unexplained;
  auto known = std::ranges::find_if(record.findings, [&](const Finding& it) {
    return it.id == finding.id && it.summary == finding.summary && it.severity == finding.severity;
  });
  if (known == record.findings.end()) {
    finding.evidence.push_back(not_retested_since(old));
    finding.devices.reset();
    known = record.findings.insert(record.findings.begin(), finding);
  }
  known->verdict = Verdict::fail;
  if (failure.gpu != nullptr)
    add_once(known->devices ? *known->devices : known->devices.emplace(), failure.gpu->name.uuid);
}

void carry(const Failure& failure, const Record& old, Record& record) {
  Device* device =
      failure.gpu != nullptr ? &device_for(record, old, failure.gpu->name.uuid) : nullptr;
  if (device != nullptr) device->verdict = Verdict::fail;
  if (device != nullptr && failure.check != nullptr) {
    carry_check(*failure.check, old, *device);
  } else {
    carry_finding(failure, old, record);
  }
  record.verdict = Verdict::fail;
}

void drop_gpu(const std::string& uuid, Record& record) {
  std::erase_if(record.devices, [&](const Device& device) { return device.uuid == uuid; });
  std::erase_if(record.findings, [&](const Finding& it) { return it.devices == Strings{uuid}; });
  if (record.links)
    std::erase_if(*record.links, [&](auto& link) { return link.from == uuid || link.to == uuid; });
  verdict::decide_verdicts(record);
}

}  // namespace

std::vector<Record> current_records(const std::vector<Record>& records) {
  Digester digester;
  std::vector<Digest> digests;
  digests.reserve(records.size());
  for (const Record& record : records) digests.push_back(digester.digest(record, ""));
  const FailureLedger ledger(digests);
  std::vector<Record> current;
  for (const MachineRecords& machine : ledger.machines()) {
    const std::vector<Failure> failures = ledger.standing(machine);
    Strings commands;
    for (const std::size_t at : machine) {
      if (contains(commands, records[at].command)) continue;
      commands.push_back(records[at].command);
      Record& record = current.emplace_back(records[at]);
      for (const GpuDigest& gpu : digests[at].gpus) {
        if (gpu.verdict == Verdict::fail && ledger.is_replaced(machine, at, gpu))
          drop_gpu(gpu.name.uuid, record);
      }
      for (const Failure& failure : failures) {
        const Record& old = records[failure.record];
        if (failure.record != at && old.command == record.command) carry(failure, old, record);
      }
    }
  }
  return current;
}

}  // namespace gpuproof::analysis
