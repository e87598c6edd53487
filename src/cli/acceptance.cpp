#include "cli/acceptance.h"

#include <system_error>

#include "cli/output.h"
#include "platform/files.h"
#include "report/views/phrases.h"
#include "run/runs.h"
#include "util/usage_error.h"
#include "worker/registry.h"

namespace gpuproof::cli {
namespace {

std::vector<verdict::KnownStep> known_steps() {
  std::vector<verdict::KnownStep> known;
  const auto add = [&](const char* command, const std::vector<Step>& steps) {
    for (const Step& step : steps) known.push_back({command, step.id, step.metrics});
  };
  add("bench", worker::bench_steps());
  add("verify", worker::verify_steps());
  add("stress", run::stress_checks());
  // The supervisor reads these beside all the loads.
  known.push_back({"stress", "sustained.power", {"sustained.power", "sustained.mean_power"}});
  add("network", run::network_measurements());
  return known;
}

}  // namespace

Flag spec_flag() {
  return {"--spec", "FILE", "Fail unless each line of this acceptance spec, in TOML, is met"};
}

Flag write_spec_flag() {
  return {"--write-spec", "FILE", "Draft an acceptance spec from the machines that pass"};
}

std::optional<verdict::Spec> read_spec(const Arguments& arguments) {
  const auto path = arguments.text("--spec");
  if (!path) return std::nullopt;
  // The last of two would quietly drop the other's lines.
  if (arguments.flags.at("--spec").size() > 1) throw UsageError("--spec takes one file.");
  std::string bytes;
  try {
    bytes = platform::read_file_or_throw(*path, verdict::kLargestSpec + 1);
  } catch (const std::system_error& error) {
    throw UsageError(fmt::format("cannot read {}: {}.", *path, error.code().message()));
  }
  if (bytes.size() > verdict::kLargestSpec) {
    throw UsageError(fmt::format("cannot read {}: it is over the limit of {} for a spec.", *path,
                                 byte_size(verdict::kLargestSpec)));
  }
  return verdict::parse_spec(decode_text(bytes), *path, known_steps());
}

DraftWriter::DraftWriter(const Arguments& arguments) : path_(arguments.text("--write-spec")) {
  if (path_ == "-") throw UsageError("--write-spec takes a file, since the result is printed.");
  if (!path_) return;
  check_destination(arguments, "--write-spec", *path_);
  // It may be the one that was signed.
  if (platform::file_status(*path_).value_or(platform::FileStatus{}).regular)
    throw UsageError(fmt::format("--write-spec replaces no file, and {} exists.", *path_));
}

int DraftWriter::write(const analysis::Fleet& fleet, int exit_code) const {
  if (!path_) return exit_code;
  Strings metrics;
  for (const verdict::KnownStep& step : known_steps()) {
    for (const std::string& id : step.metrics) add_once(metrics, id);
  }
  const analysis::SpecDraft draft = analysis::draft_spec(fleet, metrics);
  if (draft.text.empty()) {
    complain("no spec was drafted, since no machine passed verify, bench or stress on idle GPUs");
    return after_loss(exit_code);
  }
  if (!save_file(*path_, draft.text, "the spec")) return after_loss(exit_code);
  complain(fmt::format("drafted {} from {}{}", *path_, counted(draft.machines, "machine"),
                       draft.left_out.empty()
                           ? ""
                           : ", without those that did not pass or are unlike them: " +
                                 report::name_some(draft.left_out)));
  return exit_code;
}

}  // namespace gpuproof::cli
