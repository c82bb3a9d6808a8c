#pragma once

// Contributions and broadcasts travel directly or through a relay, and are sent again when a relay
// fails. So they are numbered from 0, and may arrive twice or out of order.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

struct NumberedMessage {
  std::uint64_t number = 0;
  std::string_view body;

  /// Points into `payload`. Throws MalformedMessage.
  static NumberedMessage parse(std::string_view payload);
  std::string payload() const;
};

/// Numbers a sender's messages, and keeps them until they are known to have arrived.
class Outbox {
 public:
  /// Returns the payload to send.
  const std::string& add(std::string_view body);
  /// The first `count` messages have arrived.
  void confirm(std::uint64_t count);

  std::uint64_t sent() const { return sent_; }
  const std::deque<std::string>& unconfirmed() const { return unconfirmed_; }

 private:
  std::uint64_t sent_ = 0;
  std::deque<std::string> unconfirmed_;
};

/// Gives each message of one sender once, in order.
class Inbox {
 public:
  void add(const NumberedMessage& message);
  std::optional<std::string> take();

  std::uint64_t taken() const { return taken_; }

 private:
  std::uint64_t taken_ = 0;
  std::map<std::uint64_t, std::string> bodies_;
};

/// The ranks' messages of one gather, in one block of memory.
class Contributions {
 public:
  explicit Contributions(std::size_t world_size = 0) : places_(world_size) {}

  /// Keeps only a rank's first one.
  void add(std::size_t rank, std::string_view body);

  std::size_t world_size() const { return places_.size(); }
  std::size_t count() const { return count_; }

  /// Empty for a rank that has not contributed.
  std::optional<std::string_view> of(std::size_t rank) const {
    const Place& place = places_[rank];
    if (place.start == std::string::npos) return std::nullopt;
    return std::string_view(bodies_.data() + place.start, place.length);
  }

 private:
  struct Place {
    std::size_t start = std::string::npos;
    std::size_t length = 0;
  };

  std::vector<Place> places_;
  std::string bodies_;
  std::size_t count_ = 0;
};

/// Sorts all ranks' contributions into gathers, and gives each gather once, in order.
class Gathers {
 public:
  explicit Gathers(std::size_t world_size) : world_size_(world_size) {}

  void add(std::size_t rank, const NumberedMessage& message);
  /// The next gather, once so many ranks have contributed to it.
  std::optional<Contributions> take(std::size_t ranks);

  std::uint64_t taken() const { return taken_; }
  /// Whether the rank's first `count` contributions have all arrived.
  bool has_received(std::size_t rank, std::uint64_t count) const;

 private:
  std::size_t world_size_;
  std::uint64_t taken_ = 0;
  std::map<std::uint64_t, Contributions> open_;
};

}  // namespace collbench
