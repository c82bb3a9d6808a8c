#include "collectives/launch/torch_store.hpp"

#include <asio/ip/tcp.hpp>

#include "collectives/control/wire.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

enum class Opcode : std::uint8_t { validate = 0, set = 1, get = 3, check = 5 };

/// The store writes numbers and strings just as our own wire format does.
class Conversation {
 public:
  explicit Conversation(const TorchStore& store) {
    constexpr std::uint32_t kValidation = 0x3C85F7CE;
    stream_.expires_after(std::chrono::seconds(10));
    stream_.connect(store.host, std::to_string(store.port));
    say(Opcode::validate, kValidation);
  }

  template <class... Values>
  void say(const Values&... values) {
    stream_ << to_wire(values...) << std::flush;
  }

  bool has(const std::string& key) {
    say(Opcode::check, std::vector{key});
    return stream_.get() == 0;
  }

  std::optional<std::string> get(const std::string& key) {
    say(Opcode::get, key);
    std::uint64_t length = 0;
    stream_.read(reinterpret_cast<char*>(&length), sizeof length);
    if (length > 64 * kKiB) return std::nullopt;
    std::string value(length, '\0');
    stream_.read(value.data(), static_cast<std::streamsize>(length));
    return stream_ ? std::optional(value) : std::nullopt;
  }

 private:
  asio::ip::tcp::iostream stream_;
};

}  // namespace

void TorchStore::set(const std::string& key, const std::string& value) const {
  Conversation store(*this);
  store.say(Opcode::set, key, value);
  if (!store.has(key)) {
    throw EnvironmentError(
        "torchrun's store at {}:{} does not respond, or uses another protocol. Use --rendezvous "
        "HOST:PORT with a free port.",
        host, port);
  }
}

std::optional<std::string> TorchStore::find(const std::string& key) const {
  Conversation store(*this);
  return store.has(key) ? store.get(key) : std::nullopt;
}

}  // namespace collbench
