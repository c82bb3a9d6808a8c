#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

/// What the most severe finding about a switch or a rail says. Plain if there is none.
struct Blame {
  Tone tone = Tone::plain;
  std::string text;
};

/// By the name of each switch or rail that is the subject of an error or a warning.
std::map<std::string, Blame> blame_by_name(const Report& report, SubjectType type);

struct Leaf {
  std::string name;  // in an inferred topology, the list of its hosts
  std::size_t hosts = 0;
  std::optional<int> uplinks;
  Blame blame;  // also for a switch above it
};

/// The leaves of a report's topology, numbered so that those of one pod are together.
class Leaves {
 public:
  explicit Leaves(const Report& report);

  const std::vector<Leaf>& all() const { return leaves_; }

  /// One for each rail, or fewer, in ascending order.
  const std::vector<std::size_t>& of_host(const std::string& host) const;
  /// The rank's leaf; or else the host's, if it has only one.
  std::optional<std::size_t> of_end(const std::string& host, std::optional<int> rank) const;

  /// Orders hosts by their leaves. Those with none come last.
  bool comes_before(const std::string& first_host, const std::string& second_host) const;
  /// "leaf[1-8]".
  std::string name_of(std::span<const std::size_t> leaves) const;

 private:
  std::vector<Leaf> leaves_;
  std::unordered_map<std::string, std::vector<std::size_t>> by_host_;
  std::unordered_map<int, std::optional<std::size_t>> by_rank_;
  bool is_inferred_ = false;
};

}  // namespace collbench
