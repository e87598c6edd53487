// A run from start to end: the host's facts, the work on the GPUs, the findings, and saving.
#pragma once

#include "record/record.h"
#include "run/program_run.h"
#include "util/progress.h"
#include "verdict/spec/spec.h"
#include "worker/worker.h"

namespace gpuproof::run {

/// What the rules find in a record as it stands.
using Assess = std::function<std::vector<Finding>(Record)>;

struct RunOptions {
  worker::Limits limits{};
  std::string host_root{};
  std::optional<std::string> destination{};  ///< as `save_record` takes it
  bool saves = true;
  bool redacts = false;
  bool runs_frameworks = false;
  std::optional<verdict::Spec> spec{};
  ProgramOptions program{};  ///< for doctor to run first
  /// Of a command that goes on after its record is saved, and so holds its own state.
  std::function<void(Record&, const Assess&)> work{};
};

struct SavedRecord {
  std::string path{};  ///< empty if it was not saved
  std::optional<std::string> error{};
};

/// Runs the record's command as its request asks, and catches signals from then on. Throws
/// UsageError.
SavedRecord record_run(Record& record, const RunOptions& options, const ProgressListener& listener);

/// Redacted of this user's name and home, unless it is redacted already.
Record anonymous(const Record& record);

}  // namespace gpuproof::run
