// The tables of bench.
#include <algorithm>
#include <cmath>

#include "record/metric.h"
#include "report/views/run_sections.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

struct Scale {
  double factor = 1;
  std::string unit;
};

/// The record's unit, or the next one that spares the row a string of zeros.
Scale scale_for(const MetricRow& row) {
  Scale scale{1, row.unit};
  double largest = 0;
  bool is_users = false;
  for (const Metric* metric : row.metrics) {
    if (metric == nullptr) continue;
    largest = std::max(largest, metric->value);
    is_users = metric->also.has_value();
  }
  for (const auto& [prefix, smaller] : {std::pair('T', 'G'), {'G', 'M'}}) {
    if (largest * scale.factor >= 1 || !scale.unit.starts_with(prefix)) continue;
    scale.factor *= 1000;
    scale.unit[0] = smaller;
  }
  if (largest >= 10000 && scale.unit == "GB/s") scale = {1e-3, "TB/s"};
  if (largest >= 10000 && scale.unit == "ns") scale = {1e-3, "us"};
  if (largest < 1 && scale.unit == "ms") scale = {1e3, "us"};
  if (is_users && largest >= 10000 && row.unit == "us") scale = {1e-3, "ms"};
  if (is_users && largest < 1 && row.unit == "us") scale = {1e3, "ns"};
  return scale;
}

Cell rating_cell(Rating rating) {
  if (rating == Rating::no_reference) return {"no reference", Tone::faint};
  if (rating == Rating::host_limited) return {"host-limited", Tone::faint};
  return rating == Rating::low ? Cell{"low", Tone::warning} : Cell{"normal", Tone::good};
}

Cell spread_cell(const Metric& metric) {
  if (metric.rounds.size() < 2 || metric.value <= 0) return {};
  const auto [least, most] = std::minmax_element(metric.rounds.begin(), metric.rounds.end());
  return {fmt::format("{:.1f}%", 100 * (*most - *least) / metric.value), Tone::faint};
}

Cell share_cell(std::optional<double> share) {
  return {share ? format_share(*share) : ""};
}

/// With room to spare, each GPU has its own shares and rating.
void add_wide_cells(const MetricRow& metrics, double factor, Row& row) {
  const Metric none;
  for (const Metric* metric : metrics.metrics) {
    const Metric& shown = metric != nullptr ? *metric : none;
    row.push_back(metric_cell(metric, factor));
    if (shown.throttled_rounds) row.back().text += '*';
    row.push_back(share_cell(shown.share_of_peak));
    if (metrics.metrics.size() == 1) {
      row.push_back(share_cell(shown.share_at_measured_clock));
      row.push_back(spread_cell(shown));
      const auto& usual = shown.reference_range;
      row.push_back({usual ? format_range(*usual, factor) : "", Tone::faint});
    }
    row.push_back(shown.rating ? rating_cell(*shown.rating) : Cell{});
  }
}

/// Otherwise they share the last two columns, and a low value is marked.
void add_narrow_cells(const MetricRow& metrics, double factor, Row& row) {
  Range shares{INFINITY, 0};
  Rating rating = Rating::no_reference;
  for (const Metric* metric : metrics.metrics) {
    row.push_back(metric_cell(metric, factor));
    if (metric == nullptr) continue;
    row.back().text += metric->rating == Rating::low ? "!" : metric->throttled_rounds ? "*" : "";
    if (const auto share = metric->share_of_peak)
      shares = {std::min(shares.from, *share), std::max(shares.to, *share)};
    if (rating != Rating::low &&
        metric->rating.value_or(Rating::no_reference) != Rating::no_reference)
      rating = *metric->rating;
  }
  Cell& range = row.emplace_back();
  if (shares.from <= shares.to) {
    const std::string least = format_share(shares.from);
    range.text = format_share(shares.to);
    if (least != range.text) range.text = replace_all(least, "%", "-") + range.text;
  }
  row.push_back(rating == Rating::low ? Cell{"! low", Tone::warning} : rating_cell(rating));
}

}  // namespace

Section bench_section(const Record& record) {
  Row wide(1);
  for (const Device& device : record.devices) {
    wide.push_back({device_label(device), Tone::strong});
    const Row more = record.devices.size() == 1
                         ? heading_of({"of peak", "at its clock", "spread", "usual", ""})
                         : heading_of({"of peak", ""});
    wide.insert(wide.end(), more.begin(), more.end());
  }
  Section section{.title = "Metrics",
                  .table = {wide},
                  .narrow_table = {gpu_heading(record)},
                  .layout = Layout::grid,
                  .hides_title = true};
  section.narrow_table.front().push_back({"of peak"});
  bool throttled = false;
  for (const MetricRow& row : metric_rows(record)) {
    const Scale scale = scale_for(row);
    const Row label = {{row.id + " " + scale.unit}};
    add_wide_cells(row, scale.factor, section.table.emplace_back(label));
    add_narrow_cells(row, scale.factor, section.narrow_table.emplace_back(label));
    for (const Metric* metric : row.metrics) {
      if (metric == nullptr) continue;
      add_shared_footnote(*metric, section);
      throttled |= metric->throttled_rounds.has_value();
    }
  }
  if (throttled) section.notices.push_back({Tone::faint, "* ", "throttled in at least one round"});
  return section;
}

void add_curve_sections(const Record& record, std::vector<Section>& sections) {
  struct Curves {
    std::map<std::uint64_t, Row> by_size;
    std::vector<Line> lines;
  };
  Grouped<std::string, Curves> by_title;
  for (const Device& device : record.devices) {
    if (!device.curves) continue;
    for (const Curve& curve : *device.curves) {
      if (curve.points.empty()) continue;
      Curves& curves = by_title[curve.id + " " + curve.unit];
      Line& line = curves.lines.emplace_back(Line{device_label(device)});
      for (const CurvePoint& point : curve.points) {
        line.points.push_back({static_cast<double>(point.bytes), point.value});
        Row& row = curves.by_size[point.bytes];
        row.resize(1 + record.devices.size(), status_cell(nullptr));
        row[0] = {"  " + byte_size(point.bytes)};
        row[1 + (&device - record.devices.data())] = {format_value(point.value)};
      }
    }
  }
  for (const auto& [title, curves] : by_title) {
    Section section{.title = "Against the size of the working set",
                    .table = {gpu_heading(record, title)},
                    .layout = Layout::grid,
                    .curves = {{title, curves.lines}},
                    .hides_title = true};
    for (const auto& [bytes, row] : curves.by_size) section.table.push_back(row);
    sections.push_back(std::move(section));
  }
}

}  // namespace gpuproof::report
