#include "catalog/metrics.h"

#include <functional>
#include <map>
#include <string>

#include "util/text.h"

namespace gpuproof {
namespace {

struct MetricRow {
  const char* ids;  ///< separated by spaces
  MetricInfo info;
};

auto index_metrics() {
  using Family = MetricFamily;
  using Basis = PeakBasis;
  using Noise = NoiseClass;
  using enum LimitedBy;
  static constexpr MetricRow kMetrics[] = {
      {"dram.read dram.write dram.copy dram.driver_copy dram.triad dram.latency",
       {Family::dram, chip, Basis::memory_clock, Noise::steady}},
      {"l2.read shared.read l1.latency l2.latency",
       {Family::cache, chip, Basis::sm_clock, Noise::steady}},
      {"fp32.fma fp64.fma fp16.fma int32.mad special.exp2 atomic.same atomic.shared",
       {Family::arithmetic, chip, Basis::sm_clock, Noise::steady}},
      // Its rounds spread by 6 to 13% on an idle H100 or H200, for no known cause.
      {"atomic.spread", {Family::arithmetic, chip, Basis::sm_clock, Noise::noisy}},
      {"mma.fp16 mma.bf16 mma.tf32 mma.int8 mma.fp8 wgmma.fp16 wgmma.fp8 "
       "mma.fp16_m8n8k4 mma.fp64 mma.sparse_fp16 mma.mxfp8 mma.mxfp4 mma.nvfp4 "
       "wgmma.bf16 wgmma.tf32 wgmma.int8 "
       "tcgen05.fp16 tcgen05.bf16 tcgen05.tf32 tcgen05.int8 tcgen05.fp8 tcgen05.nvfp4",
       {Family::tensor, power, Basis::sm_clock, Noise::loaded}},
      {"cublas.fp64 cublas.fp32 cublas.tf32 cublas.fp16 cublas.bf16 cublas.fp8 "
       "cublas.int8 cublas.bf16_sustained",
       {Family::cublas, power, Basis::sm_clock, Noise::loaded}},
      {"cudnn.fp32_fwd cudnn.fp32_dgrad cudnn.fp32_wgrad "
       "cudnn.fp16_fwd cudnn.fp16_dgrad cudnn.fp16_wgrad",
       {Family::cudnn, power, Basis::sm_clock, Noise::loaded}},

      // Their spread on a GPU is not known, so they have the wide limits.
      {"cufft.c2c curand.philox cusparse.csr",
       {Family::other_library, chip, Basis::memory_clock, Noise::noisy}},
      {"cusolver.getrf", {Family::other_library, chip, Basis::sm_clock, Noise::noisy}},
      {"nvrtc.latency", {Family::other_library, host, Basis::none, Noise::driver}},

      {"h2d.pinned d2h.pinned duplex.pinned",
       {Family::pinned_copy, host, Basis::host_link, Noise::link}},
      {"h2d.pageable d2h.pageable duplex.pageable",
       {Family::pageable_copy, host, Basis::host_link, Noise::pageable}},
      {"h2d.latency d2h.latency launch.round_trip launch.back_to_back graph.replay event.sync "
       "alloc.device context.create module.load module.jit",
       {Family::driver, host, Basis::none, Noise::driver}},
      {"peer.one_way peer.both_ways peer.read_latency nccl.all_reduce nccl.all_gather "
       "nccl.all_to_all",
       {Family::peer, host, Basis::none, Noise::link}},
      {"peer.copy_latency nccl.all_reduce_latency nccl.all_gather_latency nccl.all_to_all_latency",
       {Family::peer, host, Basis::none, Noise::driver}},
      // Like pageable copies, they follow the host's memory.
      {"together.h2d together.d2h", {Family::peer, host, Basis::none, Noise::pageable}},
      {"together.h2d_share together.d2h_share",
       {Family::peer, host, Basis::none, Noise::not_compared}},

      {"network.rail", {Family::network, host, Basis::nic, Noise::fabric}},
      {"network.all_reduce network.all_gather network.all_to_all",
       {Family::network, host, Basis::none, Noise::fabric}},
      // They follow the number of switches between a run's partners.
      {"network.latency network.all_reduce_latency",
       {Family::network, host, Basis::none, Noise::not_compared}},

      {"sustained.gemm", {Family::cublas, power, Basis::sm_clock, Noise::loaded}},
      {"sustained.tensor", {Family::tensor, power, Basis::sm_clock, Noise::loaded}},
      {"sustained.fp32 sustained.fp64",
       {Family::arithmetic, power, Basis::sm_clock, Noise::loaded}},
      {"sustained.dram", {Family::dram, chip, Basis::memory_clock, Noise::loaded}},
      // It depends on what the other GPUs were doing.
      {"sustained.host_link", {Family::pinned_copy, host, Basis::host_link, Noise::not_compared}},
      {"sustained.power sustained.mean_power",
       {Family::run, power, Basis::none, Noise::not_compared}},
      {"sustained.checking", {Family::run, chip, Basis::none, Noise::not_compared}},
      {"async.gpu_time async.cpu_time async.polls",
       {Family::run, host, Basis::none, Noise::not_compared}},
  };
  std::map<std::string, MetricInfo, std::less<>> by_id;
  for (const MetricRow& row : kMetrics) {
    for (const std::string& id : split(row.ids, ' ')) by_id.emplace(id, row.info);
  }
  return by_id;
}

}  // namespace

const MetricInfo& metric_info(std::string_view id) {
  static constexpr MetricInfo kUnknown{MetricFamily::unknown, LimitedBy::host, PeakBasis::none,
                                       NoiseClass::noisy};
  static const auto by_id = index_metrics();
  const auto found = by_id.find(id);
  return found == by_id.end() ? kUnknown : found->second;
}

}  // namespace gpuproof
