#pragma once

#include <optional>
#include <string>

#include "collectives/core/units.hpp"

namespace collbench {

/// Small values shared by the ranks of a job, apart from the data path.
class Store {
 public:
  virtual ~Store() = default;

  /// Every rank can see the value once this returns.
  virtual void set(const std::string& key, const std::string& value) = 0;
  /// Waits for the key until the deadline; one that has passed asks without waiting.
  virtual std::optional<std::string> get(const std::string& key, Deadline deadline) = 0;
};

}  // namespace collbench
