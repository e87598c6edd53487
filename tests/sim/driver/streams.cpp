// Streams, events and graphs. There is no default stream: gpuproof has no use for it.
#include "driver/api.h"

namespace sim {
namespace {

Moment& moment_of(CUevent event) {
  const std::shared_ptr<Moment>& moment = context().events.at(event).moment;
  if (!moment) throw Error{CUDA_ERROR_INVALID_HANDLE};
  return *moment;
}

void record(CUevent event, CUstream stream) {
  const auto moment = std::make_shared<Moment>(Moment{stream});
  context().enqueue_entry(stream, {.records = moment});
  context().events.at(event).moment = moment;
}

void wait_in_stream(CUstream stream, CUevent event) {
  if (fault_at("cuStreamWaitEvent", "do-nothing", gpu_in_use()) != nullptr) return;
  context().enqueue_entry(stream, {.awaits = context().events.at(event).moment});
}

void wait_on_host(CUevent event, bool is_poll = false) {
  const Moment& moment = moment_of(event);
  if (fault_at("cuEventSynchronize", "do-nothing", gpu_in_use()) != nullptr) return;
  if (!moment.time) context().wait_for(moment.stream, &moment, is_poll);
}

void poll(CUevent event) {
  constexpr int kPollsUntilDone = 3;
  if (fault_at("cuEventQuery", "do-nothing", gpu_in_use()) != nullptr) return;
  Moment& moment = moment_of(event);
  if (!moment.time && moment.polls++ < kPollsUntilDone) throw Error{CUDA_ERROR_NOT_READY};
  wait_on_host(event, true);
}

float milliseconds_between(CUevent start, CUevent stop) {
  if (!moment_of(start).time || !moment_of(stop).time) throw Error{CUDA_ERROR_NOT_READY};
  return static_cast<float>(1e3 * (*moment_of(stop).time - *moment_of(start).time));
}

CUgraph end_capture(CUstream stream) {
  const auto nodes = std::exchange(context().streams.at(stream).captured, std::nullopt);
  if (!nodes) throw Error{CUDA_ERROR_ILLEGAL_STATE};
  return context().graphs.add({*nodes});
}

CUgraphExec instantiate(CUgraph graph) {
  return context().executable_graphs.add({context().graphs.at(graph)});
}

void launch_graph(CUgraphExec graph, CUstream stream) {
  if (fault_at("cuGraphLaunch", "do-nothing", gpu_in_use()) != nullptr) return;
  for (const Work& node : context().executable_graphs.at(graph).nodes)
    context().enqueue(stream, node);
}

}  // namespace
}  // namespace sim

using namespace sim;

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  DRIVER_CALL(*stream = context().streams.add());
}
CUresult cuStreamDestroy_v2(CUstream stream) {
  DRIVER_CALL(context().wait_for(stream); context().streams.remove(stream));
}
CUresult cuStreamSynchronize(CUstream stream) {
  DRIVER_CALL(context().wait_for(stream));
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  DRIVER_CALL(wait_in_stream(stream, event));
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  DRIVER_CALL(*event = context().events.add());
}
CUresult cuEventDestroy_v2(CUevent event) {
  DRIVER_CALL(context().events.remove(event));
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  DRIVER_CALL(record(event, stream));
}
CUresult cuEventQuery(CUevent event) {
  DRIVER_CALL(poll(event));
}
CUresult cuEventSynchronize(CUevent event) {
  DRIVER_CALL(wait_on_host(event));
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  DRIVER_CALL(*milliseconds = milliseconds_between(start, stop));
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode /*mode*/) {
  DRIVER_CALL(context().streams.at(stream).captured.emplace());
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  DRIVER_CALL(*graph = end_capture(stream));
}
CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, size_t) {
  DRIVER_CALL(*executable = instantiate(graph));
}
CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*,
                               size_t) {
  DRIVER_CALL(*executable = instantiate(graph));
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  DRIVER_CALL(launch_graph(graph, stream));
}
CUresult cuGraphDestroy(CUgraph graph) {
  DRIVER_CALL(context().graphs.remove(graph));
}
CUresult cuGraphExecDestroy(CUgraphExec graph) {
  DRIVER_CALL(context().executable_graphs.remove(graph));
}
