#include "collectives/measure/measurement.hpp"

#include "collectives/workloads/collective.hpp"

namespace collbench {

Result unmeasured_result(const Case& the_case, const Layout& layout) {
  Result result{.key = key_of(the_case, layout.name), .group_size = largest_group(layout)};
  result.case_id = case_id(result.key);
  if (the_case.collective->extent != nullptr) {
    result.count = the_case.collective->extent(the_case, largest_group(layout)).count;
  }
  return result;
}

}  // namespace collbench
