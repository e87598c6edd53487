// The record of a run. results/record.schema.json describes its JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/acceptance.h"
#include "record/evidence.h"
#include "record/facts.h"
#include "record/health.h"
#include "record/nics.h"
#include "util/text.h"

namespace gpuproof {

constexpr int kSchemaVersion = 1;
/// Rises when the rules come to rely on keys that earlier records lack; see record/upgrade.h.
constexpr int kSchemaRevision = 1;

enum class Verdict { pass, unproven, fail };
/// `error` is gpuproof's own fault, and is never held against the GPU.
enum class Status { pass, warn, fail, skip, error };
enum class Severity { error, warning, info };
enum class Better { higher, lower, neither };

enum class SkipReason {
  // These leave the verdict alone.
  excluded,        ///< by --only or --skip
  not_applicable,  ///< the GPU or the system has no such feature
  library_absent,
  library_unsupported,  ///< the library is intact, but not made for this GPU
  build_limit,          ///< this build lacks one kind of image, and the other kind ran
  // These leave the GPU unproven.
  no_image,     ///< this build has nothing that the GPU and its driver can run
  not_started,  ///< the driver or the runtime did not start
  busy,
  host_limit,
  out_of_time,
  interrupted,
  blocked,  ///< by an earlier failure
};

/// What went wrong. Rules decide by this, and never by the wording of a detail or a message.
enum class FailureCause {
  wrong_answer,  ///< from a kernel, a copy or the GPU's timer
  too_slow,
  call_failed,
  command_failed,    ///< one of --also, by its exit code or by what it reported
  library_load,      ///< the loader refused it
  library_required,  ///< by --require or --strict, and absent or unsuited
  gpu_not_listed,    ///< by CUDA
  gpu_unreachable,   ///< by NVML
  gpu_memory,        ///< too little is free
  // What became of the worker.
  crash,
  timeout,
  killed,  ///< from outside
  worker_not_started,
  // Limits of the host.
  host_memory,  ///< or Windows' page file
  locked_memory,
  shared_memory,  ///< /dev/shm
  open_files,
  processes,  ///< or threads
  cpu_time,
  file_size,
};

/// What a worker was doing.
enum class Phase {
  starting_nvml,
  reading_nvml,
  loading_driver,
  starting_cuda,
  making_context,
  loading_library,
  running,
};

struct SmCoverage {
  int reached = 0;
  int total = 0;
  std::vector<int> faulty{};   ///< SM ids
  bool same_mismatch = false;  ///< every block gave the same wrong answer
};

/// The input of a load's wrong answer, and what it gave when it was run again at once.
struct Replay {
  std::string input{};  ///< as `stress --replay` takes it
  int reruns = 0;
  int wrong_reruns = 0;
  std::string command{};
};

struct Check {
  std::string id{};
  Status status = Status::pass;
  double seconds = 0;
  std::string detail{};
  std::optional<SkipReason> skip_reason{};
  std::optional<SmCoverage> sms{};
  std::optional<MemoryCoverage> memory{};
  std::optional<std::uint64_t> wrong_results{};
  std::optional<FailureCause> cause{};
  std::optional<Phase> phase{};          ///< in which the worker was lost, or CUDA did not start
  std::optional<int> cuda_status{};      ///< of the call to the driver or to cudart that failed
  std::optional<Strings> low_metrics{};  ///< the ids of those whose slowness the detail reports
  /// It is shown as it came out, and left out of every verdict.
  std::optional<bool> advisory{};
  std::optional<Replay> replay{};
  std::optional<bool> also{};  ///< it is the user's own command, and proves nothing of the GPU
  std::optional<int> exit_status{};  ///< of that command
};

/// What NVML says of a GPU at one moment. What it cannot read is absent, never zero.
struct Readings {
  std::optional<std::uint64_t> memory_total_bytes{};
  std::optional<std::uint64_t> memory_used_bytes{};
  std::optional<std::uint64_t> memory_reserved_bytes{};  ///< if absent, it is counted as used
  std::optional<unsigned> utilization_percent{};
  std::optional<unsigned> temperature_c{};
  std::optional<unsigned> memory_temperature_c{};
  std::optional<double> power_w{};
  std::optional<double> power_limit_w{};
  std::optional<double> default_power_limit_w{};
  std::optional<unsigned> sm_clock_mhz{};
  std::optional<unsigned> memory_clock_mhz{};
  std::optional<Strings> throttle_reasons{};
  std::optional<unsigned> pcie_generation{};
  std::optional<unsigned> pcie_width{};
  std::optional<unsigned> pcie_max_generation{};
  std::optional<unsigned> pcie_max_width{};
  std::optional<unsigned> compute_processes{};  ///< under load, one of them is ours
};

/// Against the range that healthy GPUs of the kind reach.
enum class Rating { normal, low, no_reference, host_limited };

/// Where a reference comes from, the best first.
enum class ReferenceBasis { records, published, architecture, other_method, hosts };

/// What healthy GPUs reach, in the metric's unit.
struct ReferenceRange {
  ReferenceBasis basis = ReferenceBasis::records;
  double from = 0;
  double to = 0;
  std::optional<double> threshold{};      ///< a worse result is low; none if the host decides
  std::optional<double> power_limit_w{};  ///< that it holds for; none for the GPU's default
};

/// The median of samples that follow one another closely. It is also the method of a saved metric
/// that names none.
constexpr const char* kMedianMethod = "median";

struct Metric {
  std::string id{};
  std::string unit{};
  Better better = Better::higher;
  double value = 0;              ///< the median of `rounds`
  std::vector<double> rounds{};  ///< one median for each worker process
  std::string counting{};
  /// How it was measured. Results of different methods differ on a healthy GPU.
  std::string method = kMedianMethod;
  std::optional<bool> shared{};  ///< others were using the GPU, so it is not fit to compare
  std::optional<double> peak{};  ///< at the rated clock, in `unit`
  std::optional<double> share_of_peak{};
  std::optional<double> measured_clock_mhz{};
  std::optional<double> share_at_measured_clock{};
  std::optional<std::string> note{};
  std::optional<std::string>
      workload{};                      ///< its size, which depends on the GPU and its free memory
  std::optional<Readings> readings{};  ///< under load, in the middle round by value
  std::optional<std::vector<int>> throttled_rounds{};  ///< indices into `rounds`
  std::optional<Rating> rating{};
  std::optional<std::string> reference{};  ///< the healthy range and its source
  std::optional<ReferenceRange> reference_range{};
  std::optional<std::string> low_reason{};
  std::optional<bool> experimental{};  ///< so its kernel, not the GPU, may be what is slow
  std::optional<std::string> also{};   ///< the id of the user's command that gave it
};

struct CurvePoint {
  std::uint64_t bytes = 0;
  double value = 0;  ///< the median of the rounds
};

/// A result against the size of the working set.
struct Curve {
  std::string id{};
  std::string unit{};
  std::vector<CurvePoint> points{};
};

/// Of what a library wrote in a call whose seed, size, algorithm and workspace are fixed.
struct OutputHash {
  std::string id{};
  std::string call{};  ///< hashes can be compared only where this is equal too
  std::optional<std::string> hash{};
  std::optional<bool> repeats{};         ///< every repeat of the call, in every round, gave it
  std::optional<std::string> problem{};  ///< why there is no hash
};

/// The kernel image that ran.
struct Image {
  std::string arch{};  ///< "sm_90a"
  std::string kind{};  ///< "cubin" or "ptx"
  std::string toolkit{};
  std::string hash{};
};

/// What CUDA says of a GPU.
struct DeviceAttributes {
  int sm_count = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t l2_bytes = 0;
  int sm_clock_khz = 0;
  int memory_clock_khz = 0;
  int memory_bus_bits = 0;
  bool integrated = false;
  bool watchdog = false;
  bool managed_memory = false;
  std::string compute_mode{};  ///< "default", "exclusive" or "prohibited"
  bool mps = false;            ///< contexts go through the Multi-Process Service
};

/// Whether the GPU was ours alone, which decides what a low speed means.
enum class Sharing { idle, shared, mig, virtual_gpu, unknown };

/// What a vendor asks for. A MIG instance has its parent's.
struct GpuIdentity {
  std::optional<std::string> serial{};
  std::optional<std::string> part_number{};
  std::optional<std::string> vbios{};
  std::optional<std::string> inforom{};
  std::optional<std::string> gsp_firmware{};
  std::optional<unsigned> module_id{};          ///< its position on a baseboard
  std::optional<std::string> chassis_serial{};  ///< of the rack, in a multi-node NVLink system
};

struct Device {
  std::string uuid{};
  std::string name{};
  std::string compute_capability{};
  std::string pci_bus_id{};
  std::optional<int> index{};  ///< as nvidia-smi numbers it; the parent's, for a MIG instance
  std::optional<int> mig_index{};
  std::optional<std::string> parent_uuid{};
  Verdict verdict = Verdict::unproven;
  Sharing sharing = Sharing::unknown;
  std::optional<DeviceAttributes> attributes{};
  std::optional<Readings> readings_before{};
  std::optional<Image> image{};
  std::vector<Check> checks{};
  std::vector<Metric> metrics{};
  std::optional<std::vector<Curve>> curves{};
  std::optional<DeviceFacts> facts{};
  std::optional<Health> health{};
  std::optional<std::vector<TimelinePoint>> timeline{};
  std::optional<GpuIdentity> identity{};
  std::optional<std::vector<OutputHash>> hashes{};
};

/// One direction between two GPUs.
struct GpuLink {
  std::string from{};  ///< a UUID
  std::string to{};
  /// As nvidia-smi spells it: "NV18", or from near to far "PIX", "PXB", "PHB", "NODE" and "SYS".
  std::optional<std::string> topology{};
  std::optional<bool> peer_access{};
  std::vector<Check> checks{};
  std::vector<Metric> metrics{};
};

enum class LeftOut { not_accessible, not_selected, no_mig_instances, unreachable };

/// A GPU that was seen and left alone.
struct OtherDevice {
  std::string uuid{};
  std::string name{};
  std::optional<int> index{};
  LeftOut reason = LeftOut::not_accessible;
};

struct Finding {
  std::string id{};
  Severity severity = Severity::info;
  std::string summary{};
  Strings evidence{};
  std::string fix{};                         ///< prose and commands, as record/fix.h writes them
  std::optional<Verdict> verdict{};          ///< the best that the run can get with this finding
  std::optional<Strings> devices{};          ///< the UUIDs of the GPUs that get no better either
  std::optional<std::string> framework{};    ///< that it is about, as it is imported
  std::optional<Strings> possible_causes{};  ///< their ids, where a text does not decide
};

struct PciDevice {
  std::string address{};
  std::string vendor_id{};
  std::string device_id{};
  std::optional<std::string> driver{};
  std::optional<bool> unresponsive{};      ///< its configuration space reads as all ones
  std::optional<unsigned> problem_code{};  ///< as Windows' Device Manager shows it
  std::optional<int> numa_node{};
  std::optional<std::string> root_port{};  ///< its address
};

/// A fact that could not be read is absent.
struct Host {
  std::string name{};
  std::string os{};
  std::string kernel{};
  std::string architecture{};
  std::optional<std::vector<PciDevice>> pci_gpus{};  ///< of any vendor
  std::optional<Strings> device_nodes{};
  std::optional<std::string> kernel_module_version{};
  std::optional<bool> kernel_log_readable{};
  /// No mask, container or device cgroup keeps any of the driver's GPUs from this process.
  std::optional<bool> may_use_all_gpus{};
  std::optional<bool> virtual_machine{};
  bool container = false;
  bool wsl = false;
  bool jetson = false;
  bool laptop = false;
  bool on_battery = false;
  std::map<std::string, std::string> environment{};  ///< the variables that bear on CUDA
  std::optional<std::string> product{};              ///< the machine's maker and model
  std::optional<std::string> chassis_serial{};
  std::optional<int> nvswitches{};  ///< on the PCI bus
  // ID, ID_LIKE and VERSION_ID of os-release.
  std::optional<std::string> os_id{};
  std::optional<std::string> os_like{};
  std::optional<std::string> os_version{};
  /// "docker", "podman", "kubernetes", "apptainer" or "enroot".
  std::optional<std::string> container_runtime{};
  std::optional<HostNetwork> network{};
};

/// A call that did not succeed.
struct FailedStep {
  std::string step{};  ///< "cuInit", or "loading libcuda.so.1"
  std::optional<int> code{};
  std::string message{};
  std::optional<FailureCause> cause{};
  std::optional<Phase> phase{};
};

struct Library {
  std::string path{};
  std::optional<std::string> version{};
  std::optional<std::string> cuda_version{};  ///< the release that it was built with
};

struct Stack {
  std::optional<std::string> driver_version{};
  std::optional<std::string> driver_cuda_version{};  ///< the newest CUDA that the driver supports
  std::map<std::string, Library> libraries{};        ///< "driver", "nvml", "cudart", ...
  Strings mapped_libraries{};                        ///< all of NVIDIA's that the workers held
  Strings toolkits{};                                ///< that built the embedded kernels
  std::optional<FailedStep> cuda_failure{};
  std::optional<FailedStep> nvml_failure{};
  /// NVML's worker was ended from outside and started again, so Xids may have gone unheard.
  std::optional<FailedStep> nvml_interruption{};
  /// CUDA starts on each GPU alone, but not in a process that sees them all.
  std::optional<FailedStep> joint_cuda_failure{};
  /// How many of the GPUs that CUDA_VISIBLE_DEVICES lists by number CUDA does not list.
  std::optional<int> gpus_missing_from_cuda{};
  std::optional<Strings> unmatched_mask_entries{};  ///< those that name no GPU
  std::optional<std::string> fabric_manager_version{};
  std::optional<bool> nvidia_peermem{};  ///< whether the module is loaded
  std::optional<std::string> iommu{};    ///< "off", "passthrough" or "on"
  std::optional<bool> acs{};             ///< whether a bridge above a GPU redirects peer traffic
};

// What `network` found. results/network.schema.json describes it.

/// A rail is one GPU with the NICs that carry its traffic.
enum class RailState { good, slow_under_load, unproven, slow, fails, corrupts };

struct NetworkRail {
  std::string gpu{};  ///< "GPU 3"
  Strings nics{};
  RailState state = RailState::unproven;
  std::optional<double> bandwidth{};  ///< in GB/s: its best with all of the node's rails at work
  std::optional<double> expected_bandwidth{};
  std::optional<double> peer_bandwidth{};  ///< what rails of its kind reached
  std::optional<double> latency_us{};
  std::optional<std::string> transport{};  ///< NCCL's name for it
  std::optional<bool> rdma{};
  std::optional<bool> gpudirect{};
};

/// A node is `lost` when it falls silent, and `late` if the others had begun without it.
enum class Attendance { present, absent, lost, stopped, late };

struct NetworkNode {
  int rank = 0;
  std::string host{};  ///< "rank 5" for an absent node whose name is not known
  Verdict verdict = Verdict::unproven;
  Attendance attendance = Attendance::present;
  std::vector<NetworkRail> rails{};
};

struct NetworkFinding {
  Finding finding{};         ///< whose verdict is the best that the cluster can get
  std::vector<int> ranks{};  ///< none if it is about the whole fabric
  Strings hosts{};
  Strings nics{};
};

/// Of all the good nodes at once.
struct Collectives {
  int nodes = 0;
  int gpus = 0;
  std::vector<Metric> metrics{};
  std::vector<Curve> curves{};
};

struct Cluster {
  std::string run_id{};  ///< the same in the records of all its nodes
  Verdict verdict = Verdict::unproven;
  bool simulated = false;
  int size = 0;
  int rounds = 0;  ///< of pairs
  std::string started_at{};
  double seconds = 0;
  std::vector<NetworkNode> nodes{};
  std::vector<NetworkFinding> findings{};
  std::optional<Collectives> collectives{};
};

/// `unable` is nobody's fault, and `abandoned` means that the partner had gone.
enum class TrialOutcome { measured, wrong_data, failed, unable, abandoned };

/// One end of an all-reduce between a rail of this node and a rail of another.
struct RailTrial {
  int round = 0;
  int turn = 0;  ///< within the round
  int rail = 0;
  std::string partner{};
  int partner_rail = 0;
  bool alone = false;  ///< the node's other NICs were idle
  TrialOutcome outcome = TrialOutcome::abandoned;
  std::string detail{};
  std::optional<double> bandwidth{};
  std::optional<double> latency_us{};
  Strings nics{};
  std::optional<std::string> transport{};
  std::optional<bool> rdma{};
  std::optional<bool> gpudirect{};
};

struct NetworkRun {
  int rank = 0;
  std::string launcher{};
  /// Of its nodes and findings, only this node's and those of nodes that could save no record.
  Cluster cluster{};
  std::vector<RailTrial> trials{};
};

struct Tool {
  std::string version{};
};

/// One of --also.
struct UserCommand {
  std::string id{};  ///< of its check
  Strings words{};   ///< once redacted, only the program's name
};

/// What the user asked for.
struct Request {
  Strings only{};
  Strings skip{};
  Strings devices{};
  Strings require{};
  std::optional<int> expect_gpus{};
  std::optional<std::string> env{};
  bool strict = false;
  std::uint32_t seed = 0;
  std::optional<int> rounds{};
  std::optional<bool> quick{};
  std::optional<double> duration_seconds{};
  std::optional<double> memory_share{};  ///< of what is free
  std::optional<std::uint64_t> memory_bytes{};
  std::optional<bool> experimental{};
  std::optional<std::string> replay{};  ///< the only input that `stress` ran
  std::optional<std::vector<UserCommand>> also{};
};

struct Record {
  int schema_version = kSchemaVersion;
  int schema_revision = kSchemaRevision;
  std::string command{};
  Verdict verdict = Verdict::unproven;
  bool simulated = false;
  std::string started_at{};
  double seconds = 0;
  std::optional<std::string> label{};
  std::optional<std::string> stopped_by{};  ///< "signal" or "deadline"
  std::optional<bool> unfinished{};         ///< saved in the middle of a run
  bool redacted = false;
  Tool tool{};
  Request request{};
  Host host{};
  Stack stack{};
  std::optional<MachineFacts> facts{};
  std::vector<Device> devices{};
  std::vector<OtherDevice> other_devices{};
  std::optional<std::vector<GpuLink>> links{};
  std::optional<std::vector<Xid>> xids{};
  std::vector<Finding> findings{};
  std::optional<Acceptance> acceptance{};  ///< under --spec
  std::optional<TextFacts> text{};         ///< that was pasted, or that the program wrote
  std::optional<ProgramRun> program{};
  std::optional<NetworkRun> network{};
};

/// "sm" for the check "sm.fp32", as --only takes it.
std::string check_family(const std::string& id);

/// "GPU 3", or "GPU 3:1" for a MIG instance.
std::string device_label(const Device& device);

/// "GPU 3", "GPUs 0-5 and 7": runs of whole GPUs are shortened.
std::string device_labels(const std::vector<const Device*>& devices);

/// Null if there is none.
const Device* device_with_uuid(const Record& record, const std::string& uuid);

/// "GPU 0 to GPU 3".
std::string link_label(const Record& record, const GpuLink& link);

/// The item with that id, or null.
template <class Items>
auto find_by_id(Items& items, std::string_view id) -> decltype(&*items.begin()) {
  for (auto& item : items) {
    if (item.id == id) return &item;
  }
  return nullptr;
}

}  // namespace gpuproof
