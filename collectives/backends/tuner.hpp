#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/core/errors.hpp"

namespace collbench {

/// One way in which a library can run a collective.
struct Algorithm {
  std::string name;                             // unique for its collective
  std::map<std::string, std::string> settings;  // the variables that force it in another program
  std::optional<std::string> reason_to_skip;
  int number = 0;  // the library's own
  int segment_bytes = 0;
};

/// Both sizes are included, and are those of a case.
struct AlgorithmRule {
  Primitive primitive;
  int group_size = 0;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = 0;
  Algorithm algorithm;
};

struct RulesFile {
  std::string text;
  std::string flags;  // that make the library read it
};

/// The forced algorithm cannot run this call. Nothing was sent, and the communicator still works.
class AlgorithmRefused : public CommunicationError {
 public:
  using CommunicationError::CommunicationError;
};

/// Chooses among a library's algorithms while it runs. All ranks make the same calls.
class Tuner {
 public:
  virtual ~Tuner() = default;

  /// Empty where the library has no choice to make.
  virtual std::vector<Algorithm> algorithms(Primitive primitive) = 0;

  /// Until `restore`, this holds for communicators that are made now, and for the calls on them.
  /// Returns a name: a communicator that was made under the same name serves as well.
  virtual std::string force(Primitive primitive, const Algorithm& algorithm) = 0;
  virtual void restore() = 0;

  /// Parts of the library that may take a call before the forced algorithm gets it.
  virtual std::vector<std::string> overriding_components() { return {}; }

  /// The rules are sorted and do not overlap. Empty for a library that reads no such file.
  virtual std::optional<RulesFile> rules_file(std::span<const AlgorithmRule> /*rules*/,
                                              const std::string& /*path*/) {
    return std::nullopt;
  }
};

}  // namespace collbench
