#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "collectives/results/result.hpp"

namespace collbench::logs {

/// The rows of one test. Rows of one case, as repeated sweeps give, become the samples of one
/// result, which has the worst of their statuses.
class CaseTable {
 public:
  void add(Result row);

  const std::vector<Result>& results() const { return results_; }
  std::vector<Result> take();

 private:
  std::vector<Result> results_;
  std::unordered_map<std::string, std::size_t> index_by_id_;
};

}  // namespace collbench::logs
