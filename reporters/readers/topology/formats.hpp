#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/core/errors.hpp"
#include "collectives/results/topology.hpp"

// The readers behind `parse_topology`.
namespace collbench::topology_files {

/// A trimmed line that is neither empty nor a comment.
struct Line {
  std::size_t number = 0;
  std::string_view text;
};

/// `parse_topology` puts the file's name before the message.
class BadLine : public UsageError {
 public:
  template <class... Args>
  BadLine(const Line& line, fmt::format_string<Args...> format, Args&&... args)
      : UsageError("line {}: {}", line.number, fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The start of a user's text, in quotes, for a message.
std::string excerpt(std::string_view text);

/// The trimmed pieces between any of the separators. Double quotes or square brackets keep a piece
/// together.
std::vector<std::string> pieces_of(std::string_view text, std::string_view separators);

/// Those that are not empty.
std::vector<std::string> words_of(std::string_view text, std::string_view separators = " \t");

/// Expands the host lists of one file, up to a limit for all of them together.
class HostLists {
 public:
  std::vector<std::string> expand(std::string_view list, const Line& line);

 private:
  std::size_t names_ = 0;
};

bool is_slurm_line(const Line& line);
Topology read_slurm(std::span<const Line> lines);

bool is_ibnetdiscover_line(const Line& line);
Topology read_ibnetdiscover(std::span<const Line> lines);

Topology read_kubernetes_nodes(std::string_view text, const std::string& source);

Topology read_host_table(std::span<const Line> lines);

}  // namespace collbench::topology_files
