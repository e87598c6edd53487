// The document and the exports of a run of `network`. docs/network.md describes them.
#pragma once

#include "record/record.h"
#include "report/document.h"

namespace gpuproof::report {

Document describe(const Cluster& cluster);
std::string summarise(const Cluster& cluster);
/// The last line for one node's record.
std::string summarise(const NetworkRun& run);

/// For a machine seen alone, as `doctor` sees it.
Section rdma_ports_section(const Record& record);

std::string to_json(const Cluster& cluster);
/// A row for each rail, each finding and each collective.
std::string to_csv(const Cluster& cluster);
std::string to_junit(const Cluster& cluster);
std::string to_prometheus(const Cluster& cluster);

/// The host's name, with the rank if another node has the same.
Strings node_labels(const Cluster& cluster);

}  // namespace gpuproof::report
