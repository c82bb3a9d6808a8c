#include "collectives/control/delivery.hpp"

#include <utility>

#include "collectives/control/wire.hpp"

namespace collbench {

NumberedMessage NumberedMessage::parse(std::string_view payload) {
  CompactReader reader(payload);
  const auto number = reader.next<std::uint64_t>();
  return {number, reader.rest()};
}

std::string NumberedMessage::payload() const { return to_compact(number).append(body); }

const std::string& Outbox::add(std::string_view body) {
  return unconfirmed_.emplace_back(NumberedMessage{sent_++, body}.payload());
}

void Outbox::confirm(std::uint64_t count) {
  while (!unconfirmed_.empty() && sent_ - unconfirmed_.size() < count) unconfirmed_.pop_front();
}

void Inbox::add(const NumberedMessage& message) {
  if (message.number >= taken_) bodies_.try_emplace(message.number, message.body);
}

std::optional<std::string> Inbox::take() {
  auto next = bodies_.extract(taken_);
  if (!next) return std::nullopt;
  ++taken_;
  return std::move(next.mapped());
}

void Contributions::add(std::size_t rank, std::string_view body) {
  if (of(rank)) return;
  // The ranks' messages are about equally long, and growing in steps would copy them again.
  constexpr std::size_t kLongestTypicalBytes = 1024;
  if (count_ == 0) bodies_.reserve(2 * std::min(body.size(), kLongestTypicalBytes) * world_size());
  places_[rank] = {bodies_.size(), body.size()};
  bodies_ += body;
  ++count_;
}

void Gathers::add(std::size_t rank, const NumberedMessage& message) {
  if (message.number < taken_) return;
  open_.try_emplace(message.number, world_size_).first->second.add(rank, message.body);
}

std::optional<Contributions> Gathers::take(std::size_t ranks) {
  const auto next = open_.find(taken_);
  if (next == open_.end() || next->second.count() < ranks) return std::nullopt;
  ++taken_;
  return std::move(open_.extract(next).mapped());
}

bool Gathers::has_received(std::size_t rank, std::uint64_t count) const {
  for (std::uint64_t number = taken_; number < count; ++number) {
    const auto gather = open_.find(number);
    if (gather == open_.end() || !gather->second.of(rank)) return false;
  }
  return true;
}

}  // namespace collbench
