#pragma once

#include <thread>

#include "collectives/control/hub.hpp"
#include "collectives/control/session.hpp"
#include "collectives/core/mailbox.hpp"

namespace collbench {

/// The half of a Session that lives on the event loop: its lines to rank 0's hub and the standby's,
/// the heartbeats, the hub itself on those two ranks, and the way out. Any thread may call it.
class Client {
 public:
  Client(const SessionOptions& options, SessionEvents events, const Progress& progress);
  ~Client();

  /// Returns the port. Throws std::system_error.
  std::uint16_t open_hub(const std::string& token, bool loopback_only, std::uint16_t port);
  /// Sets what this rank says it is waiting for until a hub welcomes it.
  void expect(std::string whom, bool leader);
  /// Answers in `welcomed`, also when it fails.
  void connect_to_leader(const std::string& address, std::uint16_t port, const std::string& token);
  void connect_to_standby(int rank, const HubAddress& address);

  void send(FrameType type, std::string payload);
  /// On rank 0. Answers in `broadcasts` once the bytes are on their way.
  void broadcast(std::string payload);
  void report(const RankError& error);
  void conclude(EarlyEnd early_end);
  /// On rank 0.
  void finish(int exit_code);

  Mailbox<bool> welcomed;
  Mailbox<Start> started;
  Mailbox<Hub::Contributions> gathered;
  Mailbox<std::string> broadcasts;
  Mailbox<StoreReply> replies;
  Mailbox<int> finished;

 private:
  struct HubLink {
    std::shared_ptr<Connection> connection;
    bool welcomed = false;
    std::string host;
    Seconds last_heard{0};
    std::optional<Seconds> closed_at;
  };

  void open(HubLink& link, const std::shared_ptr<Connection>& connection, const std::string& token);
  void give_up_on(HubLink& link);
  void receive(HubLink& link, Frame& frame);
  void send_to_hubs(FrameType type, std::string_view payload);
  void tick();
  void watch_for_welcome(Seconds now);
  void watch_leader(Seconds now);
  void begin_conclusion(const EarlyEnd& early_end);
  void accept(const ExitMessage& exit_message);
  void depart_when_all_are_told();

  const SessionOptions& options_;
  SessionEvents events_;
  const Progress& progress_;
  EventLoop loop_;
  WatchClock clock_;
  std::unique_ptr<Hub> hub_;
  HubLink leader_;
  HubLink standby_;
  std::string expected_ = "its own start-up";
  bool expects_leader_ = false;
  int standby_rank_ = 0;
  Seconds last_heartbeat_{0};
  Seconds last_notice_{0};
  std::optional<Seconds> failed_at_;
  std::optional<Seconds> concluding_since_;
  std::thread concluder_;
  std::optional<ExitMessage> exit_message_;
  Seconds exit_message_at_{0};
  bool departed_ = false;
};

}  // namespace collbench
