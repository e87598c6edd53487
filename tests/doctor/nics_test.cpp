#include <gmock/gmock.h>

#include "doctor/rules/nic_peers.h"
#include "record/io.h"
#include "record/rails.h"

namespace gpuproof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Strings kGpus = {"0000:18:00.0", "0000:19:00.0"};

/// On the switch of the GPUs that `near` numbers.
RdmaPort port_near(int number, const std::vector<std::size_t>& near) {
  RdmaPort port{.device = fmt::format("mlx5_{}", number),
                .state = PortState::active,
                .rate_gbps = 400,
                .model = "CX7",
                .firmware = "28.39",
                .pci_bus_id = fmt::format("0000:4{}:00.0", number),
                .pcie_link = PcieLink{5, 16},
                .card_link = PcieLink{5, 16}};
  for (const std::string& gpu : kGpus) port.gpu_distances[gpu] = PciDistance::node;
  for (const std::size_t gpu : near) port.gpu_distances[kGpus[gpu]] = PciDistance::pix;
  return port;
}

/// A NIC for each GPU, and one for storage.
HostNetwork two_rails() {
  return {.ports = {port_near(0, {0}), port_near(1, {1}), port_near(2, {})}};
}

double expected_of_first(const HostNetwork& network, const Strings& gpus = kGpus) {
  return expected_rail_bandwidth(network, kGpus[0], gpus).value_or(0);
}

TEST(Rails, ExpectTheLesserOfThePortAndItsPcieLink) {
  HostNetwork network = two_rails();
  EXPECT_EQ(expected_of_first(network), 50);
  network.ports[0].pcie_link = PcieLink{4, 16};
  EXPECT_NEAR(expected_of_first(network), 31.5, 0.01);
  network.ports[0].rate_gbps.reset();
  EXPECT_FALSE(expected_rail_bandwidth(network, kGpus[0], kGpus));
  EXPECT_FALSE(expected_rail_bandwidth({}, kGpus[0], kGpus));
}

TEST(Rails, DivideAPortAmongTheGpusThatSendAndAddUpAGpusPorts) {
  EXPECT_EQ(expected_of_first({.ports = {port_near(0, {0, 1})}}), 25);
  EXPECT_EQ(expected_of_first({.ports = {port_near(0, {0, 1})}}, {kGpus[0]}), 50);
  EXPECT_EQ(expected_of_first({.ports = {port_near(0, {0, 1}), port_near(1, {0, 1})}}), 50);
  HostNetwork network{.ports = {port_near(0, {0}), port_near(1, {0})}};
  EXPECT_EQ(expected_of_first(network, {kGpus[0]}), 100);
  network.ports[1].pci_bus_id = "0000:40:00.1";
  EXPECT_NEAR(expected_of_first(network, {kGpus[0]}), 63, 0.01) << "one card, on one PCIe link";
}

TEST(Rails, AGpuWhosePortIsDownKeepsItAndBorrowsOthers) {
  HostNetwork network = two_rails();
  network.ports[0].state = PortState::down;
  EXPECT_THAT(port_names(nearest_ports(network, kGpus[0])), ElementsAre("mlx5_0"));
  EXPECT_THAT(port_names(rail_ports(network, kGpus[0])), ElementsAre("mlx5_1", "mlx5_2"));
  EXPECT_THAT(port_names(gpu_ports(network)), ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(Rails, FollowNcclsListOfHcas) {
  const std::map<std::string, std::string> chosen = {{"", "mlx5_1 mlx5_10"},
                                                     {"mlx5_1", "mlx5_1 mlx5_10"},
                                                     {"=mlx5_1", "mlx5_1"},
                                                     {"^=mlx5_1", "mlx5_10"},
                                                     {"^mlx5", ""},
                                                     {"mlx5_1:2", ""},
                                                     {"mlx4,=x,mlx5_10:1", "mlx5_10"}};
  for (const auto& [list, names] : chosen) {
    const HostNetwork network{.ports = {port_near(1, {}), port_near(10, {})},
                              .nccl_settings = {{"NCCL_IB_HCA", list}}};
    EXPECT_EQ(join(port_names(rail_ports(network, kGpus[0])), " "), names) << list;
  }
}

std::vector<doctor::NodeFinding> compare_nodes(const std::vector<HostNetwork>& networks) {
  std::vector<doctor::NodeNics> nodes;
  nodes.reserve(networks.size());
  for (const HostNetwork& network : networks)
    nodes.push_back(
        doctor::nics_of({.name = fmt::format("n{}", nodes.size()), .network = network}, {}));
  return doctor::compare_ports(nodes);
}

HostNetwork with_port_down(std::size_t port) {
  HostNetwork network = two_rails();
  network.ports[port].state = PortState::down;
  return network;
}

TEST(NicPeers, APortThatIsDownOrGoneOnOneNodeFailsThatNode) {
  HostNetwork gone = two_rails();
  gone.ports.erase(gone.ports.begin());
  // The kernel numbers those that are left from zero.
  gone.ports[0].device = "mlx5_0";
  gone.ports[1].device = "mlx5_1";
  for (const HostNetwork& odd : {with_port_down(0), gone}) {
    const auto found = compare_nodes({two_rails(), odd});
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found[0].node, 1U);
    EXPECT_EQ(found[0].finding.verdict, Verdict::fail);
    EXPECT_THAT(found[0].finding.evidence, ElementsAre(HasSubstr("mlx5_0 (0000:40:00.0)")));
  }
}

TEST(NicPeers, WhatIsNoFaultOfOneNodeFailsNone) {
  const HostNetwork down = with_port_down(0);
  EXPECT_THAT(compare_nodes({down}), IsEmpty());
  EXPECT_THAT(compare_nodes({down, down, down}), IsEmpty());
  EXPECT_THAT(compare_nodes({down, down, down, two_rails()}), IsEmpty()) << "one extra cable";
  EXPECT_THAT(compare_nodes({two_rails(), with_port_down(2)}), IsEmpty()) << "storage";
  EXPECT_THAT(compare_nodes({down, with_port_down(1)}), IsEmpty()) << "cabled in another way";
  const auto off_fabric = compare_nodes({two_rails(), two_rails(), {}});
  ASSERT_EQ(off_fabric.size(), 1U);
  EXPECT_FALSE(off_fabric[0].finding.verdict);

  const Host other_model{.product = "other", .network = down};
  EXPECT_THAT(doctor::compare_ports({doctor::nics_of({.network = two_rails()}, {}),
                                     doctor::nics_of(other_model, {})}),
              IsEmpty());
}

TEST(NicPeers, ALowerRateOrANarrowLinkIsAWarning) {
  HostNetwork slow = two_rails();
  slow.ports[0].rate_gbps = 200;
  slow.ports[1].pcie_link = PcieLink{5, 8};
  const auto found = compare_nodes({two_rails(), slow, two_rails()});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].finding.severity, Severity::warning);
  EXPECT_THAT(found[0].finding.evidence,
              ElementsAre("mlx5_0 runs at 200 Gb/s, and its peers at 400", HasSubstr("PCIe 5 x8")));
  slow.ports[0].model = slow.ports[1].model = "CX6";
  EXPECT_THAT(compare_nodes({two_rails(), slow, two_rails()}), IsEmpty());
}

TEST(NicPeers, VersionsThatDifferAreNamedWithTheirHosts) {
  Host host{.name = "a", .network = two_rails()};
  std::vector nodes(2, doctor::nics_of(host, "2.28.9"));
  nodes[1].host = "b";
  EXPECT_THAT(doctor::compare_versions(nodes), IsEmpty());
  host.name = "c";
  host.network->ports[1].firmware = "28.40";
  nodes.push_back(doctor::nics_of(host, "2.21.5"));
  const auto found = doctor::compare_versions(nodes);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(found[0].evidence, ElementsAre("NCCL 2.28.9 on a and b", "NCCL 2.21.5 on c"));
  EXPECT_EQ(found[1].evidence.back(), "CX7: 28.40 on c");
}

std::optional<Finding> after_errors(const char* command, const char* counter, std::uint64_t count) {
  Record record{.command = command, .seconds = 60, .host = {.network = two_rails()}};
  RdmaPort& port = record.host.network->ports[1];
  port.errors_before = {{counter, 7}};
  port.errors_after = PortCounters{{counter, count}};
  doctor::Findings findings;
  doctor::add_nic_findings(record, findings);
  return findings.empty() ? std::nullopt : std::optional(findings.front());
}

TEST(NicRules, OnlyErrorsOfTheLinkDuringTheRunCount) {
  const Finding flap = after_errors("network", "link_downed", 8).value();
  EXPECT_EQ(flap.verdict, Verdict::fail);
  EXPECT_THAT(flap.evidence, ElementsAre("mlx5_1: link_downed rose by 1"));
  EXPECT_FALSE(after_errors("network", "link_downed", 7));
  EXPECT_FALSE(after_errors("network", "link_downed", 0)) << "it was reset";
  EXPECT_FALSE(after_errors("network", "local_ack_timeout_err", 900)) << "a dead peer does that";
  EXPECT_FALSE(after_errors("network", "symbol_error", 10));
  EXPECT_EQ(after_errors("network", "symbol_error", 90).value().severity, Severity::warning);
  for (const char* gate : {"verify", "bench", "stress"}) {
    const Finding finding = after_errors(gate, "link_downed", 8).value();
    EXPECT_TRUE(finding.severity == Severity::info && !finding.verdict) << gate;
  }
}

TEST(Redaction, RemovesAddressesAndKeepsWhatLooksLikeThem) {
  for (const std::string address :
       {"a088:c203:00ab:cdef", "fe80:0000:0000:0000:a288:c203:00ab:cdef", "::ffff:10.1.2.3",
        "b8:3f:d2:00:11:22", "fe80::ba3f:d2ff:fe00:1122", "10.1.2.3:29500"})
    EXPECT_EQ(without_addresses("to " + address + "."), "to REDACTED.");
  EXPECT_EQ(without_addresses("peer 10.1.2.3<4242> on lo:10.1.2.4<0>"),
            "peer REDACTED<4242> on lo:REDACTED<0>");
  for (const char* text : {"cuDNN 9.1.0.70", "0000:18:00.0", "2026-01-31T12:00:00Z",
                           "c10::add<float> and std::bad_alloc", "/opt/9.1.0.70:/lib", "a: b. :"})
    EXPECT_EQ(without_addresses(text), text);
}

}  // namespace
}  // namespace gpuproof
