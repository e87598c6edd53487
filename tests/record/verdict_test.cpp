#include "verdict/verdict.h"
#include "record/queries.h"

#include <gtest/gtest.h>

#include <random>

#include "record/names.h"

namespace gpuproof {
namespace {

TEST(Verdict, APassNeedsWorkOnEveryGpuAndNothingAgainstIt) {
  std::mt19937 random(6);
  int passes = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Record record;
    record.devices.resize(random() % 3);
    bool deserved = !record.devices.empty();
    for (Device& device : record.devices) {
      device.checks = {{.id = kContextCheck}};
      bool worked = false;
      for (auto more = random() % 4; more > 0; --more) {
        Check check{.id = "x", .status = static_cast<Status>(random() % names_of(Status{}).size())};
        if (check.status == Status::skip)
          check.skip_reason = random() % 2 == 0 ? SkipReason::library_absent : SkipReason::busy;
        worked |= check.status == Status::pass || check.status == Status::warn;
        if (random() % 4 == 0) check.advisory = true;
        deserved &=
            is_advisory(check) || (check.status != Status::fail && check.status != Status::error &&
                                   check.skip_reason != SkipReason::busy);
        device.checks.push_back(check);
      }
      deserved &= worked;
    }
    verdict::decide_verdicts(record);
    ASSERT_EQ(record.verdict == Verdict::pass, deserved);
    passes += deserved ? 1 : 0;
  }
  EXPECT_GT(passes, 100);
}

Record judged_under_strict(const Check& check, std::vector<Xid> xids = {}) {
  Record record{.command = "verify", .request = {.strict = true}};
  record.devices.push_back({.uuid = "GPU-1", .pci_bus_id = "0000:01:00.0"});
  record.devices[0].checks = {{.id = kContextCheck}, {.id = "kernel.native"}, check};
  record.xids = std::move(xids);
  verdict::judge_record(record);
  return record;
}

TEST(Verdict, NoRuleMakesAFindingOfAnAdvisoryFailure) {
  for (std::size_t cause = 0; cause < names_of(FailureCause{}).size(); ++cause) {
    Check check{.id = "x.y", .status = Status::fail, .cause = static_cast<FailureCause>(cause)};
    EXPECT_EQ(judged_under_strict(check).verdict, Verdict::fail);
    check.advisory = true;
    EXPECT_EQ(judged_under_strict(check).verdict, Verdict::pass) << name_of(*check.cause);
  }
}

TEST(Verdict, AnAdvisoryHangExplainsItsOwnXidsAndNoOthers) {
  const Check hang{
      .id = "x.y", .status = Status::fail, .cause = FailureCause::timeout, .advisory = true};
  const auto verdict_with = [](const Check& check, int code) {
    return judged_under_strict(check,
                               {{.pci_bus_id = "0000:01:00.0", .code = code, .during_run = true}})
        .verdict;
  };
  EXPECT_EQ(verdict_with(hang, 13), Verdict::pass);
  EXPECT_EQ(verdict_with(hang, 109), Verdict::pass);
  EXPECT_EQ(verdict_with(hang, 48), Verdict::fail);
  EXPECT_EQ(verdict_with({.id = "x.y"}, 109), Verdict::fail);
}

}  // namespace
}  // namespace gpuproof
