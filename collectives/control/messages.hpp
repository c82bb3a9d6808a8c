#pragma once

// The payloads of the control channel's frames.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/control/wire.hpp"
#include "collectives/core/progress.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

struct ProcessId {
  std::string space;  // the boot and the namespace in which `pid` means this process
  int pid = 0;

  bool operator==(const ProcessId&) const = default;
};
void fields(auto& wire, ProcessId& it) { wire(it.space, it.pid); }

/// This and ExitMessage keep their layout in every release, so that a mix of releases can be
/// reported.
struct Hello {
  std::string token;
  std::string version;
  int rank = 0;
  int world_size = 0;
  std::string host;
  ProcessId process;
};
void fields(auto& wire, Hello& it) {
  wire(it.token, it.version, it.rank, it.world_size, it.host, it.process);
}

struct ExitMessage {
  int exit_code = 0;
  bool orderly = false;           // every rank has finished, and may return from main
  std::vector<ProcessId> frozen;  // to be woken, so that they read this and leave too
};
void fields(auto& wire, ExitMessage& it) { wire(it.exit_code, it.orderly, it.frozen); }

struct Start {
  std::string address;  // the receiver's own, as the other ranks reach it
  int standby = 0;      // 0 when there is none
  int relay = 0;        // the receiver's, which may be the receiver; 0 when it has none
};
void fields(auto& wire, Start& it) { wire(it.address, it.standby, it.relay); }

struct StoreRequest {
  std::uint64_t id = 0;
  std::string key;
  std::optional<std::string> value;  // to set; empty to get
  bool wait = false;
};
void fields(auto& wire, StoreRequest& it) { wire(it.id, it.key, it.value, it.wait); }

struct StoreReply {
  std::uint64_t id = 0;
  std::optional<std::string> value;
};
void fields(auto& wire, StoreReply& it) { wire(it.id, it.value); }

/// Why a rank cannot go on.
struct RankError {
  Reason reason = Reason::bug;
  std::string message;
  int signal = 0;
};
void fields(auto& wire, RankError& it) { wire(it.reason, it.message, it.signal); }

void fields(auto& wire, CallCounts& it) {
  wire(it.communicator, it.issued, it.started, it.finished, it.returned);
}
void fields(auto& wire, Position& it) { wire(it.phase, it.step, it.calls, it.ticks); }

/// Compact. A hub answers with a pulse, which holds the number of gathers that it has completed.
struct Heartbeat {
  Position position;
  std::uint64_t contributions_sent = 0;
  std::uint64_t broadcasts_received = 0;
};
void fields(auto& wire, Heartbeat& it) {
  wire(it.position, it.contributions_sent, it.broadcasts_received);
}

}  // namespace collbench
