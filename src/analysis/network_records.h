#pragma once

#include "record/record.h"

namespace gpuproof::analysis {

/// Puts the result of a run of `network` together again from its nodes' records.
class ClusterAssembler {
 public:
  void add(const Record& record);

  /// That of the latest run. Nothing if a record was of another command, or of a machine that the
  /// latest run did not have.
  std::optional<Cluster> latest() const;

 private:
  struct Run {
    Cluster cluster{};
    bool is_whole = false;  ///< it comes from a node that took part to the end
  };

  std::map<std::string, Run> runs_;
  Strings hosts_;
  bool has_others_ = false;
};

}  // namespace gpuproof::analysis
