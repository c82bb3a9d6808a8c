#include "reporters/writers/table.hpp"

#include <algorithm>

#include "reporters/writers/wording.hpp"

namespace collbench {

bool shows_failure(const Table& table) {
  return std::ranges::count(table.rows, Tone::bad, &Row::tone) > 0;
}

bool starts_folded(const Table& table) {
  constexpr std::size_t kMostUnfoldedRows = 30;
  return table.rows.size() > kMostUnfoldedRows && !shows_failure(table);
}

void cut_to(Table& table, std::size_t most_rows) {
  if (table.rows.size() <= most_rows) return;
  table.notes.push_back(more_in_json(table.rows.size() - most_rows, "row"));
  std::stable_partition(table.rows.begin(), table.rows.end(),
                        [](const Row& row) { return row.tone == Tone::bad; });
  table.rows.resize(most_rows);
}

}  // namespace collbench
