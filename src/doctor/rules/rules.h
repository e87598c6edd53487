// Rules turn the facts in a record into findings. They read nothing else.
#pragma once

#include "record/record.h"

namespace gpuproof::doctor {

using Findings = std::vector<Finding>;

/// Causes come first, and a mere consequence is a line in its cause's evidence.
Findings diagnose(const Record& record);

/// Whether the record is `doctor`'s, or that of a run in which something went wrong.
bool needs_diagnosis(const Record& record);

void fold_into(Finding& cause, const Finding& consequence);

/// `library-missing` and `library-mismatch`, each at most once. `user` names what needs the
/// libraries, and `supply` says how to install them, where that is known.
Findings dependency_findings(const std::vector<Dependency>& dependencies, const std::string& user,
                             const std::string& supply);

/// Why CUDA did not start.
void add_startup_findings(const Record& record, Findings& findings);
/// Limits and signals from the host, and a CUDA that starts only on some GPUs at a time.
void add_host_findings(const Record& record, Findings& findings);
/// Libraries and kernels that do not suit the driver or the GPU.
void add_version_findings(const Record& record, Findings& findings);
/// GPUs that are lost, Xids and failing memory.
void add_health_findings(const Record& record, Findings& findings);
/// Heat and power that hold the clocks down.
void add_throttle_findings(const Record& record, Findings& findings);
/// The links to the host and between GPUs.
void add_link_findings(const Record& record, Findings& findings);
/// The NICs, and what NCCL needs of the host to use them.
void add_nic_findings(const Record& record, Findings& findings);
/// Settings that hold a GPU back.
void add_setting_findings(const Record& record, Findings& findings);
/// GPUs that are missing, or whose timings say little.
void add_device_findings(const Record& record, Findings& findings);
/// GPUs that are there, and take no more work.
void add_occupancy_findings(const Record& record, Findings& findings);
/// GPUs that Windows has stopped beside one that works. NVML and CUDA leave those out.
void add_stopped_adapters(const Record& record, Findings& findings);
/// Kernels that Windows ended for taking too long.
void add_watchdog_findings(const Record& record, Findings& findings);
/// Search paths, and the libraries that the loader picks outside any framework.
void add_library_findings(const Record& record, Findings& findings);
/// Frameworks that cannot use the GPU. What `findings` has so far may explain their failures.
void add_framework_findings(const Record& record, Findings& findings);

}  // namespace gpuproof::doctor
