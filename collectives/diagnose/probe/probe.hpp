#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/core/progress.hpp"
#include "collectives/inventory/traffic.hpp"

namespace collbench {

/// The timings that a probe takes in each direction, unless it runs out of time.
inline constexpr std::size_t kProbeSamples = 5;

/// What one sample sends.
struct ProbeSize {
  std::uint64_t bytes = 0;
  std::uint32_t messages = 1;
  std::uint32_t kept = 1;  // how many of the last messages are checked; each has a buffer
};
void fields(auto& wire, ProbeSize& it) { wire(it.bytes, it.messages, it.kept); }

/// One rank's part in a probe.
struct ProbeOrder {
  int peer = 0;
  bool leads = false;  // it sends first
  std::uint32_t id = 0;
  ProbeSize size;
  std::uint64_t key = 0;  // of the data
  double budget_s = 0;    // no further sample starts after this, or a slow path would hold up all
  /// If set, the host's ranks send in turns, so that counters show which adapters each one uses.
  std::optional<int> turn;
  /// If set, it sends only small messages, spread over this time.
  std::optional<double> latency_window_s;
};
void fields(auto& wire, ProbeOrder& it) {
  wire(it.peer, it.leads, it.id, it.size, it.key, it.budget_s, it.turn, it.latency_window_s);
}

/// What a rank found out about its adapters, in a probe with turns.
struct AdapterUse {
  std::vector<std::string> used;
  std::map<std::string, std::optional<std::string>> guids;  // of all that it sees, by name
  bool over_nvlink = false;                                 // to another host
};
void fields(auto& wire, AdapterUse& it) { wire(it.used, it.guids, it.over_nvlink); }
void fields(auto& wire, TransferCounters& it) {
  wire(it.retransmissions, it.link_errors, it.cpu_wait_ns);
}

/// What one rank saw of a probe.
struct ProbeOutcome {
  std::optional<double> latency_us;
  std::optional<double> loaded_latency_us;
  double sent_after_s = 0;         // from the start of the batch
  std::vector<double> samples_us;  // empty unless every message was acknowledged
  bool received_all = false;
  TransferCounters sending;
  TransferCounters receiving;
  std::optional<AdapterUse> adapters;
  std::optional<std::string> damage;   // in what it received
  std::optional<std::string> failure;  // why it stopped early
  bool timed_out = false;              // as one does when its peer has an error
};
void fields(auto& wire, ProbeOutcome& it) {
  wire(it.latency_us, it.loaded_latency_us, it.sent_after_s, it.samples_us, it.received_all,
       it.sending, it.receiving, it.adapters, it.damage, it.failure, it.timed_out);
}

/// Times and checks the link to one peer at a time. No step outlasts `timeout`, and a link that
/// fails is an outcome, not an error.
class Prober {
 public:
  Prober(Device& device, Backend& backend, Progress& progress, int rank, Seconds timeout)
      : device_(device), backend_(backend), progress_(progress), rank_(rank), timeout_(timeout) {}

  /// Connects, measures latency and fills the buffers.
  void prepare(const ProbeOrder& order);
  bool has_failed() const { return outcome_.failure.has_value(); }
  /// From the rank that leads, or back to it. Both ranks must be prepared.
  void transfer(bool outward);
  /// Closes the link and checks what came.
  ProbeOutcome finish();

 private:
  template <class Step>
  void attempt(std::string_view what, const Step& step);
  Deadline next_deadline();
  std::byte* slot(std::size_t index) const { return data_.get() + index * order_.size.bytes; }
  std::vector<double> ping(Seconds window);
  void fill();
  void announce(bool has_more);
  bool has_more();
  void send_samples();
  void receive_samples();
  void check();
  AdapterUse adapter_use() const;

  Device& device_;
  Backend& backend_;
  Progress& progress_;
  int rank_;
  Seconds timeout_;
  Clock::time_point prepared_at_;
  Deadline deadline_;  // of the latest step
  ProbeOrder order_;
  ProbeOutcome outcome_;
  std::size_t kept_messages_ = 0;         // that have arrived
  std::vector<NetworkAdapter> adapters_;  // that this rank sends through
  Buffer token_;
  Buffer data_;  // the message to send, then a slot for each one that is kept
  std::uint64_t data_bytes_ = 0;
  std::vector<std::byte*> abandoned_;  // never freed: a failed call may still touch them
  std::unique_ptr<Link> link_;
};

}  // namespace collbench
