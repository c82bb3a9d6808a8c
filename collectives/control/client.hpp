#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collectives/control/channel_state.hpp"
#include "collectives/control/hub.hpp"
#include "collectives/control/relay.hpp"
#include "collectives/control/session.hpp"
#include "collectives/core/mailbox.hpp"

namespace collbench {

/// The half of a Session that lives on the event loop: its links to the hubs of rank 0 and the
/// standby rank and to its relay, the heartbeats, and on those ranks the hub or the relay itself.
class Client {
 public:
  Client(const SessionOptions& options, SessionEvents events, const Progress& progress);
  ~Client() { stop(); }

  // Any thread may call these.

  void start();
  /// After this no event is called.
  void stop() { loop_.stop(); }
  void post(std::function<void()> action) { loop_.post(std::move(action)); }

  /// These return the port, or throw std::system_error.
  std::uint16_t open_hub(const std::string& token, bool loopback_only, std::uint16_t port);
  std::uint16_t open_relay(const std::string& token, bool loopback_only);
  /// Sets whom this rank names in its notices, until a hub has accepted it.
  void expect(std::string whom, bool leader);
  /// Answers in `welcomed`, also when it fails.
  void connect_to_leader(const std::string& address, std::uint16_t port, const std::string& token);
  void connect_to_standby(int rank, const HubAddress& address);
  /// Until this has succeeded, and if it never does, this rank talks to rank 0 directly.
  void connect_to_relay(const HubAddress& address);

  void send(FrameType type, std::string payload);
  /// Rank 0 gets those of all ranks in `gathered`.
  void contribute(std::string body);
  /// On rank 0. Answers in `broadcasts` once the bytes are on their way.
  void broadcast(std::string body);
  /// On rank 0. Replaces the copy of the report that the standby rank would finish. Returns false
  /// if this one is too large for a frame, and then the last copy stays.
  bool send_to_standby(std::string_view report);
  /// Tells the hubs, which ping all ranks and may find the real cause elsewhere.
  void report(const RankError& error);

  // Only the loop's thread may call these.

  ChannelState state() const;
  /// What this rank alone can say about the loss of rank 0.
  EarlyEnd describe_leader_loss() const;
  /// On the standby rank, what `send_to_standby` sent last; or else empty.
  std::string leader_report() const;
  /// Passes the message on if this rank has a hub, and wakes the frozen ranks of this host.
  void announce(ExitMessage message);
  /// Closes the links and the mailboxes.
  void close();

  Mailbox<bool> welcomed;
  Mailbox<Start> started;
  Mailbox<Contributions> gathered;
  Mailbox<std::string> broadcasts;
  Mailbox<StoreReply> replies;

 private:
  struct HubLink {
    std::shared_ptr<Connection> connection;
    bool welcomed = false;
    std::string host;
    Seconds last_heard{0};
    std::optional<Seconds> closed_at;

    bool is_usable() const { return connection && welcomed; }
  };

  std::uint16_t open_on_loop(std::function<std::uint16_t()> open);
  void open(HubLink& link, const std::shared_ptr<Connection>& connection, const std::string& token);
  void give_up_on(HubLink& link);
  void receive(HubLink& link, Frame& frame);
  void receive_broadcast(std::string_view payload);
  void stop_relaying();
  std::string heartbeat() const;
  void send_to_hubs(FrameType type, std::string_view payload);
  void tick();
  void watch_for_welcome(Seconds now);

  const SessionOptions& options_;
  SessionEvents events_;
  const Progress& progress_;
  EventLoop loop_;
  WatchClock clock_;
  std::unique_ptr<Hub> hub_;
  std::unique_ptr<Relay> own_relay_;
  HubLink leader_;
  HubLink standby_;
  HubLink relay_;
  bool has_stopped_relaying_ = false;
  Outbox contributions_;
  Inbox broadcast_inbox_;
  std::string expected_ = "its own start-up";
  bool expects_leader_ = false;
  int standby_rank_ = 0;
  Seconds last_heartbeat_{0};
  Seconds last_notice_{0};
  std::optional<Seconds> failed_at_;
  bool has_announced_ = false;
};

}  // namespace collbench
