#include "libraries/nccl_exchange.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "machine/faults.h"

namespace sim {
namespace {

using Signature = std::array<char, 64>;

Signature padded(const std::string& signature) {
  Signature bytes{};
  signature.copy(bytes.data(), bytes.size());
  return bytes;
}

/// It appears whole and already locked. Returns the descriptor that holds the lock.
int write_locked(const std::string& path, std::span<const std::byte> head,
                 std::span<const std::byte> body = {}) {
  const std::string draft = path + ".draft";
  const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0 || ::flock(file, LOCK_EX) != 0 ||
      ::write(file, head.data(), head.size()) != std::ssize(head) ||
      (!body.empty() && ::write(file, body.data(), body.size()) != std::ssize(body)) ||
      std::rename(draft.c_str(), path.c_str()) != 0)
    throw Error{ncclSystemError};
  return file;
}

bool read_at(const std::string& path, std::size_t offset, void* into, std::size_t bytes) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const ssize_t got = ::pread(file, into, bytes, static_cast<off_t>(offset));
  ::close(file);
  return got == static_cast<ssize_t>(bytes);
}

bool is_held(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool held = ::flock(file, LOCK_SH | LOCK_NB) != 0;
  ::close(file);
  return held;
}

ncclResult_t refuse(ncclResult_t status, const std::string& message) {
  warn(message);
  return status;
}

}  // namespace

ncclUniqueId make_unique_id() {
  ::mkdir(fabric_directory().c_str(), 0700);
  std::string folder = fabric_directory() + "/nccl-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw Error{ncclSystemError};
  write_locked(folder + "/root", {});
  // A real one is no text either.
  ncclUniqueId id;
  std::memset(id.internal, 0xe7, sizeof id.internal);
  id.internal[0] = 0;
  folder.copy(id.internal + sizeof id.internal - 6, 6, folder.size() - 6);
  return id;
}

Exchange::Exchange(const ncclUniqueId& id, int rank, int size, const RankInfo& info)
    : folder_(fabric_directory() + "/nccl-" + std::string(id.internal + sizeof id.internal - 6, 6)),
      rank_(rank),
      size_(size) {
  // With nobody listening, or for an id that has been used, it goes on trying.
  if (is_held(folder_ + "/root") && ::access(rank_file(rank).c_str(), F_OK) != 0)
    lock_ = write_locked(rank_file(rank), std::as_bytes(std::span(&info, 1)));
}

std::string Exchange::rank_file(int rank) const {
  return folder_ + "/rank-" + std::to_string(rank);
}

std::string Exchange::operation_file(int operation, int rank) const {
  return rank_file(rank) + "-operation-" + std::to_string(operation);
}

ncclResult_t Exchange::join_status() {
  if (lock_ < 0) return ncclInProgress;
  while (std::ssize(ranks_) < size_) {
    RankInfo info;
    if (!read_at(rank_file(static_cast<int>(ranks_.size())), 0, &info, sizeof info))
      return ncclInProgress;
    ranks_.push_back(info);
  }
  const RankInfo& own = ranks_[rank_];
  for (int peer = 0; peer < size_; ++peer) {
    const RankInfo& other = ranks_[peer];
    if (other.version != own.version) {
      return refuse(ncclInvalidUsage,
                    "Mismatched NCCL version detected : rank " + std::to_string(peer) +
                        " version " + std::to_string(other.version) + " rank " +
                        std::to_string(rank_) + " version " + std::to_string(own.version));
    }
    if (peer != rank_ && other.host == own.host && other.gpu == own.gpu) {
      return refuse(ncclInvalidUsage, "Duplicate GPU detected : rank " + std::to_string(rank_) +
                                          " and rank " + std::to_string(peer) +
                                          " both on CUDA device 18000");
    }
  }
  return ncclSuccess;
}

ncclResult_t Exchange::connect() {
  if (is_connected_) return ncclSuccess;
  log_channels(ranks_, rank_);
  // Each rank chooses its network alone, and they do not understand one another.
  for (const RankInfo& other : ranks_) {
    if (other.rdma != ranks_[rank_].rdma)
      return refuse(ncclInternalError, "socketFinalizeAccept: wrong type 3 != 4");
  }
  is_connected_ = true;
  return ncclSuccess;
}

void Exchange::publish(const std::string& signature, std::span<const unsigned> words) {
  // Every rank has begun the last operation, and so has read the one before.
  ::unlink(operation_file(operation_ - 1, rank_).c_str());
  signature_ = signature;
  published_ = 0;
  const Signature head = padded(signature);
  ::close(write_locked(operation_file(++operation_, rank_), std::as_bytes(std::span(head)),
                       std::as_bytes(words)));
}

ncclResult_t Exchange::operation_status() {
  // Ranks that are out of step wait for ever.
  const auto has_published = [&](int rank) {
    Signature theirs;
    return read_at(operation_file(operation_, rank), 0, &theirs, sizeof theirs) &&
           theirs == padded(signature_);
  };
  while (published_ < size_ && has_published(published_)) ++published_;
  if (published_ == size_) return ncclSuccess;
  // As in a ring, a rank hears only of the peer that it waits for.
  if (const int rank = published_; !is_held(rank_file(rank)) && !has_published(rank)) {
    return refuse(nccl_version_code() >= NCCL_VERSION(2, 13, 0) ? ncclRemoteError : ncclSystemError,
                  std::string("socketProgress: Connection closed by remote peer ") +
                      ranks_[rank].host.data() + "<40000>");
  }
  // The peer may be waiting for this processor.
  ::usleep(2000);
  return ncclInProgress;
}

std::vector<unsigned> Exchange::read(int from, std::size_t first, std::size_t count) const {
  std::vector<unsigned> words(count);
  if (!read_at(operation_file(operation_, from), sizeof(Signature) + first * sizeof(unsigned),
               words.data(), count * sizeof(unsigned)))
    throw Error{ncclInternalError};
  if (ranks_[from].corrupts && ranks_[from].host != ranks_[rank_].host) words[count / 2] ^= 4;
  return words;
}

void Exchange::leave() {
  if (lock_ >= 0) ::close(lock_);
  lock_ = -1;
}

}  // namespace sim
