#include "analysis/standing.h"

#include <algorithm>

#include "record/queries.h"

namespace gpuproof::analysis {
namespace {

bool is_subset(const Strings& part, const Strings& whole) {
  return std::ranges::all_of(part, [&](const std::string& it) { return contains(whole, it); });
}

/// Whether it did all that the old run did, for as long and as strictly.
bool repeats_run(const Digest& run, const Digest& old) {
  const Request& now = run.request;
  const Request& then = old.request;
  const auto is_run_again = [&](const UserCommand& it) { return has_command(now, it.id); };
  return run.command == old.command && !run.cut_short &&
         (!then.also || std::ranges::all_of(*then.also, is_run_again)) &&
         run.effort >= old.effort && (!now.replay || now.replay == then.replay) &&
         (now.only.empty() || (!then.only.empty() && is_subset(then.only, now.only))) &&
         is_subset(now.skip, then.skip) && is_subset(then.require, now.require) &&
         (run.ran_frameworks || !old.ran_frameworks) && (run.has_spec || !old.has_spec);
}

bool lasted_as_long(const Digest& run, const PassedCheck& pass, const Digest& old,
                    const Check& check) {
  // How long a check of `verify` takes says nothing of how hard it tried.
  if (old.effort == 0 || check.id == kContextCheck) return true;
  if (run.command != old.command) return false;
  if (check.seconds > 0 && pass.seconds >= static_cast<float>(check.seconds)) return true;
  // Loads share their time, so each gets less beside more others; benchmarks do not.
  const bool has_its_share =
      !old.request.duration_seconds ||
      (run.request.only == old.request.only && run.request.skip == old.request.skip) ||
      (check.seconds == 0 && repeats_run(run, old));
  return run.effort >= old.effort && has_its_share;
}

bool retests(const Digest& run, const GpuDigest& gpu, const Digest& old, const Check& check) {
  // Free memory is never quite the same twice.
  constexpr double kSameMemory = 0.9;
  const PassedCheck* pass = gpu.passed(check.id);
  // One input that is right says little of all the others.
  if (pass == nullptr || (run.request.replay && run.request.replay != old.request.replay))
    return false;
  const bool was_for_speed = !check.cause || check.cause == FailureCause::too_slow;
  if (pass->warned && (was_for_speed || check.status == Status::warn)) return false;
  if (check.memory && static_cast<double>(gpu.tested_bytes) <
                          kSameMemory * static_cast<double>(check.memory->tested_bytes)) {
    return false;
  }
  if (contains(old.link_checks, check.id) && run.gpus.size() < old.gpus.size()) return false;
  return lasted_as_long(run, *pass, old, check);
}

bool has_failed(const Check& check, const Digest& digest) {
  return verdict_of(check, digest.request.strict) == Verdict::fail;
}

bool has_failed_check(const GpuDigest& gpu, const Digest& digest) {
  return std::ranges::any_of(gpu.problems, [&](auto& it) { return has_failed(it, digest); });
}

bool was_turned_away(const Digest& digest) {
  return std::ranges::any_of(digest.gpus, [](const GpuDigest& gpu) {
    return std::ranges::count(gpu.problems, SkipReason::busy, &Check::skip_reason) > 0;
  });
}

bool is_about(const Finding& finding, const GpuDigest& gpu) {
  return finding.devices && contains(*finding.devices, gpu.name.uuid);
}

/// With no GPU, on the machine.
bool finds_again(const Digest& run, const GpuDigest* gpu, const Finding& finding) {
  const Finding* again = find_by_id(run.findings, finding.id);
  return again != nullptr && again->severity <= finding.severity &&
         (gpu == nullptr || !again->devices || is_about(*again, *gpu));
}

/// A GPU that was missing is not found by a run that no longer looks for it.
bool has_all_gpus(const Digest& run, const Digest& old) {
  const auto& expected = old.request.expect_gpus;
  if (expected && !run.request.expect_gpus && run.gpus_present != *expected) return false;
  return run.gpus_present >= old.gpus_present + old.gpus_unreachable;
}

bool clears_machine(const Digest& run, const Digest& old, const Finding* finding,
                    bool follows_checks) {
  if (run.is_network() != old.is_network()) return false;
  // A run in which CUDA did not start tested nothing but that.
  if (old.gpus.empty() && old.verdict != Verdict::fail) return run.command == old.command;
  if (finding != nullptr ? finds_again(run, nullptr, *finding) : run.verdict != Verdict::pass)
    return false;
  if (run.verdict == Verdict::unproven || !has_all_gpus(run, old)) return false;
  return follows_checks || (repeats_run(run, old) && run.gpus.size() >= old.gpus.size());
}

}  // namespace

bool is_failure(const Finding& finding, const Digest& digest) {
  return finding.verdict == Verdict::fail ||
         (finding.severity == Severity::error && !was_turned_away(digest)) ||
         (finding.severity == Severity::warning && digest.request.strict);
}

FailureLedger::FailureLedger(const std::vector<Digest>& digests) : digests_(digests) {
  std::vector<Identity> identities;
  for (std::size_t at = 0; at < digests.size(); ++at) {
    identities.push_back(digests[at].identity);
    for (const GpuDigest& gpu : digests[at].gpus) {
      by_uuid_.emplace(gpu.name.uuid, at);
      std::size_t& last = last_tested_.emplace(gpu.name.uuid, at).first->second;
      if (is_later(at, last)) last = at;
    }
  }
  by_uuid_.erase("");
  machines_ = group_by_machine(identities);
  machine_of_.resize(digests.size());
  for (std::size_t machine = 0; machine < machines_.size(); ++machine) {
    for (const std::size_t at : machines_[machine]) machine_of_[at] = machine;
  }
}

bool FailureLedger::is_later(std::size_t a, std::size_t b) const {
  return std::pair(digests_[a].identity.time, a) > std::pair(digests_[b].identity.time, b);
}

std::vector<FailureLedger::Rerun> FailureLedger::reruns_of(std::size_t record,
                                                           const GpuDigest& gpu) const {
  std::vector<Rerun> reruns;
  // The whole board answers for a MIG instance that it once had.
  for (const std::string* uuid : {&gpu.name.uuid, &gpu.parent_uuid}) {
    for (auto [at, end] = by_uuid_.equal_range(*uuid); at != end; ++at) {
      if (!is_later(at->second, record)) continue;
      const Digest& run = digests_[at->second];
      // `network` proves nothing of a GPU, and no other command uses a NIC.
      if (run.is_network() != digests_[record].is_network()) continue;
      for (const GpuDigest& again : run.gpus) {
        if (again.name.uuid == *uuid) reruns.push_back({&run, &again});
      }
    }
  }
  return reruns;
}

bool FailureLedger::is_replaced(const MachineRecords& machine, std::size_t record,
                                const GpuDigest& gpu) const {
  const Digest& old = digests_[record];
  const auto takes_its_place = [&](const GpuDigest& other) {
    return !gpu.pci_bus_id.empty() && other.pci_bus_id == gpu.pci_bus_id &&
           !contains(old.identity.uuids, other.name.uuid) &&
           !contains(old.identity.uuids, other.parent_uuid);
  };
  for (const std::size_t at : machine) {
    const Digest& run = digests_[at];
    if (at == record || contains(run.identity.uuids, gpu.board())) return false;
    if (!std::ranges::any_of(run.gpus, takes_its_place)) continue;
    // One that has moved to another machine stays failed until it passes there.
    return !has_moved(record, gpu);
  }
  return false;
}

bool FailureLedger::has_moved(std::size_t record, const GpuDigest& gpu) const {
  return !gpu.name.uuid.empty() &&
         machine_of_[last_tested_.at(gpu.name.uuid)] != machine_of_[record];
}

bool FailureLedger::add_failures_of_gpu(std::size_t record, const GpuDigest& gpu,
                                        std::vector<Failure>& failures) const {
  const Digest& old = digests_[record];
  const std::vector<Rerun> reruns = reruns_of(record, gpu);
  bool still_fails = false;
  for (const Check& check : gpu.problems) {
    const auto clears = [&](const Rerun& it) { return retests(*it.run, *it.gpu, old, check); };
    if (!has_failed(check, old) || std::ranges::any_of(reruns, clears)) continue;
    failures.push_back({record, &gpu, &check});
    still_fails = true;
  }
  // What was found beside failed checks goes when they pass. Anything else takes the whole run.
  const bool follows_checks = has_failed_check(gpu, old) && !still_fails;
  for (const Finding& finding : old.findings) {
    const auto clears = [&](const Rerun& it) {
      return !finds_again(*it.run, it.gpu, finding) && it.gpu->verdict != Verdict::unproven &&
             (it.gpu->has_health || !gpu.has_health) &&
             (follows_checks || repeats_run(*it.run, old));
    };
    if (is_about(finding, gpu) && is_failure(finding, old) && std::ranges::none_of(reruns, clears))
      failures.push_back({record, &gpu, nullptr, &finding});
  }
  return still_fails;
}

void FailureLedger::add_failures_of_record(const MachineRecords& machine, std::size_t record,
                                           std::vector<Failure>& failures) const {
  const Digest& old = digests_[record];
  bool checks_failed = false;
  bool still_fails = false;
  for (const GpuDigest& gpu : old.gpus) {
    const bool has_failed_here = has_failed_check(gpu, old);
    checks_failed |= has_failed_here;
    const auto is_its_failure = [&](auto& it) { return is_about(it, gpu) && is_failure(it, old); };
    if ((has_failed_here || std::ranges::any_of(old.findings, is_its_failure)) &&
        !is_replaced(machine, record, gpu)) {
      still_fails |= add_failures_of_gpu(record, gpu, failures);
    }
  }
  const auto add_unless_cleared = [&](const Finding* finding) {
    for (const std::size_t at : machine) {
      if (at == record) break;
      if (clears_machine(digests_[at], old, finding, checks_failed && !still_fails)) return;
    }
    failures.push_back({record, nullptr, nullptr, finding});
  };
  bool has_cause = checks_failed;
  for (const Finding& finding : old.findings) {
    if (!is_failure(finding, old)) continue;
    has_cause = true;
    if (std::ranges::none_of(old.gpus, [&](auto& gpu) { return is_about(finding, gpu); }))
      add_unless_cleared(&finding);
  }
  if (old.verdict == Verdict::fail && !has_cause) add_unless_cleared(nullptr);
}

std::vector<Failure> FailureLedger::standing(const MachineRecords& machine) const {
  std::vector<Failure> failures;
  for (const std::size_t record : machine) add_failures_of_record(machine, record, failures);
  return failures;
}

}  // namespace gpuproof::analysis
