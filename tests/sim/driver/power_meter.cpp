#include "driver/power_meter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "device/executor.h"
#include "machine/condition.h"

namespace sim {
namespace {

constexpr double kIdleWatts = 70;
constexpr double kCappedWatts = 698;  // as under tensor work and a DRAM copy together
constexpr double kLimitWatts = 700;

double watts_under(const std::string& name) {
  constexpr std::pair<const char*, double> kWatts[] = {
      {"gemm_ex", 698},      {"running_sums_fp32", 420}, {"running_sums_fp64", 690},
      {"sweep_shared", 390}, {"mixed_units", 390},  // not measured
      {"sweep_", 480}};
  if (name.find("mma_") != std::string::npos) return running.has_full_width_operands ? 691 : 622;
  for (const auto& [prefix, watts] : kWatts) {
    if (name.starts_with(prefix)) return watts;
  }
  return 130;  // as under host copies
}

}  // namespace

void PowerMeter::add(const std::string& name, double began, double ended) {
  draws_.push_back({began, ended, watts_under(name) - kIdleWatts});
}

void PowerMeter::publish(double now) {
  constexpr double kSecondsBetweenUpdates = 0.1;
  constexpr int kBins = 50;  // in the second
  if (now < published_at_ + kSecondsBetweenUpdates) return;
  published_at_ = now;
  std::erase_if(draws_, [&](const Draw& draw) { return draw.ended < now - 1; });

  std::array<double, kBins> bins{};
  for (const Draw& draw : draws_) {
    const double first = std::clamp((draw.began - now + 1) * kBins, 0.0, double{kBins});
    const double last = std::clamp((draw.ended - now + 1) * kBins, 0.0, double{kBins});
    for (int bin = static_cast<int>(first); bin < last; ++bin)
      bins.at(bin) +=
          draw.watts_above_idle * (std::min(last, bin + 1.0) - std::max<double>(first, bin));
  }
  double mean = 0;
  for (const double watts : bins) mean += std::min(watts, kCappedWatts - kIdleWatts) / kBins;
  set_power_share(gpu_, mean / (kLimitWatts - kIdleWatts));
}

}  // namespace sim
