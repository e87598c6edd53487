#include "worker/rank_server.h"

#include "step/collective.h"

namespace gpuproof::worker {
namespace {

std::string id_as_text(const Nccl::UniqueId& id) {
  std::string text;
  for (const char byte : id.bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

Nccl::UniqueId id_from_text(std::string_view text) {
  Nccl::UniqueId id;
  if (text.size() != 2 * id.bytes.size() ||
      text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw std::invalid_argument("NCCL's unique id is not 256 hexadecimal digits");
  for (std::size_t index = 0; index < id.bytes.size(); ++index)
    id.bytes[index] = static_cast<char>(parse_integer(text.substr(2 * index, 2), 16).value_or(0));
  return id;
}

}  // namespace

struct RankServer::Session {
  Session(Gpu& gpu, const std::string& path)
      : nccl(path), timer({&gpu}, largest_collective({&gpu})) {}

  void leave(StepContext& context) {
    if (!communicator) return;
    context.doing("in ncclCommDestroy");
    communicator->leave();
    communicator.reset();
  }

  void join(StepContext& context, const RankRequest& request) {
    const Nccl::UniqueId id = id_from_text(request.id);
    leave(context);
    context.doing(fmt::format("joining as rank {} of {}", request.rank, request.size));
    communicator.emplace(nccl).set_deadline(request.seconds);
    communicator->join(context.gpu, id, request.rank, request.size);
  }

  CollectiveResult measure(StepContext& context, const RankRequest& request) {
    if (!communicator) throw std::logic_error("the rank has joined no communicator");
    context.doing(fmt::format("in NCCL's {} across {} ranks", collective_name(request.collective),
                              communicator->size()));
    communicator->set_deadline(request.seconds);
    return timer.measure(*communicator, request.collective, request.sizes, context.settings.seed);
  }

  std::string make_id(StepContext& context) const {
    context.doing("in ncclGetUniqueId");
    Nccl::UniqueId id;
    nccl.make_id(&id);
    return id_as_text(id);
  }

  const Nccl nccl;
  const CollectiveTimer timer;
  std::optional<Communicator> communicator;
};

RankServer::RankServer() = default;
RankServer::~RankServer() = default;

std::string RankServer::serve(StepContext& context, const RankRequest& request,
                              RankReport& report) {
  if (!session_) session_ = std::make_unique<Session>(context.gpu, nccl_to_load(context));
  Session& session = *session_;
  context.outcome.libraries["nccl"] = session.nccl.facts();
  report.largest_bytes = session.timer.largest_bytes();
  try {
    if (request.phase == RankPhase::making_id) report.id = session.make_id(context);
    if (request.phase == RankPhase::joining) session.join(context, request);
    if (request.phase == RankPhase::measuring)
      report.collective = session.measure(context, request);
    if (request.phase == RankPhase::leaving) session.leave(context);
  } catch (const CallError& error) {
    if (error.component != Component::nccl) throw;
    report.nccl_status = error.code;
    explain_nccl_error(session.nccl, error, {&context.gpu});
  }
  return "";
}

}  // namespace gpuproof::worker
