// NCCL's collectives across all the GPUs of this machine, with a rank on each.
#include "step/collective.h"
#include "step/metrics.h"

namespace gpuproof::bench {
namespace {

std::string report_collective(StepContext& context, Collective collective,
                              const CollectiveResult& result, std::size_t gpus) {
  const std::string& id = context.outcome.check.id;
  Curve& curve = context.outcome.curves.emplace_back(Curve{id, "GB/s"});
  for (const CollectivePoint& point : result.points)
    curve.points.push_back({point.bytes, point.bus_bandwidth});
  const auto workload = [&](const CollectivePoint& point) {
    return fmt::format("{} on {} GPUs", byte_size(point.bytes), gpus);
  };
  Metric bandwidth = measured(
      id, "GB/s", Better::higher, result.bus_bandwidth(),
      collective == Collective::all_reduce
          ? "bus bandwidth: the bytes summed, times 2 (n - 1) / n for n GPUs"
          : "bus bandwidth: the bytes that each GPU ends with, times (n - 1) / n for n GPUs");
  bandwidth.workload = workload(result.points.back());
  Metric latency = measured(id + "_latency", "us", Better::lower, result.latency() * 1e6,
                            "by the GPU's clock, for each of a row of the smallest");
  latency.workload = workload(result.points.front());
  return report_metrics(context, {bandwidth, latency});
}

template <Collective kCollective>
std::string measure_collective(StepContext& context) {
  const Nccl nccl(nccl_to_load(context));
  context.outcome.libraries["nccl"] = nccl.facts();
  std::vector<Gpu*> gpus = context.peers;
  gpus.insert(gpus.begin(), &context.gpu);
  const CollectiveTimer timer(gpus, largest_collective(gpus));
  Communicator communicator(nccl);
  try {
    context.doing("in ncclCommInitAll");
    communicator.join_all(gpus);
    context.doing(
        fmt::format("in NCCL's {} across {} GPUs", collective_name(kCollective), gpus.size()));
    const CollectiveResult result = timer.measure(
        communicator, kCollective, sweep_sizes(timer.largest_bytes()), context.fresh_seed());
    if (result.wrong_words > 0) {
      Strings places;
      for (const int rank : result.wrong_at) places.push_back(gpus[rank]->device().pci_bus_id);
      throw WrongWords(fmt::format("{}, on the GPU{} at {}", describe_wrong_words(result),
                                   places.size() > 1 ? "s" : "", join_as_prose(places)),
                       result.wrong_words);
    }
    return report_collective(context, kCollective, result, gpus.size());
  } catch (const CallError& error) {
    if (error.component != Component::nccl) throw;
    explain_nccl_error(nccl, error, gpus);
  }
}

Step collective_step(const std::string& id, const std::string& summary,
                     std::string (*run)(StepContext&)) {
  Step step = benchmark_step(id, summary, run, "nccl");
  step.metrics.push_back(id + "_latency");
  step.reach = Reach::all;
  return step;
}

}  // namespace

std::vector<Step> collective_benchmarks() {
  return {collective_step("nccl.all_reduce", "A sum across all GPUs through NCCL",
                          measure_collective<Collective::all_reduce>),
          collective_step("nccl.all_gather", "Each GPU's part to all the others",
                          measure_collective<Collective::all_gather>),
          collective_step("nccl.all_to_all", "A different part from each GPU to each other",
                          measure_collective<Collective::all_to_all>)};
}

}  // namespace gpuproof::bench
