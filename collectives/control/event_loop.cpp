#include "collectives/control/event_loop.hpp"

#include <sys/signalfd.h>

#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <csignal>
#include <deque>
#include <thread>

#include "collectives/control/wire.hpp"

namespace collbench {
namespace {

using asio::ip::tcp;

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

std::string address_text(const tcp::endpoint& endpoint) {
  const asio::ip::address address = endpoint.address();
  if (!address.is_v6() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

class TcpConnection final : public Connection, public std::enable_shared_from_this<TcpConnection> {
 public:
  explicit TcpConnection(tcp::socket socket) : socket_(std::move(socket)) {
    asio::error_code gone;  // the first read reports it
    socket_.set_option(tcp::no_delay(true), gone);
    local_address_ = address_text(socket_.local_endpoint(gone));
    remote_address_ = address_text(socket_.remote_endpoint(gone));
  }

  void start(Handlers handlers) override {
    handlers_ = std::move(handlers);
    read();
  }

  void send(std::shared_ptr<const std::string> frame) override {
    outgoing_.push_back(std::move(frame));
    if (outgoing_.size() == 1) write();
  }

  void trust() override { parser_.trust(); }

  void close() override {
    asio::error_code already_closed;
    socket_.close(already_closed);
  }

  std::string local_address() const override { return local_address_; }
  std::string remote_address() const override { return remote_address_; }

 private:
  void read() {
    socket_.async_read_some(asio::buffer(incoming_),
                            [self = shared_from_this()](asio::error_code error, std::size_t bytes) {
                              if (!error && self->deliver(bytes)) return self->read();
                              if (!self->socket_.is_open()) return;
                              self->close();
                              self->handlers_.on_lost();
                            });
  }

  bool deliver(std::size_t bytes) {
    try {
      parser_.feed({incoming_.data(), bytes});
      while (socket_.is_open()) {
        std::optional<Frame> frame = parser_.next();
        if (!frame) return true;
        handlers_.on_frame(*frame);
      }
      return false;
    } catch (const MalformedMessage&) {
      return false;
    }
  }

  /// A failed write is left to the reader to report, after it has read what did arrive.
  void write() {
    asio::async_write(socket_, asio::buffer(*outgoing_.front()),
                      [self = shared_from_this()](asio::error_code, std::size_t) {
                        self->outgoing_.pop_front();
                        if (!self->outgoing_.empty()) self->write();
                      });
  }

  tcp::socket socket_;
  std::string local_address_;
  std::string remote_address_;
  Handlers handlers_;
  FrameParser parser_;
  std::array<char, 4 * kKiB> incoming_{};
  std::deque<std::shared_ptr<const std::string>> outgoing_;
};

std::shared_ptr<asio::steady_timer> after(const asio::any_io_executor& executor, Seconds delay,
                                          std::function<void()> action) {
  auto timer = std::make_shared<asio::steady_timer>(executor, deadline_in(delay));
  timer->async_wait([timer, action = std::move(action)](asio::error_code cancelled) {
    if (!cancelled) action();
  });
  return timer;
}

void accept(const std::shared_ptr<tcp::acceptor>& acceptor, const ConnectionHandler& on_accept) {
  acceptor->async_accept([=](asio::error_code error, tcp::socket socket) {
    if (error) {  // out of file descriptors, until unknown peers are dropped
      after(acceptor->get_executor(), Seconds(0.1), [=] { accept(acceptor, on_accept); });
      return;
    }
    on_accept(std::make_shared<TcpConnection>(std::move(socket)));
    accept(acceptor, on_accept);
  });
}

void await_signal(const std::shared_ptr<asio::posix::stream_descriptor>& source,
                  const std::function<void(int)>& action) {
  const auto details = std::make_shared<signalfd_siginfo>();
  source->async_read_some(asio::buffer(details.get(), sizeof *details),
                          [=](asio::error_code error, std::size_t) {
                            if (error) return;
                            action(static_cast<int>(details->ssi_signo));
                            await_signal(source, action);
                          });
}

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> stay{context.get_executor()};
  std::thread thread{[this] { context.run(); }};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

EventLoop::~EventLoop() { stop(); }

void EventLoop::stop() {
  state_->context.stop();
  if (state_->thread.joinable()) state_->thread.join();
}

void EventLoop::post(std::function<void()> action) {
  asio::post(state_->context, std::move(action));
}

void EventLoop::every(Seconds interval, std::function<void()> action) {
  after(state_->context.get_executor(), interval, [this, interval, action = std::move(action)] {
    action();
    every(interval, action);
  });
}

void EventLoop::on_stop_signal(std::function<void(int)> action) {
  const sigset_t signals = stop_signals();
  post([this, action = std::move(action), descriptor = signalfd(-1, &signals, SFD_CLOEXEC)] {
    await_signal(std::make_shared<asio::posix::stream_descriptor>(state_->context, descriptor),
                 action);
  });
}

std::uint16_t EventLoop::listen(bool loopback_only, std::uint16_t port,
                                ConnectionHandler on_accept) {
  const auto acceptor = std::make_shared<tcp::acceptor>(state_->context);
  tcp::endpoint endpoint(asio::ip::address_v4::loopback(), port);
  if (!loopback_only) {
    asio::error_code no_ipv6;
    acceptor->open(tcp::v6(), no_ipv6);
    if (!no_ipv6) acceptor->set_option(asio::ip::v6_only(false));
    endpoint = {no_ipv6 ? tcp::v4() : tcp::v6(), port};
  }
  if (!acceptor->is_open()) acceptor->open(tcp::v4());
  acceptor->set_option(tcp::acceptor::reuse_address(true));
  acceptor->bind(endpoint);
  acceptor->listen();
  const std::uint16_t bound_port = acceptor->local_endpoint().port();
  post([acceptor, on_accept = std::move(on_accept)] { accept(acceptor, on_accept); });
  return bound_port;
}

void EventLoop::connect(const std::string& address, std::uint16_t port, Seconds timeout,
                        ConnectionHandler on_done) {
  post([=, this, on_done = std::move(on_done)] {
    asio::error_code malformed;
    const tcp::endpoint endpoint(asio::ip::make_address(address, malformed), port);
    if (malformed) return on_done(nullptr);
    const auto socket = std::make_shared<tcp::socket>(state_->context);
    const auto timer = after(socket->get_executor(), timeout, [socket] {
      asio::error_code already_closed;
      socket->close(already_closed);
    });
    socket->async_connect(endpoint, [=](asio::error_code error) {
      timer->cancel();
      // Retrying a local port that nobody listens on can end in a socket connected to itself.
      const bool failed = error || socket->local_endpoint(error) == endpoint || error;
      on_done(failed ? nullptr : std::make_shared<TcpConnection>(std::move(*socket)));
    });
  });
}

int pending_stop_signal() {
  const sigset_t signals = stop_signals();
  const timespec at_once{};
  return std::max(sigtimedwait(&signals, nullptr, &at_once), 0);
}

void block_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace collbench
