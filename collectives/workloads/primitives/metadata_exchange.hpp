#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "collectives/workloads/guarded_buffer.hpp"
#include "collectives/workloads/operation.hpp"

namespace collbench {

/// The all_gather of a few numbers per rank, from host to host, that comes before an uneven gather.
///
/// Every rank knows what all ranks will say. What arrives is only compared with that, so a garbage
/// length is a finding, and never sizes a buffer or makes the ranks' next calls differ.
class MetadataExchange {
 public:
  /// `numbers` holds the same count for each rank, rank after rank.
  MetadataExchange(const OperationContext& context, std::string_view what,
                   std::vector<std::int64_t> numbers);

  /// Before a checked call.
  void poison() const;
  void exchange();
  /// Adds what went wrong in any exchange since the last time, unless the payload tells more.
  void report_to(Inspection& inspection);

 private:
  std::size_t per_rank() const { return expected_.size() / context_.member.ranks(); }
  void note_fault();

  const OperationContext& context_;
  std::string_view what_;
  std::vector<std::int64_t> expected_;
  std::vector<std::int64_t> received_;
  GuardedBuffer own_;
  GuardedBuffer all_;
  std::optional<Inspection> fault_;
};

}  // namespace collbench
