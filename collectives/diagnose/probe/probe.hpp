#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/core/progress.hpp"

namespace collbench {

/// One rank's part in a probe.
struct ProbeOrder {
  int peer = 0;
  bool leads = false;  // it sends first
  std::uint32_t id = 0;
  std::uint64_t bytes = 0;
  std::uint64_t key = 0;  // of the data
};
void fields(auto& wire, ProbeOrder& it) { wire(it.peer, it.leads, it.id, it.bytes, it.key); }

/// What one rank saw of a probe.
struct ProbeOutcome {
  std::optional<double> latency_us;
  std::vector<double> send_times_us;  // empty unless every message was acknowledged
  bool received_all = false;
  std::optional<std::string> damage;   // in what it received
  std::optional<std::string> failure;  // why it stopped early
  bool timed_out = false;              // as one does when its peer has an error
};
void fields(auto& wire, ProbeOutcome& it) {
  wire(it.latency_us, it.send_times_us, it.received_all, it.damage, it.failure, it.timed_out);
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
  std::byte* slot(std::size_t index) const { return data_.get() + index * order_.bytes; }
  void ping();
  void fill();
  void send_messages();
  void receive_messages();
  void check();

  Device& device_;
  Backend& backend_;
  Progress& progress_;
  int rank_;
  Seconds timeout_;
  Deadline deadline_;  // of the latest step
  ProbeOrder order_;
  ProbeOutcome outcome_;
  Buffer token_;
  Buffer data_;  // the message to send, then a slot for each one received
  std::uint64_t data_bytes_ = 0;
  std::vector<std::byte*> abandoned_;  // never freed: a failed call may still touch them
  std::unique_ptr<Link> link_;
};

}  // namespace collbench
