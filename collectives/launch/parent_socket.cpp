#include "collectives/launch/parent_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "collectives/control/hub_address.hpp"
#include "collectives/core/errors.hpp"

namespace collbench {

namespace {

constexpr std::array kStreams{STDOUT_FILENO, STDERR_FILENO};

struct RankExit {
  int rank = 0;
  int code = 0;
};

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "a local socket");
  return result;
}

/// Binds or connects to an abstract address, which needs no file.
void attach(decltype(connect)* call, const Descriptor& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  checked(call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
}

/// One byte, with room for the streams' descriptors.
struct StreamsMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof kStreams)> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

void send_streams(const Descriptor& socket) {
  StreamsMessage message;
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof kStreams);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), kStreams.data(), sizeof kStreams);
  // If the rank has died, the next read shows it.
  sendmsg(socket.get(), &message.header, MSG_NOSIGNAL);
}

}  // namespace

Descriptor::Descriptor(int descriptor) : descriptor_(checked(descriptor)) {}
Descriptor::~Descriptor() { close(descriptor_); }

RankSockets::RankSockets()
    : name_("collbench-" + random_token()),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  attach(bind, listener_, name_);
  checked(listen(listener_.get(), SOMAXCONN));
}

void RankSockets::accept_ranks() {
  while (true) {
    const int accepted = accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0 && errno == EAGAIN) return;
    RankSocket& rank = ranks_.emplace_back(accepted);
    ucred peer{};
    socklen_t length = sizeof peer;
    // Any user can connect to an abstract address.
    if (getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
        peer.uid != geteuid()) {
      ranks_.pop_back();
      continue;
    }
    rank.pid = peer.pid;
    ++started_ranks_;
    send_streams(rank.socket);
  }
}

void RankSockets::serve() {
  accept_ranks();
  ranks_.remove_if([&](const RankSocket& rank) {
    RankExit exit;
    ssize_t length = 0;
    while ((length = read(rank.socket.get(), &exit, sizeof exit)) > 0) {
      exit_codes_[exit.rank] = exit.code;
      if (!first_exit_code_) first_exit_code_ = exit.code;
    }
    const bool has_ended = length == 0 || errno != EAGAIN;
    if (has_ended && !first_exit_code_) first_exit_code_ = static_cast<int>(ExitCode::hang);
    return has_ended;
  });
}

std::vector<pid_t> RankSockets::live_ranks() const {
  std::vector<pid_t> pids;
  pids.reserve(ranks_.size());
  for (const RankSocket& rank : ranks_) pids.push_back(rank.pid);
  return pids;
}

ParentSocket::ParentSocket(const std::string& name)
    : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {
  attach(connect, socket_, name);
  StreamsMessage message;
  checked(static_cast<int>(recvmsg(socket_.get(), &message.header, 0)));
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  if (rights == nullptr || rights->cmsg_len != CMSG_LEN(sizeof kStreams)) {
    throw std::system_error(EBADF, std::generic_category(), "the parent's standard output");
  }
  auto received = kStreams;
  std::memcpy(received.data(), CMSG_DATA(rights), sizeof received);
  for (std::size_t i = 0; i < kStreams.size(); ++i) {
    checked(dup2(Descriptor(received[i]).get(), kStreams[i]));
  }
}

void ParentSocket::send_exit_code(int rank, int exit_code) const {
  const RankExit exit{rank, exit_code};
  send(socket_.get(), &exit, sizeof exit, MSG_NOSIGNAL);
}

}  // namespace collbench
