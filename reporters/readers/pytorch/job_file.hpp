#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "collectives/results/job_log.hpp"
#include "reporters/readers/pytorch/byte_stream.hpp"

namespace collbench::pytorch {

using JobFile = std::variant<Trace, JobLog>;

/// Tells by content a flight recorder dump, a profiler trace and a job's log. `path` is kept in the
/// result, and gives a dump its rank. Throws UsageError with a clause such as "it is cut off", or
/// PickleWithCode.
JobFile read_job_file(const ReadBytes& read, std::string_view path);

/// The number in a name such as "nccl_trace_rank_12" or "12.json.gz", and the name with "#" for it.
struct RankInName {
  int rank = 0;
  std::string pattern;
};
std::optional<RankInName> rank_in_name(std::string_view path);

/// Whether these bytes are a dump, a trace or the log of a PyTorch job, as far as a quick look can
/// tell.
bool looks_like_job_file(std::string_view bytes);

}  // namespace collbench::pytorch
