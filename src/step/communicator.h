// This process's ranks of an NCCL communicator: all of them within a machine, or one of several
// machines'.
#pragma once

#include <functional>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/nccl.h"
#include "util/time.h"

namespace gpuproof {

class Communicator {
 public:
  struct Member {
    Gpu* gpu = nullptr;
    int rank = 0;
    Nccl::Communicator handle = nullptr;
  };

  explicit Communicator(const Nccl& library) : nccl(library) {}
  Communicator(const Communicator&) = delete;
  /// Aborts, which also ends a kernel that waits for a peer. So it must go before any buffer, whose
  /// release would wait for that kernel.
  ~Communicator();

  const Nccl& nccl;

  /// From now on a wait that outlasts it throws Failure. A call that blocks is left to the
  /// supervisor, as all do before NCCL 2.14.
  void set_deadline(double seconds);

  void join_all(const std::vector<Gpu*>& gpus);
  void join(Gpu& gpu, const Nccl::UniqueId& id, int rank, int size);
  /// Unlike an abort, it lets what is still on its way reach the peers.
  void leave();

  const std::vector<Member>& members() const { return members_; }
  int size() const { return size_; }
  bool spans_processes() const { return std::ssize(members_) < size_; }

  /// Calls `post` for each member within one group, and returns once the work is on the streams.
  void launch(const std::function<void(const Member&)>& post) const;
  /// Waits for each member's stream. Throws what NCCL reports meanwhile, such as a peer's death.
  void synchronize() const;

 private:
  /// Throws the error that NCCL has met, if any. True while it is still busy with the last call.
  bool check_status() const;
  void wait_until(const std::function<bool()>& is_done, const char* what) const;

  std::vector<Member> members_;
  int size_ = 0;
  std::optional<Instant> deadline_;
  double allowed_seconds_ = 0;
};

/// Throws Skip if the error says nothing of the GPUs or their links, and else Failure.
[[noreturn]] void explain_nccl_error(const Nccl& nccl, const CallError& error,
                                     const std::vector<Gpu*>& gpus);

}  // namespace gpuproof
