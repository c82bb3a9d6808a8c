#include "collectives/workloads/primitives/metadata_exchange.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace collbench {

MetadataExchange::MetadataExchange(const OperationContext& context, std::string_view what,
                                   std::vector<std::int64_t> numbers)
    : context_(context),
      what_(what),
      expected_(std::move(numbers)),
      received_(expected_.size()),
      own_(context.arena, context.queue, per_rank() * sizeof(std::int64_t)),
      all_(context.arena, context.queue, expected_.size() * sizeof(std::int64_t)) {}

void MetadataExchange::poison() const { all_.set(poison_byte(DataType::int64)); }

void MetadataExchange::exchange() {
  const auto own = std::span(expected_).subspan(context_.member.index() * per_rank(), per_rank());
  context_.queue.upload(own_.data(), std::as_bytes(own));
  context_.communicator.all_gather(context_.queue, own_.data(), all_.data(), per_rank(),
                                   DataType::int64);
  context_.queue.download(std::as_writable_bytes(std::span(received_)), all_.data());
  if (received_ != expected_ && !fault_) note_fault();
}

void MetadataExchange::note_fault() {
  Inspection fault{.place = "the " + std::string(what_)};
  std::set<int> senders;
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    if (received_[i] == expected_[i]) continue;
    senders.insert(static_cast<int>(i / per_rank()));
    if (fault.wrong_elements++ > 0) continue;
    fault.first_index = i;
    fault.expected = std::to_string(expected_[i]);
    fault.actual = std::to_string(received_[i]);
  }
  fault.explanations = {{Cause::bad_metadata, senders.size() == 1 ? *senders.begin() : -1}};
  fault_ = std::move(fault);
}

void MetadataExchange::report_to(Inspection& inspection) {
  if (std::optional<Inspection> fault = std::exchange(fault_, std::nullopt)) {
    fault->call = inspection.call;
    if (!inspection.failed()) inspection = std::move(*fault);
  }
  check_guards({&own_, &all_}, inspection);
}

}  // namespace collbench
