#include "collectives/results/result.hpp"

#include <fmt/format.h>

#include <cmath>

namespace collbench {

std::string case_id(const CaseKey& key) {
  std::string id = key.collective;
  if (key.op) id += "/" + *key.op;
  if (key.dtype) id += "/" + *key.dtype;
  if (key.bytes) id += fmt::format("/{}", *key.bytes);
  if (key.in_place) id += *key.in_place ? "/in" : "/out";
  id += "/" + key.layout;
  if (key.root.value_or(0) != 0) id += fmt::format("/root={}", *key.root);
  if (key.mode) id += "/mode=" + *key.mode;
  if (key.strategy) id += "/strategy=" + *key.strategy;
  if (key.skew.value_or("ramp") != "ramp") id += "/skew=" + *key.skew;
  if (key.bucket_bytes) id += fmt::format("/bucket={}", *key.bucket_bytes);
  if (key.model.value_or("resnet50") != "resnet50") id += "/model=" + *key.model;
  if (key.data.value_or("exact") != "exact") id += "/data=" + *key.data;
  if (key.misalign != 0) id += fmt::format("/misalign={}", key.misalign);
  if (key.graph) id += "/graph";
  if (key.registered) id += "/registered";
  if (key.symmetric) id += "/symmetric";
  return id;
}

std::string sweep_id(CaseKey key) {
  key.bytes.reset();
  return case_id(key);
}

bool failed(const Result& result) {
  return result.status == ResultStatus::wrong || result.status == ResultStatus::hung ||
         result.status == ResultStatus::failed;
}

bool is_timed(const Result& result) {
  const bool ran =
      result.status == ResultStatus::passed || result.status == ResultStatus::unchecked;
  const double time_us = result.time_us.typical().value_or(0);
  return ran && time_us > 0 && std::isfinite(time_us);
}

}  // namespace collbench
