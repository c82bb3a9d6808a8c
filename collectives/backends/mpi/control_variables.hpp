#pragma once

#include <map>
#include <optional>
#include <string>

namespace collbench {

/// The library's settings, through MPI's tool interface (MPI_T). It must end before MPI does.
class ControlVariables {
 public:
  ControlVariables();
  ControlVariables(const ControlVariables&) = delete;
  ControlVariables& operator=(const ControlVariables&) = delete;
  ~ControlVariables();

  bool has(const std::string& name) const;
  /// Empty for a variable that does not exist, like the three below.
  std::string description(const std::string& name) const;
  std::map<int, std::string> choices(const std::string& name) const;
  std::optional<int> number(const std::string& name) const;
  std::string text(const std::string& name) const;

  /// Throws EnvironmentError.
  void set(const std::string& name, int value);
  /// Undoes every `set`.
  void restore();

 private:
  std::map<std::string, int> originals_;
};

}  // namespace collbench
