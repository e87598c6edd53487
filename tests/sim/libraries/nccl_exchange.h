// One rank of a communicator between processes. The ranks meet, and move their bytes, through files
// in a folder that the unique id names. A rank holds a lock on its file for as long as it is there.
#pragma once

#include <nccl.h>

#include <span>

#include "libraries/nccl_network.h"

namespace sim {

/// The process must live until all have joined.
ncclUniqueId make_unique_id();

class Exchange {
 public:
  Exchange(const ncclUniqueId& id, int rank, int size, const RankInfo& info);
  Exchange(const Exchange&) = delete;
  ~Exchange() { leave(); }

  /// ncclInProgress until all have joined.
  ncclResult_t join_status();
  const std::vector<RankInfo>& ranks() const { return ranks_; }
  /// What the first collective makes of the ranks' networks.
  ncclResult_t connect();

  /// Begins the next operation. All ranks must give the same signature.
  void publish(const std::string& signature, std::span<const unsigned> words);
  /// ncclInProgress until all have published; ncclRemoteError if one that has not is gone.
  ncclResult_t operation_status();
  /// Of what that rank has published.
  std::vector<unsigned> read(int from, std::size_t first, std::size_t count) const;

  void leave();

 private:
  std::string rank_file(int rank) const;
  std::string operation_file(int operation, int rank) const;

  std::string folder_;
  int rank_;
  int size_;
  int lock_ = -1;
  std::vector<RankInfo> ranks_;  // the first few, until all have joined
  bool is_connected_ = false;
  int operation_ = 0;
  std::string signature_;
  int published_ = 0;  // how many of the first ranks are known to have
};

}  // namespace sim
