// The path that NCCL really took, which it tells only in its log.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/text.h"

namespace gpuproof::run {

/// What the log did not say is absent or empty.
struct NcclPath {
  std::string network{};  ///< NCCL's name for it: "IB", "Socket", "IBext_v8", "Libfabric"
  /// False for sockets, also those of Libfabric. Absent for a plugin that is not known.
  std::optional<bool> rdma{};
  /// That carried this rank's channels: "mlx5_0", "rdmap16s27", or for sockets "eth0". Empty if the
  /// rank spoke only to GPUs of its own machine.
  Strings nics{};
  std::optional<bool> gpudirect{};  ///< on every one of those channels
};

/// `log` is all that a process has written, and the communicator began at byte `from` of it.
NcclPath read_nccl_path(std::string_view log, std::size_t from);

/// Without its prefix; empty if there is none.
std::string last_nccl_warning(std::string_view log);

}  // namespace gpuproof::run
