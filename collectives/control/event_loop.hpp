#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "collectives/control/frame.hpp"

namespace collbench {

/// A TCP connection that carries frames. It is used on its loop's thread alone.
class Connection {
 public:
  struct Handlers {
    /// May throw MalformedMessage, which closes the connection.
    std::function<void(Frame&)> on_frame;
    /// The peer left or sent garbage. Not called after `close`.
    std::function<void()> on_lost;
  };

  virtual ~Connection() = default;

  virtual void start(Handlers handlers) = 0;
  /// Takes the result of encode_frame, shared so that a broadcast is stored once.
  virtual void send(std::shared_ptr<const std::string> frame) = 0;
  /// Lifts the size limit that applies to unknown peers.
  virtual void trust() = 0;
  virtual void close() = 0;

  virtual std::string local_address() const = 0;
  virtual std::string remote_address() const = 0;

  void send(FrameType type, std::string_view payload = {}) {
    send(std::make_shared<const std::string>(encode_frame(type, payload)));
  }
};

using ConnectionHandler = std::function<void(std::shared_ptr<Connection>)>;

/// The control channel's thread, and all its use of sockets. Handlers run on that thread.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// After this no handler runs. Owners of handlers call it before they are destroyed.
  void stop();

  void post(std::function<void()> action);
  void every(Seconds interval, std::function<void()> action);
  /// Takes SIGINT and SIGTERM, which `block_stop_signals` must have blocked in every thread.
  void on_stop_signal(std::function<void(int signal)> action);

  /// Returns the port, which is chosen when `port` is 0. Throws std::system_error.
  std::uint16_t listen(bool loopback_only, std::uint16_t port, ConnectionHandler on_accept);
  /// Gives a connection to a numeric address, or null if there is none within `timeout`.
  void connect(const std::string& address, std::uint16_t port, Seconds timeout,
               ConnectionHandler on_done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Threads inherit this, so it comes before any library starts one.
void block_stop_signals();
/// One that has arrived while blocked, or 0.
int pending_stop_signal();

}  // namespace collbench
