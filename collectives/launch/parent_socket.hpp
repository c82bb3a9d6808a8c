#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

// A local socket between the process that starts mpirun and each of the ranks.

class Descriptor {
 public:
  /// Throws std::system_error for the result of a call that has failed.
  explicit Descriptor(int descriptor);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// The parent's end. No call blocks.
class RankSockets {
 public:
  RankSockets();
  const std::string& name() const { return name_; }

  /// Gives new ranks this process's standard output and standard error, and reads exit codes.
  void serve();
  std::size_t started_ranks() const { return started_ranks_; }
  std::vector<pid_t> live_ranks() const;
  const std::map<int, int>& exit_codes() const { return exit_codes_; }
  /// Of the first rank to end. One that died without sending a code counts as a lost rank.
  std::optional<int> first_exit_code() const { return first_exit_code_; }

 private:
  struct RankSocket {
    explicit RankSocket(int descriptor) : socket(descriptor) {}
    Descriptor socket;
    pid_t pid = 0;
  };

  void accept_ranks();

  std::string name_;
  Descriptor listener_;
  std::list<RankSocket> ranks_;
  std::size_t started_ranks_ = 0;
  std::map<int, int> exit_codes_;  // by rank
  std::optional<int> first_exit_code_;
};

/// A rank's end. It stays open until the rank exits.
class ParentSocket {
 public:
  /// Makes the parent's standard output and standard error this process's own.
  explicit ParentSocket(const std::string& name);
  void send_exit_code(int rank, int exit_code) const;

 private:
  Descriptor socket_;
};

}  // namespace collbench
