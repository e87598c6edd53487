#include <algorithm>
#include <system_error>

#include "cli/launcher.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "platform/files.h"
#include "platform/shared_directory.h"
#include "run/network/network_run.h"
#include "run/recorder.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

/// Each node adds a file of its own to it, so it is a directory whether or not it exists yet.
std::optional<std::string> shared_directory(const Arguments& arguments, const std::string& flag) {
  const auto path = arguments.text(flag);
  if (!path || (flag == "--out" && path == kStandardOutput)) return std::nullopt;
  // In this order, since another node may make the directory between the two looks.
  if ((platform::exists(*path) || format_of_extension(*path)) && !platform::is_directory(*path)) {
    throw UsageError(fmt::format(
        "{} takes a directory that all the nodes share, not the file '{}'.", flag, *path));
  }
  try {
    platform::make_directories(*path);
    const std::string probe = fmt::format("{}/.{}.tmp", *path, run::random_token());
    platform::replace_file(probe, "probe");
    platform::remove_entry(probe);
  } catch (const std::system_error& error) {
    throw UsageError(
        fmt::format("{} '{}' cannot be written to: {}.", flag, *path, error.code().message()));
  }
  return path->ends_with('/') ? *path : *path + '/';
}

run::NetworkOptions read_network_options(const Arguments& arguments) {
  run::NetworkOptions options{.seat = read_seat(arguments), .tell = complain};
  if (const auto seconds = arguments.seconds("--timeout"))
    options.timeout = options.nccl_seconds = *seconds;
  if (arguments.has("--redact")) options.tell = [](const std::string&) {};
  return options;
}

run::RunOptions read_node_options(const Arguments& arguments, run::NetworkOptions& network) {
  if (arguments.has("--out") && arguments.has("--no-save"))
    throw UsageError("--out and --no-save contradict each other.");
  run::RunOptions options{
      .limits = read_limits(arguments),
      .host_root = arguments.directory("--host-root").value_or(""),
      .saves = !arguments.has("--no-save") && arguments.text("--out") != kStandardOutput,
      .redacts = arguments.has("--redact")};
  // A short wait for other nodes is no reason to hurry this one's driver.
  options.limits.step_seconds =
      std::max(options.limits.step_seconds, worker::Limits().step_seconds);
  options.destination = shared_directory(arguments, "--out");
  const auto meeting_place = shared_directory(arguments, "--rendezvous");
  network.directory = meeting_place.value_or(options.destination.value_or(""));
  if (network.directory.empty() && network.seat.size > 1) {
    throw UsageError(
        "the nodes meet through files, so give --out or --rendezvous a directory that all share.");
  }
  return options;
}

int network_main(const Arguments& arguments) {
  if (platform::is_windows())
    throw UsageError("network needs NCCL, which NVIDIA makes only for Linux.");
  Record record{
      .command = "network", .label = arguments.text("--label"), .request = read_request(arguments)};
  run::NetworkOptions network = read_network_options(arguments);
  const ReportFiles reports(arguments);
  run::RunOptions options = read_node_options(arguments, network);
  run::NetworkSession session(network, options.limits);
  options.work = [&](Record& own, const run::Assess& assess) { session.run(own, assess); };
  const run::SavedRecord saved = run::record_run(record, options, [](const auto&) {});

  // Every rank gives the cluster's code, so the launcher's is the same whichever it takes.
  Cluster cluster = session.cluster();
  int exit_code = platform::stop_signal() != 0 ? kExitSignal + platform::stop_signal()
                                               : exit_code_of(cluster.verdict);
  std::optional<std::string> saved_to = options.destination.value_or(saved.path);
  std::optional<std::string> trouble = session.dropped_out();
  if (saved.error) {
    trouble = "the record could not be saved: " + *saved.error;
    saved_to.reset();
    exit_code = after_loss(exit_code);
  }
  const auto shown = [&](const std::string& text) {
    if (!options.redacts) return text;
    return run::anonymous({.label = text, .host = {.name = platform::host_name()}}).label.value();
  };
  if (trouble) complain(fmt::format("{}: {}", record.host.name, shown(*trouble)));
  session.finish([&] {
    if (options.redacts) {
      const Record whole = {.host = {.name = cluster.nodes[network.seat.rank].host},
                            .network = NetworkRun{.cluster = cluster}};
      cluster = run::anonymous(whole).network->cluster;
    }
    report::Document document = report::describe(cluster);
    if (cluster.size == 1)
      document.sections.insert(document.sections.begin(), report::rdma_ports_section(record));
    exit_code = reports.write(
        [&](Format format) { return render(cluster, format, [&] { return document; }); },
        exit_code);
    document.saved_to = shown(saved_to.value_or(""));
    const bool as_json = arguments.has("--json") || arguments.text("--out") == kStandardOutput;
    exit_code = print_result(as_json ? report::to_json(cluster) : as_text(document), exit_code);
  });
  return exit_code;
}

}  // namespace

Command network_command() {
  const run::NetworkOptions usual;
  const std::vector<Flag> own = {
      {"--out", "DIR",
       "A directory that all nodes share: they meet there, and each saves its record"},
      {"--rendezvous", "DIR", "Meet in this shared directory instead"},
      {"--rank", "N", "This node's number, from 0, if no launcher sets it"},
      {"--size", "N", "The number of nodes, if no launcher sets it"},
      {"--timeout", "SECONDS",
       fmt::format("For a node to arrive or answer (default {:g}), and for NCCL (default {:g})",
                   usual.timeout, usual.nccl_seconds)},
      {"--json", "", "Print the cluster's result as JSON, and nothing else"},
      {"--strict", "", "Fail on a warning"},
      {"--seed", "N", "Repeat the inputs of an earlier run"}};
  std::vector<Flag> flags = own;
  for (const Flag& flag : recording_flags({})) {
    if (std::ranges::count(own, flag.name, &Flag::name) == 0) flags.push_back(flag);
  }
  return {.name = "network",
          .summary = "Test the links between machines, and name the bad node or NIC",
          .flags = flags,
          .run = network_main};
}

}  // namespace gpuproof::cli
