#include "cli/output.h"
#include "cuda/images.h"
#include "run/runs.h"
#include "worker/registry.h"

namespace gpuproof::cli {
namespace {

std::vector<report::Listing::Entry> entries_of(const std::vector<Step>& steps, std::size_t first) {
  std::vector<report::Listing::Entry> entries;
  for (std::size_t i = first; i < steps.size(); ++i)
    entries.push_back({steps[i].id, steps[i].summary, steps[i].metrics, steps[i].experimental});
  return entries;
}

int list_main(const Arguments& arguments) {
  // Each list begins with the context's step, which is shown once, as a check.
  report::Listing listing{entries_of(worker::verify_steps(), 0),
                          entries_of(worker::bench_steps(), 1), entries_of(run::stress_checks(), 1),
                          entries_of(run::network_measurements(), 0)};
  const ImageCatalog catalog;
  for (const std::string& toolkit : catalog.toolkits()) {
    listing.images.push_back({toolkit, "cubin", catalog.target_names(toolkit, ImageKind::cubin)});
    listing.images.push_back({toolkit, "ptx", catalog.target_names(toolkit, ImageKind::ptx)});
  }
  return print_result(
      arguments.has("--json") ? report::to_json(listing) : as_text(report::describe(listing)),
      kExitOk);
}

}  // namespace

Command list_command() {
  return {.name = "list",
          .summary = "List the checks, the benchmarks, the loads and the embedded kernel images",
          .flags = {{"--json", "", "Print JSON"}},
          .run = list_main};
}

}  // namespace gpuproof::cli
