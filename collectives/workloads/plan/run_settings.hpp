#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/plan/layouts.hpp"
#include "collectives/workloads/plan/method.hpp"
#include "collectives/workloads/plan/sizes.hpp"

namespace collbench {

/// The first so many of kDataTypes; the rest are float8.
inline constexpr std::size_t kTypesOfEveryBackend = 10;

/// How often the plan is run: for a time, or a number of times, or else once.
struct Repetition {
  std::optional<Seconds> duration;
  std::optional<std::uint64_t> passes;  // each prints its rows, as nccl-tests' cycles do
};

/// What `run` measures, and how. Each list holds a value once.
struct RunSettings {
  std::vector<const Collective*> collectives;
  std::vector<ReduceOp> ops;
  std::vector<DataType> types;
  bool all_types = false;   // takes in float8 where the backend has it
  std::vector<Size> sizes;  // empty: the backend's default
  std::vector<LayoutSpec> layouts;
  std::optional<Parallelism> parallelism;
  std::vector<bool> placements;  // whether in place
  std::vector<int> roots;        // empty: all
  std::vector<Skew> skews;
  std::vector<std::string> strategies;  // empty: all
  std::vector<std::uint64_t> bucket_sizes;
  std::shared_ptr<const Model> model;
  DataKind data = DataKind::exact;
  bool edge_pass = false;  // adds all_reduce with edge data, in every op and type
  std::size_t misalign = 0;
  bool pair_placements = false;  // both at each size in turn, as nccl-tests' rows need
  bool align_blocks = false;
  bool graph = false;
  Registration registration = Registration::none;
  std::uint64_t span_bytes = 0;  // of the memory that timed calls move through

  Method method;
  std::optional<Seconds> budget;  // empty: the backend's default
  Repetition repetition;
  bool dry_run = false;
};

}  // namespace collbench
