#include "collectives/diagnose/probe/probe.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMessages = 5;
constexpr std::size_t kTokenBytes = 8;
constexpr int kPings = 16;
constexpr std::byte kPoison{0xA5};

std::unique_ptr<Pattern> pattern_of(const ProbeOrder& order) {
  return make_pattern({.ranks = 2, .key = order.key});
}

}  // namespace

template <class Step>
void Prober::attempt(std::string_view what, const Step& step) {
  if (has_failed()) return;
  try {
    step();
  } catch (const CommunicationError& error) {
    outcome_.failure = fmt::format("{} failed on rank {}: {}", what, rank_, error.what());
    outcome_.timed_out = Clock::now() >= deadline_;
  }
}

Deadline Prober::next_deadline() {
  progress_.tick();
  return deadline_ = deadline_in(timeout_);
}

void Prober::prepare(const ProbeOrder& order) {
  order_ = order;
  outcome_ = {};
  if (!token_) token_ = device_.allocate(kTokenBytes);
  device_.main_queue().set(token_.get(), {}, kTokenBytes);
  progress_.enter(Phase::connecting);
  attempt("connecting", [&] {
    link_ = backend_.link(order.peer, order.id, next_deadline());
    ping();
  });
  if (!has_failed()) fill();
}

/// The two ranks bounce one token, so each can time the round trips that start with its send.
void Prober::ping() {
  Microseconds quickest = Microseconds::max();
  if (!order_.leads) link_->receive(token_.get(), kTokenBytes, next_deadline());
  for (int i = 0; i < kPings; ++i) {
    const Deadline deadline = next_deadline();
    const auto start = Clock::now();
    link_->send(token_.get(), kTokenBytes, deadline);
    link_->receive(token_.get(), kTokenBytes, deadline);
    quickest = std::min<Microseconds>(quickest, Clock::now() - start);
  }
  if (order_.leads) link_->send(token_.get(), kTokenBytes, next_deadline());
  outcome_.latency_us = quickest.count() / 2;
}

void Prober::fill() {
  progress_.enter(Phase::filling);
  Queue& queue = device_.main_queue();
  if (const std::uint64_t bytes = (kMessages + 1) * order_.bytes; !data_ || data_bytes_ < bytes) {
    data_.reset();
    data_ = device_.allocate(data_bytes_ = bytes);
  }
  const auto pattern = pattern_of(order_);
  queue.write(slot(0), order_.bytes, [&](std::size_t offset, std::span<std::byte> piece) {
    pattern->generate(order_.leads ? 0 : 1, offset, piece);
  });
  queue.set(slot(1), kPoison, kMessages * order_.bytes);
  queue.wait();
}

void Prober::transfer(bool outward) {
  progress_.enter(Phase::calling);
  const bool sending = outward == order_.leads;
  attempt(fmt::format("small messages pass, but {} {}", sending ? "sending" : "receiving",
                      format_bytes(order_.bytes)),
          [&] { sending ? send_messages() : receive_messages(); });
}

/// Only the receiver knows when a message has arrived, so each is timed up to its acknowledgement.
void Prober::send_messages() {
  std::vector<double> times_us;
  for (std::size_t i = 0; i < kMessages; ++i) {
    const Deadline deadline = next_deadline();
    const auto start = Clock::now();
    link_->send(slot(0), order_.bytes, deadline);
    link_->receive(token_.get(), kTokenBytes, deadline);
    times_us.push_back(Microseconds(Clock::now() - start).count());
  }
  outcome_.send_times_us = std::move(times_us);
}

void Prober::receive_messages() {
  for (std::size_t i = 1; i <= kMessages; ++i) {
    link_->receive(slot(i), order_.bytes, next_deadline());
    link_->send(token_.get(), kTokenBytes, next_deadline());
  }
  outcome_.received_all = true;
}

void Prober::check() {
  progress_.enter(Phase::checking);
  const auto pattern = pattern_of(order_);
  std::mutex mutex;
  Differences wrong;
  for (std::size_t i = 1; i <= kMessages; ++i) {
    device_.main_queue().read(slot(i), order_.bytes, [&](std::size_t offset, auto piece) {
      const Differences found = pattern->compare(order_.leads ? 1 : 0, offset, piece);
      const std::lock_guard lock(mutex);
      wrong.merge(found);
    });
  }
  if (wrong.count > 0) {
    outcome_.damage = fmt::format("{} in {} messages of {}, the first at offset {}",
                                  counted(wrong.count, "wrong byte"), kMessages,
                                  format_bytes(order_.bytes), wrong.first);
  }
}

ProbeOutcome Prober::finish() {
  link_.reset();
  if (outcome_.received_all) check();
  if (has_failed()) {
    abandoned_.push_back(token_.release());
    if (outcome_.latency_us) abandoned_.push_back(data_.release());
  }
  return std::exchange(outcome_, {});
}

}  // namespace collbench
