#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "collectives/control/hub_address.hpp"
#include "collectives/control/relay_routes.hpp"
#include "collectives/control/watchdog.hpp"
#include "collectives/core/store.hpp"

namespace collbench {

class Client;

struct SessionOptions {
  int rank = 0;
  int world_size = 1;
  std::string host;
  std::string interface;
  Timeouts timeouts;
  bool start_without_absent = false;  // after the start time-out, go on with those who joined
  bool speaks_for_host = true;        // prints notices while it waits for rank 0
  int absent_ranks = 0;               // that are known not to come, and are not waited for
  int ranks_per_relay = kRanksPerRelay;
};

/// Called on the control channel's thread, while the rank's own thread may be stuck anywhere. They
/// must not block.
struct SessionEvents {
  /// Whom the job is waiting for.
  std::function<void(const std::string&)> on_notice;
  /// This rank has found why the job must end: by its own hub, or because it has none to tell.
  std::function<void(const EarlyEnd&)> on_failure;
  std::function<void(const ExitMessage&)> on_exit_message;
  std::function<void()> on_signal;
  /// Time has passed, or a rank has left.
  std::function<void()> on_tick;
};

/// One rank's part in the control channel. Once started, it watches for hangs and for stop signals
/// (which must be blocked), and tells its events, so its calls need no deadlines. They throw once
/// the client is closed.
class Session final : public Store {
 public:
  Session(SessionOptions options, SessionEvents events);
  ~Session() override;

  void start();
  Client& client() { return *client_; }

  /// Returns when all ranks have joined.
  void join(const Rendezvous& rendezvous);

  int rank() const { return options_.rank; }
  int world_size() const { return options_.world_size; }
  bool is_leader() const { return rank() == 0; }
  /// This rank's IP address, as the others reach it.
  const std::string& address() const { return address_; }
  /// Where this rank reached rank 0.
  const HubAddress& hub_address() const { return hub_address_; }
  Progress& progress() { return progress_; }

  /// On rank 0, every rank's value, empty for those that the job goes on without. The other ranks
  /// get nothing, and do not wait.
  template <class Value>
  std::vector<std::optional<Value>> gather(const Value& value) {
    const Contributions all = gather_bytes(to_compact(value));
    std::vector<std::optional<Value>> values(all.world_size());
    for (std::size_t rank = 0; rank < values.size(); ++rank) {
      if (const auto bytes = all.of(rank)) values[rank] = from_compact<Value>(*bytes);
    }
    return values;
  }

  /// A faster `gather`, for what happens in every case. Rank 0 calls `visit(rank, value)` in the
  /// order of the ranks, with one object that it reads each value into.
  template <class Value, class Visit>
  void gather_each(const Value& value, const Visit& visit) {
    const Contributions all = gather_bytes(to_compact(value));
    Value received{};
    for (std::size_t rank = 0; rank < all.world_size(); ++rank) {
      const auto bytes = all.of(rank);
      if (!bytes) continue;
      CompactReader{*bytes}(received);
      visit(static_cast<int>(rank), std::as_const(received));
    }
  }

  /// Rank 0's value, on every rank.
  template <class Value>
  Value broadcast(const Value& value) {
    return from_compact<Value>(broadcast_bytes(is_leader() ? to_compact(value) : ""));
  }

  /// Rank 0 calls `decide` on what `gather` gives, and every rank gets its result.
  template <class Value, class Decide>
  auto agree(const Value& value, const Decide& decide) {
    auto values = gather(value);
    using Decision = decltype(decide(values));
    return broadcast(is_leader() ? decide(values) : Decision());
  }

  void set(const std::string& key, const std::string& value) override;
  std::optional<std::string> get(const std::string& key, Deadline deadline) override;

 private:
  Contributions gather_bytes(std::string bytes);
  std::string broadcast_bytes(std::string bytes);
  void join_as_leader(const Rendezvous& rendezvous);
  void join_as_member(const Rendezvous& rendezvous);
  bool try_hub(const HubAddress& address);
  void meet_standby(int standby, const std::string& own_address);
  void meet_relay(int relay, const std::string& own_address);
  std::optional<std::string> ask(StoreRequest request, Deadline deadline);

  SessionOptions options_;
  Progress progress_;
  std::string address_;
  HubAddress hub_address_;
  std::uint64_t requests_ = 0;
  std::unique_ptr<Client> client_;
};

}  // namespace collbench
