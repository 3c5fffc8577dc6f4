// TLS 1.3 between two programs that share a secret. It does no I/O: the caller carries the bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace stretto {

// Loads OpenSSL, which a process that needs no TLS is spared. Throws an Error of kind `system` if
// the machine lacks it.
void load_tls();

// One connection. The secret is its pre-shared key, and a fresh key exchange keeps the traffic
// private even if the secret leaks later. Once both sides have proved the secret, the server and
// then the client name their release, and only then may either send anything else.
class TlsSession {
 public:
  enum class Role : std::uint8_t { server, client };

  TlsSession(Role role, std::string secret, std::string_view release = STRETTO_VERSION);
  TlsSession(TlsSession&&) noexcept;
  TlsSession& operator=(TlsSession&&) noexcept;
  ~TlsSession();

  // Takes the bytes that have come, and appends to `answer` what is to be sent, even if it throws.
  // A client begins with no bytes. Gives the peer's release once the handshake is over. Throws an
  // Error of kind `corrupt` if the peer is something else, or lacks the secret.
  std::optional<std::string> shake_hands(std::string_view received, std::string& answer);

  // Both append to their second argument.
  void encrypt(std::string_view plain, std::string& encrypted);
  // Returns false if the bytes were changed on their way, or the peer has ended the session.
  bool decrypt(std::string_view encrypted, std::string& plain);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stretto
