#include <gtest/gtest.h>
#include <nccl.h>

#include "abi.h"
#include "cuda/library_search.h"
#include "cuda/nccl.h"
#include "run/nccl_log.h"
#include "step/collective_types.h"

namespace gpuproof {
namespace {

TEST(Abi, Nccl) {
  EXPECT_ALIKE(Nccl::get_version, ncclGetVersion);
  EXPECT_ALIKE(Nccl::start_all, ncclCommInitAll);
  EXPECT_ALIKE(Nccl::abort, ncclCommAbort);
  EXPECT_ALIKE(Nccl::group_start, ncclGroupStart);
  EXPECT_ALIKE(Nccl::group_end, ncclGroupEnd);
  EXPECT_ALIKE(Nccl::all_reduce, ncclAllReduce);
  EXPECT_EQ(Nccl::kUint32, ncclUint32);
  EXPECT_EQ(Nccl::kSum, ncclSum);
  EXPECT_EQ(Nccl::kMax, ncclMax);
}

TEST(Abi, NcclBetweenProcesses) {
  EXPECT_ALIKE(Nccl::make_id, ncclGetUniqueId);
  EXPECT_ALIKE(Nccl::start_rank, ncclCommInitRank);
  EXPECT_ALIKE(Nccl::start_rank_with, ncclCommInitRankConfig);
  EXPECT_ALIKE(Nccl::async_error, ncclCommGetAsyncError);
  EXPECT_ALIKE(Nccl::destroy, ncclCommDestroy);
  EXPECT_ALIKE(Nccl::all_gather, ncclAllGather);
  EXPECT_ALIKE(Nccl::send, ncclSend);
  EXPECT_ALIKE(Nccl::receive, ncclRecv);
  EXPECT_EQ(Nccl::kRemoteError, ncclRemoteError);
  EXPECT_EQ(Nccl::kInProgress, ncclInProgress);
  EXPECT_EQ(Nccl::kFirstWithSend, NCCL_VERSION(2, 7, 0));
  EXPECT_EQ(Nccl::kFirstWithConfig, NCCL_VERSION(2, 14, 0));
  EXPECT_EQ(sizeof(Nccl::UniqueId), sizeof(ncclUniqueId));

  const ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
  EXPECT_EQ(Nccl::Config().magic, theirs.magic);
  EXPECT_EQ(Nccl::Config().undefined, theirs.cgaClusterSize);
  EXPECT_EQ(offsetof(Nccl::Config, version), offsetof(ncclConfig_t, version));
  EXPECT_EQ(offsetof(Nccl::Config, blocking), offsetof(ncclConfig_t, blocking));
  EXPECT_EQ(sizeof(Nccl::Config), offsetof(ncclConfig_t, minCTAs));
}

TEST(Collectives, AreCountedAsNcclTestsCountsThem) {
  EXPECT_EQ(bus_factor(Collective::all_reduce, 2), 1);
  EXPECT_EQ(bus_factor(Collective::all_reduce, 8), 1.75);
  EXPECT_EQ(bus_factor(Collective::all_gather, 8), 0.875);
  EXPECT_EQ(bus_factor(Collective::all_to_all, 4), 0.75);
}

TEST(Collectives, RiseFromEightBytesToTheLargest) {
  using Sizes = std::vector<std::uint64_t>;
  EXPECT_EQ(sweep_sizes(100 << 10), (Sizes{8, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 100 << 10}));
  EXPECT_EQ(brief_sizes(512 << 20), (Sizes{8, 16 << 20, 64 << 20, 256 << 20, 512 << 20}));
}

std::string as_logged(const Strings& messages) {
  std::string log;
  for (const std::string& message : messages) log += "n1:7:9 [0] NCCL INFO " + message + "\n";
  return log;
}

std::string path_in(const Strings& messages, std::size_t from = 0) {
  const run::NcclPath path = run::read_nccl_path(as_logged(messages), from);
  const auto word = [](std::optional<bool> fact) { return fact ? (*fact ? "yes" : "no") : "?"; };
  return fmt::format("{} [{}] rdma {} gpudirect {}", path.network, join(path.nics, " "),
                     word(path.rdma), word(path.gpudirect));
}

constexpr const char* kTwoNics =
    "NET/IB : Using [0]mlx5_0:1/IB/SHARP [1]mlx5_3:1/RoCE [RO]; OOB eth0:10.0.0.1<0>";

TEST(NcclLog, NamesThePathInEachRelease) {
  EXPECT_EQ(path_in({kTwoNics, "Ring 00 : 0 -> 1 [send] via NET/IB/1/GDRDMA"}),
            "IB [mlx5_3] rdma yes gpudirect yes");
  EXPECT_EQ(path_in({kTwoNics, "Using network IBext_v8",
                     "Channel 00/1 : 0[0] -> 9[1] [send] via NET/IBext_v8/1(3)/GDRDMA(PCI)/Shared",
                     "Channel 01/0 : 9[1] -> 0[0] [receive] via NET/IBext_v8/0"}),
            "IBext_v8 [mlx5_3 mlx5_0] rdma yes gpudirect no");
  EXPECT_EQ(
      path_in({kTwoNics, "NET/Socket : Using [0]lo:127.0.0.1<0> [1]ib0:fe80::1%ib0<0>",
               "Using network Socket", "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/1"}),
      "Socket [ib0] rdma no gpudirect no");
}

TEST(NcclLog, NamesBothPortsOfAFusedNic) {
  const char* channel = "Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/2/GDRDMA";
  EXPECT_EQ(path_in({"NET/IB : Using [2]={[2] mlx5_2:1/IB, [3] mlx5_3:1/IB} [4]mlx5_4:1/IB ; OOB e",
                     channel}),
            "IB [mlx5_2 mlx5_3] rdma yes gpudirect yes");
  EXPECT_EQ(
      path_in({kTwoNics, "NET/IB : GPU Direct RDMA Enabled for HCA 2 'mlx5_0+mlx5_3'", channel}),
      "IB [mlx5_0 mlx5_3] rdma yes gpudirect yes");
}

TEST(NcclLog, JudgesLibfabricByItsProvider) {
  EXPECT_EQ(path_in({"NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)",
                     "NET/Libfabric : GPU Direct RDMA Enabled for HCA 1 'rdmap87s0'",
                     "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Libfabric/1/GDRDMA"}),
            "Libfabric [rdmap87s0] rdma yes gpudirect yes");
  EXPECT_EQ(path_in({"NET/OFI Selected Provider is tcp;ofi_rxm (found 2 nics)",
                     "Ring 00 : 7 -> 8 [receive] via NET/AWS Libfabric/0"}),
            "AWS Libfabric [] rdma no gpudirect no");
}

TEST(NcclLog, ClaimsNothingThatItDoesNotSay) {
  EXPECT_EQ(path_in({}), " [] rdma ? gpudirect ?");
  EXPECT_EQ(path_in({"Using network FasTrak", "Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM",
                     "Channel 00/0 : 0[0] -> 1[0] [send] via NET/"}),
            "FasTrak [] rdma ? gpudirect ?");
  const Strings earlier = {kTwoNics, "Using network IB", "Ring 00 : 0 -> 1 [send] via NET/IB/1"};
  EXPECT_EQ(path_in(earlier, as_logged(earlier).size()), "IB [] rdma yes gpudirect ?");
}

TEST(NcclLog, HasTheLastWarning) {
  EXPECT_EQ(run::last_nccl_warning("\nn1:7:9 [0] a.cc:1 NCCL WARN first\n\nn1:7:9 [0] b.cc:2 NCCL "
                                   "WARN second\n" +
                                   as_logged({"b.cc:3 -> 2"})),
            "second");
  EXPECT_EQ(run::last_nccl_warning(as_logged({kTwoNics})), "");
}

TEST(RealNccl, HasOurFunctionsAndGivesItsVersion) {
  const auto examine = [] {
    const Nccl nccl(find_libraries(GPUPROOF_DEPS "/libraries", std::nullopt).paths.at("nccl"));
    EXPECT_EQ(nccl.missing(), Strings{});
    EXPECT_EQ(nccl.facts().version, fmt::format("{}.{}.{}", NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH));
    EXPECT_EQ(nccl.last_error(), "");
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(examine(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gpuproof
