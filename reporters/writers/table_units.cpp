#include "reporters/writers/table_units.hpp"

#include "collectives/core/figures.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {

std::string TableUnits::time(std::optional<double> time_us) const {
  return are_fixed ? format_microseconds(time_us) : format_time(time_us);
}

std::string TableUnits::bandwidth(std::optional<double> gbytes_s) const {
  return are_fixed ? format_bandwidth(gbytes_s) : format_speed(gbytes_s);
}

std::string TableUnits::size(std::uint64_t bytes) const {
  return are_fixed ? format_size(bytes) : format_nominal_size(bytes);
}

}  // namespace collbench
