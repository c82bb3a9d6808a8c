#include "collectives/workloads/case.hpp"

#include <fmt/format.h>

#include "collectives/workloads/collective.hpp"

namespace collbench {

CaseKey key_of(const Case& the_case, const std::string& layout) {
  const Collective& collective = *the_case.collective;
  CaseKey key{.collective = std::string(collective.name), .layout = layout};
  if (the_case.op) {
    key.op = name_of(*the_case.op);
    key.data = name_in(kDataKinds, the_case.data);
  }
  if (collective.takes(kType)) {
    key.dtype = name_of(the_case.type);
    key.in_place = the_case.in_place;
  }
  if (collective.extent != nullptr) key.bytes = the_case.bytes;
  if (collective.takes(kRoot)) key.root = the_case.root;
  if (collective.takes(kOneWay)) key.mode = fmt::format("to_{}", the_case.receiver);
  if (!the_case.strategy.empty()) key.strategy = the_case.strategy;
  if (collective.takes(kSkew)) key.skew = name_in(kSkews, the_case.skew);
  if (the_case.bucket_bytes != 0) key.bucket_bytes = the_case.bucket_bytes;
  if (the_case.model != nullptr) key.model = the_case.model->name;
  key.misalign = the_case.misalign;
  key.graph = the_case.graph;
  key.registered = the_case.registration != Registration::none;
  key.symmetric = the_case.registration == Registration::symmetric;
  return key;
}

}  // namespace collbench
