#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectives/backends/capabilities.hpp"
#include "collectives/core/units.hpp"
#include "collectives/reference/pattern.hpp"
#include "collectives/workloads/skew.hpp"
#include "collectives/workloads/training/model.hpp"

namespace collbench {

struct Collective;

enum class CheckMode : std::uint8_t { ends, every, off };

inline constexpr std::array<Named<CheckMode>, 3> kCheckModes{
    {{CheckMode::ends, "ends", "on true"},
     {CheckMode::every, "every", "all"},
     {CheckMode::off, "off", "none false"}}};

/// One row of a report: a collective with all that it is run with. Fields that the collective has
/// no use for stay at their defaults.
struct Case {
  const Collective* collective = nullptr;
  std::optional<ReduceOp> op;
  DataType type = DataType::uint8;
  std::uint64_t bytes = 0;
  bool in_place = false;
  int root = 0;  // for a send or a receive, the sender
  std::string_view strategy;
  Skew skew = Skew::ramp;
  std::uint64_t bucket_bytes = 0;
  const Model* model = nullptr;
  DataKind data = DataKind::exact;
  std::size_t misalign = 0;   // elements
  bool align_blocks = false;  // a rank's block is a multiple of 16 bytes, which GPUs move faster
  bool graph = false;
  Registration registration = Registration::none;
  std::uint64_t slots = 1;   // timed calls use this many places in turn, each `bytes` further on
  int receiver = 0;          // of a send or a receive
  Microseconds duration{0};  // of a compute step

  std::uint64_t elements() const { return bytes / size_of(type); }
  bool operator==(const Case&) const = default;
};

CaseKey key_of(const Case& the_case, const std::string& layout);

}  // namespace collbench
