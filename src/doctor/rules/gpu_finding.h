#pragma once

#include "catalog/xids.h"
#include "doctor/rules/rules.h"

namespace gpuproof::doctor {

/// One sign of a fault.
struct Symptom {
  Severity severity;
  std::string evidence;
  std::string fix{};
  Remedy remedy = Remedy::none;  ///< only a GPU's most drastic one is advised
};

/// Gathers the symptoms of one kind of fault on all GPUs into one finding. An error fails the GPUs
/// that have it.
class GpuFinding {
 public:
  /// The GPUs' names follow `summary`: "memory is failing on".
  GpuFinding(std::string id, std::string summary)
      : id_(std::move(id)), summary_(std::move(summary)) {}

  void add(const Device& device, const Symptom& symptom);
  /// For a GPU that the run has no device for.
  void add(const std::string& pci_bus_id, const Symptom& symptom);

  bool has_error_on(const Device& device) const;

  /// Adds nothing if there was no symptom.
  void append_to(Findings& findings) const;

 private:
  struct Entry {
    const Device* device;
    std::string label;
    Symptom symptom;
  };

  Strings remedies(Severity severity) const;

  std::string id_;
  std::string summary_;
  std::vector<Entry> entries_;
};

/// The lines that a GpuFinding wrote for this GPU, without its name.
Strings evidence_about(const Finding& finding, const Device& device);

/// Whether the finding rests on the health counters or the driver's reports.
bool is_about_health(const Finding& finding);

/// NVLinks, NVSwitches and their fabric.
void add_nvlink_findings(const Record& record, Findings& findings);

/// What slows copies to and from the host when all GPUs make them at once.
void add_host_copy_findings(const Record& record, Findings& findings);

/// How much a counter rose during the run; 0 if it was not read twice, or was reset.
template <class Number>
std::uint64_t rise(const std::optional<Number>& before, const std::optional<Number>& after) {
  return before && after > before ? *after - *before : 0;
}

}  // namespace gpuproof::doctor
