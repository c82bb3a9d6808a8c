#include "collectives/diagnose/probe/probe.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <utility>

#include "collectives/core/errors.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {
namespace {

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
  prepared_at_ = Clock::now();
  order_ = order;
  outcome_ = {};
  if (!token_) token_ = device_.allocate(kTokenBytes);
  device_.main_queue().set(token_.get(), {}, kTokenBytes);
  progress_.enter(Phase::connecting);
  attempt("connecting", [&] {
    link_ = backend_.link(order.peer, order.id, next_deadline());
    // Under load the usual time is of interest, so the quiet one is taken in the same way.
    outcome_.latency_us = quantile(ping({}), order.latency_window_s ? 0.5 : 0) / 2;
  });
  if (!has_failed() && !order.latency_window_s) fill();
}

/// The two ranks bounce one token, so each can time the round trips that start with its send. The
/// leader pauses between them to fill the window, and then only its own times are right.
std::vector<double> Prober::ping(Seconds window) {
  std::vector<double> times_us;
  if (!order_.leads) link_->receive(token_.get(), kTokenBytes, next_deadline());
  for (int i = 0; i < kPings; ++i) {
    if (order_.leads) std::this_thread::sleep_for(window / kPings);
    const Deadline deadline = next_deadline();
    const auto start = Clock::now();
    link_->send(token_.get(), kTokenBytes, deadline);
    link_->receive(token_.get(), kTokenBytes, deadline);
    times_us.push_back(Microseconds(Clock::now() - start).count());
  }
  if (order_.leads) link_->send(token_.get(), kTokenBytes, next_deadline());
  return times_us;
}

void Prober::fill() {
  progress_.enter(Phase::filling);
  Queue& queue = device_.main_queue();
  const std::uint64_t bytes = order_.size.bytes;
  const std::size_t slots = kProbeSamples * order_.size.kept;
  if (!data_ || data_bytes_ < (slots + 1) * bytes) {
    data_.reset();
    data_ = device_.allocate(data_bytes_ = (slots + 1) * bytes);
  }
  const auto pattern = pattern_of(order_);
  queue.write(slot(0), bytes, [&](std::size_t offset, std::span<std::byte> piece) {
    pattern->generate(order_.leads ? 0 : 1, offset, piece);
  });
  queue.set(slot(1), kPoison, slots * bytes);
  queue.wait();
}

void Prober::transfer(bool outward) {
  progress_.enter(Phase::calling);
  if (order_.latency_window_s) {
    if (!outward) return;
    return attempt("sending small messages", [&] {
      outcome_.loaded_latency_us = median_of(ping(Seconds(*order_.latency_window_s))) / 2;
    });
  }
  const bool sending = outward == order_.leads;
  attempt(fmt::format("small messages pass, but {} {}", sending ? "sending" : "receiving",
                      format_bytes(order_.size.bytes)),
          [&] { sending ? send_samples() : receive_samples(); });
}

void Prober::announce(bool has_more) {
  device_.main_queue().set(token_.get(), has_more ? std::byte{0xFF} : std::byte{0}, kTokenBytes);
  link_->send(token_.get(), kTokenBytes, next_deadline());
}

/// By the majority of its bytes, as the link may damage data.
bool Prober::has_more() {
  link_->receive(token_.get(), kTokenBytes, next_deadline());
  std::array<std::byte, kTokenBytes> token{};
  device_.main_queue().download(token, token_.get());
  return 2 * std::ranges::count(token, std::byte{0}) < std::ssize(token);
}

/// Only the receiver knows when a message has arrived, so a sample is timed up to its
/// acknowledgement. The first waits until the receiver is ready.
void Prober::send_samples() {
  std::vector<NetworkAdapter> listed;
  if (order_.turn) listed = network_adapters();
  std::vector<Link::Transfer> sample(order_.size.messages, {slot(0), order_.size.bytes, true});
  sample.push_back({token_.get(), kTokenBytes, false});
  const TransferCounters before = read_transfer_counters(adapters_);
  link_->receive(token_.get(), kTokenBytes, next_deadline());
  outcome_.sent_after_s = Seconds(Clock::now() - prepared_at_).count();
  const Deadline end = deadline_in(Seconds(order_.budget_s));
  std::vector<double> times_us;
  for (bool goes_on = true; goes_on;) {
    times_us.push_back(link_->time(sample, next_deadline()).count());
    goes_on = times_us.size() < kProbeSamples && Clock::now() < end;
    announce(goes_on);
  }
  outcome_.sending = read_transfer_counters(adapters_) - before;
  outcome_.samples_us = std::move(times_us);
  if (order_.turn) {
    adapters_ =
        adapters_that_sent(listed, network_adapters(),
                           outcome_.samples_us.size() * order_.size.messages * order_.size.bytes);
  }
}

void Prober::receive_samples() {
  const auto [bytes, messages, kept] = order_.size;
  const TransferCounters before = read_transfer_counters(adapters_);
  link_->send(token_.get(), kTokenBytes, next_deadline());
  kept_messages_ = 0;
  do {
    std::vector<Link::Transfer> sample;
    sample.reserve(messages);
    for (std::size_t i = 0; i < messages; ++i) {
      sample.push_back({slot(1 + kept_messages_ + i % kept), bytes, false});
    }
    sample.push_back({token_.get(), kTokenBytes, true});
    link_->time(sample, next_deadline());
    kept_messages_ += kept;
  } while (has_more() && kept_messages_ < kProbeSamples * kept);
  outcome_.receiving = read_transfer_counters(adapters_) - before;
  outcome_.received_all = true;
}

void Prober::check() {
  progress_.enter(Phase::checking);
  const auto pattern = pattern_of(order_);
  std::mutex mutex;
  Differences wrong;
  for (std::size_t i = 1; i <= kept_messages_; ++i) {
    device_.main_queue().read(slot(i), order_.size.bytes, [&](std::size_t offset, auto piece) {
      const Differences found = pattern->compare(order_.leads ? 1 : 0, offset, piece);
      const std::lock_guard lock(mutex);
      wrong.merge(found);
    });
  }
  if (wrong.count > 0) {
    outcome_.damage = fmt::format("{} in {} messages of {}, the first at offset {}",
                                  counted(wrong.count, "wrong byte"), kept_messages_,
                                  format_bytes(order_.size.bytes), wrong.first);
  }
}

AdapterUse Prober::adapter_use() const {
  AdapterUse use{.over_nvlink = backend_.transport().value_or(Transport()).multi_node_nvlink};
  for (const NetworkAdapter& adapter : adapters_) use.used.push_back(adapter.name);
  for (const NetworkAdapter& adapter : network_adapters()) use.guids[adapter.name] = adapter.guid;
  return use;
}

ProbeOutcome Prober::finish() {
  link_.reset();
  if (outcome_.received_all) check();
  if (has_failed()) {
    abandoned_.push_back(token_.release());
    if (outcome_.latency_us) abandoned_.push_back(data_.release());
  }
  if (std::exchange(order_.turn, std::nullopt)) outcome_.adapters = adapter_use();
  return std::exchange(outcome_, {});
}

}  // namespace collbench
