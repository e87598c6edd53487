#include "catalog/healthy_ranges.h"

#include <unordered_map>

#include "util/version.h"

namespace gpuproof {
namespace {

struct ShareRow {
  const char* metrics;  ///< separated by spaces
  int first_sm;
  int last_sm;
  HealthyRange range;
};

// The first row that fits applies. Each threshold is well below the results beside it, which are
// from good machines, and are here taken against the peak at the highest rated clock. No threshold
// is lower than half of those results, so a third of the speed is always low.
constexpr const char* kAllDram = "dram.read dram.write dram.copy dram.driver_copy dram.triad";
constexpr const char* kOurHoppers = "our H100 and H200";
// clang-format off
constexpr ShareRow kShares[] = {
    {kAllDram, 30, 37, {0.45, 0.63, 0.63, "a K80 in clpeak"}},
    // Its base clock is 68% of its rated one.
    {"fp32.fma fp64.fma int32.mad", 30, 37, {0.45, 0.69, 0.90, "a K80 in clpeak"}},
    {"dram.read", 80, 80, {0.80, 0.87, 0.92, "an A100 in gpu-benches"}},
    {"dram.read", 90, 90, {0.85, 0.93, 0.97, "H100 and H200 in Azure's guide and fast.cu"}},
    {"dram.write dram.triad", 80, 80, {0.78, 0.88, 0.93, "an A100 in gpu-benches"}},
    {"dram.write", 90, 90, {0.78, 0.93, 0.98, kOurHoppers}},
    {"dram.triad", 90, 90, {0.78, 0.86, 0.92, "H100 and H200 in Azure's guide and CCCL"}},
    {"dram.copy", 80, 80, {0.75, 0.85, 0.85, "an A100 in gpu-benches"}},
    {"dram.copy", 90, 90, {0.75, 0.84, 0.87, "H100 and H200 in Azure's guide"}},
    {"dram.driver_copy", 90, 90, {0.60, 0.89, 0.91, kOurHoppers}},
    // ECC on GDDR takes a part.
    {kAllDram, 30, 999, {0.60, 0.76, 0.91, "a T4 in DCGM and an RTX 4090 in xytpai/nvbench"}},
    {"shared.read", 80, 90, {0.80, 0.98, 1.00, "an A100's L1 in gpu-benches, and our H100"}},
    {"fp32.fma fp64.fma fp16.fma int32.mad", 30, 999,
     {0.80, 0.92, 0.99, "an H100 in OpenCL-Benchmark and an A100 in clpeak"}},
    {"special.exp2", 90, 90, {0.80, 0.99, 0.99, kOurHoppers}},
    {"mma.fp16 mma.bf16", 80, 80, {0.80, 0.99, 0.99, "an A100 in arXiv 2501.12084"}},
    {"mma.fp16 mma.bf16 mma.tf32 mma.int8", 90, 90, {0.45, 0.60, 0.62, kOurHoppers}},
    // The low ends are of continuous work, held by power, and the high ends of bursts.
    {"wgmma.fp16 wgmma.fp8", 90, 90, {0.60, 0.78, 0.91, kOurHoppers}},
    {"cublas.fp16 cublas.bf16", 80, 80, {0.65, 0.81, 0.87, "an A100 in Azure's guide and ml-engineering"}},
    {"cublas.fp16 cublas.bf16", 90, 90, {0.50, 0.61, 0.74, "our H100 and H200, and fast.cu"}},
    {"cublas.bf16_sustained", 90, 90, {0.45, 0.61, 0.61, "an H100, in a trial of this method"}},
    {"cublas.fp8", 90, 90, {0.45, 0.57, 0.68, "our H100 and H200, and ml-engineering"}},
    {"cublas.tf32", 90, 90, {0.45, 0.64, 0.75, kOurHoppers}},
    {"cublas.fp32", 90, 90, {0.55, 0.75, 0.75, kOurHoppers}},
    {"cublas.fp64", 90, 90, {0.55, 0.80, 0.89, kOurHoppers}},
    {"cufft.c2c", 90, 90, {0.55, 0.86, 0.86, "an H200, in a trial of this call"}},
    // Arithmetic limits it, so a product with fewer SMs for its memory reaches less.
    {"curand.philox", 90, 90, {0.40, 0.79, 0.79, "an H200, in a trial of this call"}},
    {"h2d.pinned d2h.pinned", 30, 999,
     {0.60, 0.80, 0.88, "PCIe 4 and 5 in nvbandwidth and ml-engineering"}},
};
// clang-format on

}  // namespace

std::optional<HealthyRange> healthy_range(const std::string& metric_id, const Device& gpu) {
  static const auto by_id = [] {
    std::unordered_map<std::string, std::vector<const ShareRow*>> index;
    for (const ShareRow& row : kShares) {
      for (const std::string& id : split(row.metrics, ' ')) index[id].push_back(&row);
    }
    return index;
  }();
  const auto found = by_id.find(metric_id);
  if (found == by_id.end()) return std::nullopt;
  const Version capability = Version::parse(gpu.compute_capability);
  for (const ShareRow* row : found->second) {
    if (capability >= Version::from_sm(row->first_sm) &&
        capability <= Version::from_sm(row->last_sm))
      return row->range;
  }
  return std::nullopt;
}

double failing_share(const Device& gpu) {
  const bool is_kepler = Version::parse(gpu.compute_capability).major == 3;
  return is_kepler ? 1.0 / 3 : 0.5;
}

}  // namespace gpuproof
