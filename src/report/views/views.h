// What is said of each kind of result.
#pragma once

#include "analysis/fleet.h"
#include "analysis/lineup.h"
#include "doctor/facts/inspection.h"
#include "record/survey.h"
#include "report/document.h"

namespace gpuproof::report {

using Records = std::vector<Record>;

/// What `list` shows.
struct Listing {
  struct Entry {
    std::string id, summary;
    Strings metrics;
    bool experimental = false;
  };
  struct Images {
    std::string toolkit, kind;
    Strings targets;
  };
  std::vector<Entry> checks{}, benchmarks{}, loads{}, network{};
  std::vector<Images> images{};
};

/// What a live run shows.
Document describe(const Record& record);
/// The runs of one machine: all that each showed, with the details that it left out.
Document describe(const Records& records);
Document describe(const analysis::Comparison& comparison);
Document describe(const analysis::Lineup& lineup);
Document describe(const analysis::Fleet& fleet);
Document describe(const Survey& survey);
Document describe(const doctor::Inspection& inspection);
Document describe(const Listing& listing);

/// The sentences that follow the verdict.
std::string summarise(const Record& record);
std::string summarise(const analysis::Comparison& comparison);
std::string summarise(const analysis::Fleet& fleet);

}  // namespace gpuproof::report
