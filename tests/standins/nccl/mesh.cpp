#include "mesh.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <map>
#include <utility>

#include "standin.hpp"

namespace standin {
namespace {

/// An abstract address, which leaves no file behind.
sockaddr_un address_of(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

int new_socket() {
  const int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (made < 0) throw MeshError("no socket could be made");
  return made;
}

/// Throws once `stop_signal` is raised.
void wait_for(std::vector<pollfd> sockets, int stop_signal, int timeout_ms = -1) {
  sockets.push_back({stop_signal, POLLIN, 0});
  poll(sockets.data(), sockets.size(), timeout_ms);
  if (sockets.back().revents != 0) throw MeshError("the communicator was aborted");
}

/// One message on its way: its length, then its bytes.
struct Transfer {
  Bytes* bytes;
  std::size_t length = 0;
  std::size_t done = 0;

  /// Moves what the socket takes without blocking, and says whether the message is complete.
  bool advance(int socket, bool sending) {
    while (done < sizeof length + length) {
      const bool in_length = done < sizeof length;
      std::byte* next = in_length ? reinterpret_cast<std::byte*>(&length) + done
                                  : bytes->data() + (done - sizeof length);
      const std::size_t left = sizeof length + (in_length ? 0 : length) - done;
      const ssize_t moved = sending ? send(socket, next, left, MSG_DONTWAIT | MSG_NOSIGNAL)
                                    : recv(socket, next, left, MSG_DONTWAIT);
      if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return false;
      if (moved <= 0) throw MeshError("a peer closed its connection");
      done += static_cast<std::size_t>(moved);
      if (done == sizeof length) bytes->resize(length);
    }
    return true;
  }
};

}  // namespace

Mesh::Mesh() : stop_signal_(eventfd(0, EFD_CLOEXEC)) {}

Mesh::~Mesh() {
  disconnect();
  close(stop_signal_);
}

void Mesh::connect(const std::string& name, int size, int rank) {
  rank_ = rank;
  sockets_.assign(static_cast<std::size_t>(size), -1);
  const int listener = sockets_[static_cast<std::size_t>(rank)] = new_socket();
  const sockaddr_un own = address_of(name + "/" + std::to_string(rank));
  require(bind(listener, reinterpret_cast<const sockaddr*>(&own), sizeof own) == 0,
          "one rank came twice, or one unique id served two communicators");
  listen(listener, size);

  for (int peer = 0; peer < rank; ++peer) {
    const int socket = connect_to(name + "/" + std::to_string(peer));
    sockets_[static_cast<std::size_t>(peer)] = socket;
    send(socket, &rank, sizeof rank, MSG_NOSIGNAL);
  }
  for (int later = rank + 1; later < size; ++later) {
    const int socket = accept_from(listener);
    int peer = 0;
    if (recv(socket, &peer, sizeof peer, MSG_WAITALL) <= 0) throw MeshError("a peer left early");
    require(peer < size, "the ranks of a communicator disagree on its size");
    sockets_[static_cast<std::size_t>(peer)] = socket;
  }
}

int Mesh::accept_from(int listener) const {
  wait_for({{listener, POLLIN, 0}}, stop_signal_);
  return accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
}

int Mesh::connect_to(const std::string& name) const {
  const sockaddr_un address = address_of(name);
  while (true) {
    const int socket = new_socket();
    if (::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      return socket;
    }
    close(socket);
    wait_for({}, stop_signal_, 2);
  }
}

std::vector<Bytes> Mesh::exchange(std::vector<Message> outgoing, const std::vector<int>& senders) {
  std::vector<Bytes> incoming(senders.size());
  std::deque<Bytes> to_self;
  std::map<std::pair<int, bool>, std::deque<Transfer>> pending;  // by peer, and whether sending
  for (Message& message : outgoing) {
    if (message.peer == rank_) {
      to_self.push_back(std::move(message.bytes));
    } else {
      pending[{message.peer, true}].push_back({&message.bytes, message.bytes.size()});
    }
  }
  for (std::size_t i = 0; i < senders.size(); ++i) {
    if (senders[i] == rank_) {
      incoming[i] = std::move(to_self.at(0));
      to_self.pop_front();
    } else {
      pending[{senders[i], false}].push_back({&incoming[i]});
    }
  }

  while (true) {
    std::vector<pollfd> blocked;
    for (auto& [key, transfers] : pending) {
      const auto [peer, sending] = key;
      const int socket = sockets_[static_cast<std::size_t>(peer)];
      while (!transfers.empty() && transfers.front().advance(socket, sending)) {
        transfers.pop_front();
      }
      if (transfers.empty()) continue;
      blocked.push_back({socket, static_cast<short>(sending ? POLLOUT : POLLIN), 0});
    }
    if (blocked.empty()) return incoming;
    wait_for(std::move(blocked), stop_signal_);
  }
}

void Mesh::stop() {
  stopped_ = true;
  eventfd_write(stop_signal_, 1);
}

void Mesh::wait_until_stopped() const {
  pollfd signal{stop_signal_, POLLIN, 0};
  while (!stopped_) poll(&signal, 1, -1);
}

void Mesh::disconnect() {
  for (const int socket : std::exchange(sockets_, {})) {
    if (socket >= 0) close(socket);
  }
}

}  // namespace standin
