// How the record spells each enumeration, in the order of its values.
#pragma once

#include <array>
#include <string_view>

#include "record/record.h"

namespace gpuproof {

constexpr auto names_of(Verdict) {
  return std::array{"pass", "unproven", "fail"};
}
constexpr auto names_of(Status) {
  return std::array{"pass", "warn", "fail", "skip", "error"};
}
constexpr auto names_of(Severity) {
  return std::array{"error", "warning", "info"};
}
constexpr auto names_of(Better) {
  return std::array{"higher", "lower", "neither"};
}
constexpr auto names_of(Rating) {
  return std::array{"normal", "low", "no-reference", "host-limited"};
}
constexpr auto names_of(ReferenceBasis) {
  return std::array{"records", "published", "architecture", "other-method", "hosts"};
}
constexpr auto names_of(Sharing) {
  return std::array{"idle", "shared", "mig", "vgpu", "unknown"};
}
constexpr auto names_of(LeftOut) {
  return std::array{"not-granted", "not-selected", "no-mig-instances", "unreachable"};
}
constexpr auto names_of(SkipReason) {
  return std::array{"excluded",    "not-applicable", "library-absent", "library-unsupported",
                    "build-limit", "no-image",       "not-started",    "busy",
                    "host-limit",  "out-of-time",    "interrupted",    "blocked"};
}
constexpr auto names_of(FailureCause) {
  return std::array{
      "wrong-answer",     "too-slow",       "call-failed",        "command-failed", "library-load",
      "library-required", "gpu-not-listed", "gpu-unreachable",    "gpu-memory",     "crash",
      "timeout",          "killed",         "worker-not-started", "host-memory",    "locked-memory",
      "shared-memory",    "open-files",     "processes",          "cpu-time",       "file-size"};
}
constexpr auto names_of(Phase) {
  return std::array{"starting-nvml",  "reading-nvml",    "loading-driver", "starting-cuda",
                    "making-context", "loading-library", "running"};
}
constexpr auto names_of(RailState) {
  return std::array{"good", "slow-under-load", "unproven", "slow", "fails", "corrupts"};
}
constexpr auto names_of(Attendance) {
  return std::array{"present", "absent", "lost", "stopped", "late"};
}
constexpr auto names_of(TrialOutcome) {
  return std::array{"measured", "wrong-data", "failed", "unable", "abandoned"};
}
constexpr auto names_of(RecoveryAction) {
  return std::array{"none", "reset", "reboot", "drain-p2p", "drain-and-reset", "other"};
}
constexpr auto names_of(FabricState) {
  return std::array{"not-started", "in-progress", "completed"};
}
constexpr auto names_of(FabricFault) {
  return std::array{"degraded-bandwidth",      "route-recovery",          "route-unhealthy",
                    "access-timeout-recovery", "incorrect-configuration", "unhealthy",
                    "limited-capacity"};
}
constexpr auto names_of(RdmaKind) {
  return std::array{"infiniband", "roce", "efa"};
}
constexpr auto names_of(PortState) {
  return std::array{"down", "init", "armed", "active", "unknown"};
}
constexpr auto names_of(PciDistance) {
  return std::array{"PIX", "PXB", "PHB", "NODE", "SYS"};
}
constexpr auto names_of(GpuDirect) {
  return std::array{"none", "peermem", "dma-buf"};
}

template <class Enum>
std::string name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace gpuproof
