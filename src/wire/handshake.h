// How a controller and an agent prove to each other that they know the run's secret, without
// sending it. Everything has a fixed size, so nothing is decoded before that.
//
// Each sends a greeting: a mark, its release and a fresh random number. The agent then sends an
// HMAC-SHA256 of both greetings, and the controller answers with its own only if that was right.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace stretto {

// Tags the messages of one direction, so that none can be changed, added, dropped or replayed.
class Seal {
 public:
  explicit Seal(std::string key) : key_(std::move(key)) {}
  std::uint64_t next_tag(std::string_view frame);

 private:
  std::string key_;
  std::uint64_t count_ = 0;
};

struct Seals {
  Seal sending;
  Seal receiving;
};

enum class Side : std::uint8_t { controller, agent };

class Handshake {
 public:
  Handshake(Side side, std::string secret, std::string_view release = STRETTO_VERSION);

  // What is to be sent now.
  std::string take_outgoing() { return std::exchange(outgoing_, {}); }
  // How many bytes step() needs; 0 once the peer has proved itself.
  std::size_t wanted() const;
  // Throws an Error of kind `corrupt` if the peer is something else, or lacks the secret.
  void step(std::string_view bytes);

  std::string peer_release() const;
  Seals seals() const;

 private:
  std::string mac(std::string_view purpose, Side of) const;
  Side peer() const { return side_ == Side::agent ? Side::controller : Side::agent; }

  Side side_;
  std::string secret_;
  std::string greeting_;
  std::string peer_greeting_;
  std::string outgoing_;
  bool proved_ = false;
};

}  // namespace stretto
