// An acceptance spec: the contract that each machine must meet. docs/spec.md describes the file.
#pragma once

#include <span>

#include "verdict/spec/evidence.h"

namespace gpuproof::verdict {

struct Spec;
struct SpecLine;

enum class ValueKind { count, least, globs, commands, duration, share };

/// A key that describes the machine. To add one, give it a row in judge.cpp.
struct SpecKey {
  const char* table;
  const char* name;
  ValueKind kind;
  /// The only live run that can judge it: "" for any, and null for none.
  const char* judged_by;
  std::vector<Observation> (*observe)(const Spec&, const SpecLine&, const NodeEvidence&);
};

std::span<const SpecKey> spec_keys();

struct SpecLine {
  std::string key{};               ///< with its table
  const SpecKey* about = nullptr;  ///< null for a limit on a metric
  double number = 0;               ///< a count, seconds, a value, or a share as a ratio
  Strings texts{};
  std::string metric{};
  bool is_minimum = true;
  bool is_share = false;
  std::vector<MetricSource> sources{};
};

struct Spec {
  std::string name{};
  std::vector<SpecLine> lines{};
  Strings may_skip{};  ///< the ids of checks that a run may leave out and still count

  const SpecLine* line(std::string_view key) const;
};

/// A check, a benchmark or a load, which a spec may name.
struct KnownStep {
  std::string command{};
  std::string id{};
  Strings metrics{};
};

constexpr std::size_t kLargestSpec = 64 << 10;

/// Throws UsageError with the path, the line and a suggestion.
Spec parse_spec(const std::string& text, const std::string& path,
                const std::vector<KnownStep>& steps);

/// Judges every line.
Acceptance judge_machine(const Spec& spec, const Runs& runs);
/// Judges the lines that the record's command can answer. Its verdicts must have been decided.
Acceptance judge_run(const Spec& spec, const Record& record);

/// Replaces what an earlier spec left in the record, and decides its verdict again.
void set_acceptance(Record& record, std::optional<Acceptance> acceptance);

/// The keys of those that were judged and not met.
Strings unmet_lines(const Acceptance& acceptance);

}  // namespace gpuproof::verdict
