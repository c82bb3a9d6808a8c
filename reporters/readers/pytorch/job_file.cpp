#include "reporters/readers/pytorch/job_file.hpp"

#include "collectives/core/text.hpp"
#include "reporters/readers/line.hpp"
#include "reporters/readers/pytorch/flight_recorder.hpp"
#include "reporters/readers/pytorch/job_log.hpp"
#include "reporters/readers/pytorch/json_document.hpp"
#include "reporters/readers/pytorch/log_phrases.hpp"
#include "reporters/readers/pytorch/pickle.hpp"
#include "reporters/readers/pytorch/profiler.hpp"
#include "reporters/readers/read.hpp"

namespace collbench::pytorch {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNul("\0", 1);

bool is_pickle(std::string_view start) { return start.starts_with('\x80'); }

bool is_json(std::string_view start) { return trim(decode_text(start)).starts_with('{'); }

bool is_utf16(std::string_view start) { return !is_pickle(start) && has(start.substr(0, 4), kNul); }

[[noreturn]] void reject_kind() {
  throw UsageError("it is not a flight recorder dump, profiler trace or log of a PyTorch job");
}

Trace read_pickle(ByteStream& bytes) {
  Document document(bytes.take_rest(kLargestInputBytes));
  const Value root = parse_pickle(document);
  if (!is_flight_recorder_dump(document, root)) reject_kind();
  return read_flight_recorder_dump(document, root);
}

Trace read_json(ByteStream& bytes) {
  Document document;
  ProfilerReader profiler;
  const Value root = parse_json(
      bytes, document, ProfilerReader::kEvents,
      [&](const Document& element, Value event) { profiler.read_event(element, event); });
  if (document.member(root, ProfilerReader::kEvents).is_container()) {
    return std::move(profiler).finish(document, root);
  }
  if (!is_flight_recorder_dump(document, root)) reject_kind();
  return read_flight_recorder_dump(document, root);
}

JobFile read_json_or_log(ByteStream& bytes) {
  try {
    return read_json(bytes);
  } catch (const UsageError&) {
    // A log may start with the job's settings. Earlier pieces were all JSON, so no line is lost.
    bytes.rewind_piece();
    if (std::optional<JobLog> log = read_job_log(bytes)) return std::move(*log);
    throw;
  }
}

JobFile read_content(ByteStream& bytes) {
  if (bytes.piece().empty()) throw UsageError("it is empty");
  if (is_pickle(bytes.piece())) return read_pickle(bytes);
  if (is_json(bytes.piece())) return read_json_or_log(bytes);
  if (has(bytes.piece().substr(0, 64), kNul)) reject_kind();  // such as a large checkpoint
  std::optional<JobLog> log = read_job_log(bytes);
  if (!log) reject_kind();
  return std::move(*log);
}

JobFile read_stream(ByteStream& bytes, std::string_view path) {
  JobFile content = read_content(bytes);
  std::visit([&](auto& file) { file.file = valid_utf8(path); }, content);
  if (Trace* trace = std::get_if<Trace>(&content); trace != nullptr && !trace->rank) {
    if (const auto named = rank_in_name(path)) trace->rank = named->rank;
  }
  return content;
}

}  // namespace

JobFile read_job_file(const ReadBytes& read, std::string_view path) {
  ByteStream bytes(read);
  if (!is_utf16(bytes.piece())) return read_stream(bytes, path);
  const std::string text = decode_text(bytes.take_rest(kLargestInputBytes));
  ByteStream decoded(reader_of(text));
  return read_stream(decoded, path);
}

std::optional<RankInName> rank_in_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  // The digits that follow "rank", or else the last ones.
  const std::size_t label = name.rfind("rank");
  std::size_t first = label == name.npos ? name.npos : name.find_first_not_of("_-", label + 4);
  if (first == name.npos || !has(kDigits, name.substr(first, 1))) {
    const std::size_t last = name.find_last_of(kDigits);
    if (last == name.npos) return std::nullopt;
    first = name.find_last_not_of(kDigits, last) + 1;
  }
  const std::size_t end = std::min(name.find_first_not_of(kDigits, first), name.size());
  const auto rank = as_rank(logs::number<std::int64_t>(name.substr(first, end - first)));
  if (!rank) return std::nullopt;
  return RankInName{*rank, fmt::format("{}#{}", name.substr(0, first), name.substr(end))};
}

bool looks_like_job_file(std::string_view bytes) {
  if (is_pickle(bytes)) return has_any(bytes, {"pg_config", "entries"});
  const std::string text = decode_text(bytes);
  if (has_any(text, {"\"pg_config\"", "\"traceEvents\"", "ProcessGroupNCCL.cpp",
                     "Watchdog caught collective", "Got completion from peer"})) {
    return true;
  }
  // nccl-tests prints NCCL's lines too.
  if (has_any(text, {"# nThread", "out-of-place"})) return false;
  ByteStream stream(reader_of(text));
  return read_job_log(stream).has_value();
}

}  // namespace collbench::pytorch
