// The user's NCCL, from 2.4 on. tests/cuda/abi_test.cpp holds these types against NVIDIA's header.
#pragma once

#include <cuda.h>

#include <array>
#include <climits>

#include "cuda/api.h"
#include "record/record.h"

namespace gpuproof {

class Nccl : public Api {
 public:
  using Communicator = struct NcclCommunicator*;
  static constexpr int kUint32 = 3;
  static constexpr int kSum = 0;
  static constexpr int kMax = 2;
  static constexpr int kRemoteError = 6;
  static constexpr int kInProgress = 7;
  static constexpr int kFirstWithSend = 2700;
  static constexpr int kFirstWithConfig = 21400;

  struct UniqueId {
    std::array<char, 128> bytes{};
  };
  /// As 2.14 has it. Later releases go by its size and version, and default the rest.
  struct Config {
    std::size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef;
    unsigned version = kFirstWithConfig;
    int blocking = 0;
    int undefined = INT_MIN;  ///< where they have their next field
  };

  /// For a call that a non-blocking communicator only begins.
  template <class Function, class... Arguments>
  static void begin(const Function& call, Arguments... arguments) {
    if (const int status = call.unchecked(arguments...); status != kInProgress) call.check(status);
  }

  explicit Nccl(const std::string& path) : Api(Component::nccl, path) {}

  int version_code() const {
    int code = 0;
    get_version(&code);
    return code;
  }

  Library facts() const {
    const int code = version_code();
    // The major version's place moved in 2.9.
    const int major_unit = code < 10000 ? 1000 : 10000;
    return {path(),
            fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100)};
  }

  /// What it last warned of. Its status codes say little.
  std::string last_error() const {
    return get_last_error_ ? get_last_error_.unchecked(nullptr) : "";
  }

  Call<int (*)(int*)> get_version{this, "ncclGetVersion"};
  Call<int (*)(Communicator*, int, const int*)> start_all{this, "ncclCommInitAll"};
  Call<int (*)(UniqueId*)> make_id{this, "ncclGetUniqueId"};
  Call<int (*)(Communicator*, int, UniqueId, int)> start_rank{this, "ncclCommInitRank"};
  Call<int (*)(Communicator*, int, UniqueId, int, Config*)> start_rank_with{
      this, "ncclCommInitRankConfig"};
  Call<int (*)(Communicator, int*)> async_error{this, "ncclCommGetAsyncError"};
  Call<int (*)(Communicator)> destroy{this, "ncclCommDestroy"};
  /// Unlike ncclCommDestroy, it does not wait for the other ranks.
  Call<int (*)(Communicator)> abort{this, "ncclCommAbort"};
  Call<int (*)()> group_start{this, "ncclGroupStart"};
  Call<int (*)()> group_end{this, "ncclGroupEnd"};
  Call<int (*)(const void*, void*, std::size_t, int, int, Communicator, CUstream)> all_reduce{
      this, "ncclAllReduce"};
  Call<int (*)(const void*, void*, std::size_t, int, Communicator, CUstream)> all_gather{
      this, "ncclAllGather"};
  Call<int (*)(const void*, std::size_t, int, int, Communicator, CUstream)> send{this, "ncclSend"};
  Call<int (*)(void*, std::size_t, int, int, Communicator, CUstream)> receive{this, "ncclRecv"};

 private:
  const char* status_name(int status) const override {
    return get_error_string_ ? get_error_string_.unchecked(status) : nullptr;
  }

  Call<const char* (*)(int)> get_error_string_{this, "ncclGetErrorString"};
  Call<const char* (*)(Communicator)> get_last_error_{this, "ncclGetLastError"};  // from 2.13
};

}  // namespace gpuproof
