#pragma once

#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "arithmetic.hpp"

namespace standin {

/// A peer went away, or the mesh was stopped.
struct MeshError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Message {
  int peer;
  Bytes bytes;
};

/// Local sockets between all ranks of a communicator. Every wait sleeps in `poll`.
class Mesh {
 public:
  Mesh();
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  /// Waits until every rank has come with the same `name`.
  void connect(const std::string& name, int size, int rank);

  /// Sends all of `outgoing` while it receives one message for each entry of `senders`.
  std::vector<Bytes> exchange(std::vector<Message> outgoing, const std::vector<int>& senders);

  /// Makes every wait, now or later, throw.
  void stop();
  bool is_stopped() const { return stopped_; }
  void wait_until_stopped() const;
  void disconnect();

 private:
  int accept_from(int listener) const;
  int connect_to(const std::string& name) const;

  std::vector<int> sockets_;  // by rank
  int rank_ = 0;
  int stop_signal_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace standin
