// Collectors read the machine, and put what they find in the record.
#pragma once

#include "doctor/facts/loader.h"
#include "record/facts.h"
#include "record/record.h"

namespace gpuproof::doctor {

/// Reads `proc`, `sys`, `dev` and `etc` under `root`, which is "" for this machine's own.
Host collect_host_facts(const std::string& root);

/// Adds the facts that the rules need, from files alone, unless the record has them. A healthy run
/// of a command other than `doctor` gets only those of its Python environment.
void collect_machine_facts(Record& record, const std::string& root);

/// The kernel module, its log and its device nodes, from the files under `root`.
KernelFacts collect_kernel_facts(const std::string& root);

// The toolkits on the machine, and the copies of the CUDA libraries.

std::vector<Toolkit> find_toolkits(const std::string& root);
std::vector<StalePath> find_stale_paths(const std::string& root);

/// Where a toolkit or a conda environment keeps its libraries.
Strings library_directories_of(const std::string& prefix);

/// Where cuDNN's installer for Windows puts its DLLs. It adds none of them to PATH.
Strings cudnn_installer_directories(const std::string& root);

/// In the loader's order, and then those that only a program's own search path would find.
std::vector<LibraryCopy> find_library_copies(const SearchPath& search, const std::string& root);

/// From the name of the real file, or from the wheel that it came in.
std::optional<std::string> version_of_library(const std::string& path);

/// What a bug report wants beyond the diagnosis. It runs the compilers on PATH for their versions.
void describe_system(MachineFacts& facts, const std::string& root);

// What the host knows of the GPUs' health and of the ways between them.

/// Tells the Xids that come during a run from those that were in the kernel log before it.
class KernelLogWatch {
 public:
  explicit KernelLogWatch(std::string host_root);
  /// Adds the log's Xids to those that NVML has passed on.
  void add_xids(Record& record) const;

 private:
  std::optional<std::string> read() const;

  std::string root_;
  std::int64_t last_before_run_ = -1;  // the kernel's number for that record
};

/// The RDMA ports with their error counters so far, and what NCCL needs of the host to use them.
HostNetwork collect_host_network(const Host& host, const std::string& root);
void read_port_errors_again(Host& host, const std::string& root);

/// Each GPU's slot, the ports' error counters at the end, and the stack's Fabric Manager,
/// nvidia_peermem, IOMMU and ACS.
void collect_interconnect_facts(Record& record, const std::string& root);

}  // namespace gpuproof::doctor
