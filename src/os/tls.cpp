// OpenSSL is loaded on first use, and not linked. So it adds nothing to `import stretto` or to the
// fork of a worker, and a Python that has loaded its own copy shares that one.
#include "os/tls.h"

#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"

namespace stretto {

struct SharedKey {
  std::string secret;
  // The client has named our identity, so it is Stretto.
  bool was_asked_for = false;
};

namespace {

// It is the same in every release, as is the size of a release's name.
constexpr std::string_view kKeyIdentity = "stretto";
constexpr std::size_t kReleaseBytes = 32;
// The most that one TLS record holds.
constexpr std::size_t kRecordBytes = 16384;

void* find_in_openssl(const char* name) {
  static void* const library = [] {
    // One wheel serves old and new systems. The calls used here are the same in both releases.
    void* opened = dlopen("libssl.so.3", RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) opened = dlopen("libssl.so.1.1", RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) {
      fail(
          ErrorKind::system,
          "A run on several machines needs OpenSSL 3 or 1.1.1 on each of them ({}). Install it, or "
          "add its folder to LD_LIBRARY_PATH.",
          dlerror());
    }
    return opened;
  }();
  void* function = dlsym(library, name);
  if (function == nullptr) fail(ErrorKind::system, "This machine's libssl lacks {}.", name);
  return function;
}

// OpenSSL's function of that name, with the type that its headers declare.
// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): the name is needed as code and as text.
#define FROM_OPENSSL(name)                                                                     \
  [] {                                                                                         \
    static const auto kFunction = reinterpret_cast<decltype(&(name))>(find_in_openssl(#name)); \
    return kFunction;                                                                          \
  }()

unsigned copy_key(const SSL* ssl, unsigned char* key, unsigned room) {
  auto& shared = *static_cast<SharedKey*>(FROM_OPENSSL(SSL_get_ex_data)(ssl, 0));
  shared.was_asked_for = true;
  if (shared.secret.size() > room) return 0;
  std::ranges::copy(shared.secret, key);
  return static_cast<unsigned>(shared.secret.size());
}

unsigned key_for_server(SSL* ssl, const char* identity, unsigned char* key, unsigned room) {
  return identity != nullptr && identity == kKeyIdentity ? copy_key(ssl, key, room) : 0;
}

unsigned key_for_client(SSL* ssl, const char* /*hint*/, char* identity, unsigned /*identity_room*/,
                        unsigned char* key, unsigned room) {
  *std::ranges::copy(kKeyIdentity, identity).out = '\0';
  return copy_key(ssl, key, room);
}

SSL_CTX* make_tls_context() {
  SSL_CTX* context = FROM_OPENSSL(SSL_CTX_new)(FROM_OPENSSL(TLS_method)());
  // The callbacks for a pre-shared key need a suite with SHA-256.
  if (context == nullptr ||
      FROM_OPENSSL(SSL_CTX_ctrl)(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION,
                                 nullptr) != 1 ||
      FROM_OPENSSL(SSL_CTX_set_ciphersuites)(context, "TLS_AES_128_GCM_SHA256") != 1) {
    fail(ErrorKind::system, "This machine's libssl does not offer TLS 1.3 with AES-GCM.");
  }
  // The machine's openssl.cnf must not be able to turn the key exchange off.
  FROM_OPENSSL(SSL_CTX_clear_options)(context, SSL_OP_ALLOW_NO_DHE_KEX);
  FROM_OPENSSL(SSL_CTX_set_num_tickets)(context, 0);
  FROM_OPENSSL(SSL_CTX_set_psk_server_callback)(context, key_for_server);
  FROM_OPENSSL(SSL_CTX_set_psk_client_callback)(context, key_for_client);
  return context;
}

SSL_CTX* tls_context() {
  static SSL_CTX* const context = make_tls_context();
  return context;
}

}  // namespace

void load_tls() { tls_context(); }

struct TlsSession::State {
  Role role = Role::server;
  SharedKey key;
  // It is emptied once it has been sent.
  std::string release;
  std::string peer_release;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl{nullptr, FROM_OPENSSL(SSL_free)};
  // Buffers in memory, which `ssl` owns.
  BIO* incoming = nullptr;
  BIO* outgoing = nullptr;
  // The session has ended because the peer has sent an alert.
  bool got_alert = false;

  bool only_needs_more_bytes(int result) {
    if (FROM_OPENSSL(SSL_get_error)(ssl.get(), result) == SSL_ERROR_WANT_READ) return true;
    // The releases pack errors differently, but both keep an alert's number in the lowest bits.
    got_alert = (FROM_OPENSSL(ERR_peek_last_error)() & 0xFFFU) > SSL_AD_REASON_OFFSET;
    FROM_OPENSSL(ERR_clear_error)();
    return false;
  }

  void take_outgoing(std::string& out) const {
    const auto size = FROM_OPENSSL(BIO_ctrl_pending)(outgoing);
    if (size == 0) return;
    out.resize(out.size() + size);
    FROM_OPENSSL(BIO_read)(outgoing, &out[out.size() - size], static_cast<int>(size));
  }

  [[noreturn]] void fail_handshake() const {
    if (role == Role::client && got_alert) fail(ErrorKind::corrupt, "the secret was refused");
    if (role == Role::server && key.was_asked_for)
      fail(ErrorKind::corrupt, "it does not know this run's secret");
    fail(ErrorKind::corrupt, "it is not Stretto, or is a release without TLS");
  }
};

TlsSession::TlsSession(Role role, std::string secret, std::string_view release)
    : state_(std::make_unique<State>(
          State{role,
                {std::move(secret)},
                format("{:<{}}", cut(release, kReleaseBytes), kReleaseBytes)})) {
  SSL* ssl = FROM_OPENSSL(SSL_new)(tls_context());
  if (ssl == nullptr) throw std::bad_alloc();
  state_->ssl.reset(ssl);
  for (BIO** buffer : {&state_->incoming, &state_->outgoing})
    *buffer = FROM_OPENSSL(BIO_new)(FROM_OPENSSL(BIO_s_mem)());
  FROM_OPENSSL(SSL_set_bio)(ssl, state_->incoming, state_->outgoing);
  FROM_OPENSSL(SSL_set_ex_data)(ssl, 0, &state_->key);
  if (role == Role::server) {
    FROM_OPENSSL(SSL_set_accept_state)(ssl);
  } else {
    FROM_OPENSSL(SSL_set_connect_state)(ssl);
    // No authority is trusted, so a server that shows a certificate in place of the key is refused.
    FROM_OPENSSL(SSL_set_verify)(ssl, SSL_VERIFY_PEER, nullptr);
  }
}

TlsSession::TlsSession(TlsSession&&) noexcept = default;
TlsSession& TlsSession::operator=(TlsSession&&) noexcept = default;
TlsSession::~TlsSession() = default;

std::optional<std::string> TlsSession::shake_hands(std::string_view received, std::string& answer) {
  State& state = *state_;
  // Reading drives the handshake.
  const bool is_sound = decrypt(received, state.peer_release);
  state.take_outgoing(answer);
  if (!is_sound || state.peer_release.size() > kReleaseBytes) state.fail_handshake();
  if (FROM_OPENSSL(SSL_is_init_finished)(state.ssl.get()) != 1) return std::nullopt;
  // OpenSSL counts a pre-shared key as a session that is used again.
  if (FROM_OPENSSL(SSL_session_reused)(state.ssl.get()) != 1) state.fail_handshake();
  const bool has_heard = state.peer_release.size() == kReleaseBytes;
  if (state.role == Role::server || has_heard) encrypt(std::exchange(state.release, {}), answer);
  return has_heard ? std::optional<std::string>(trimmed(state.peer_release)) : std::nullopt;
}

void TlsSession::encrypt(std::string_view plain, std::string& encrypted) {
  // A record at a time, since OpenSSL's buffer never shrinks.
  for (; !plain.empty(); plain.remove_prefix(std::min(plain.size(), kRecordBytes))) {
    const auto size = static_cast<int>(std::min(plain.size(), kRecordBytes));
    // That fails only once decrypt() has, which ends the connection.
    FROM_OPENSSL(SSL_write)(state_->ssl.get(), plain.data(), size);
    state_->take_outgoing(encrypted);
  }
}

bool TlsSession::decrypt(std::string_view encrypted, std::string& plain) {
  SSL* ssl = state_->ssl.get();
  // Errors that other users of OpenSSL have left in this thread would count as ours.
  FROM_OPENSSL(ERR_clear_error)();
  FROM_OPENSSL(BIO_write)(state_->incoming, encrypted.data(), static_cast<int>(encrypted.size()));
  std::array<char, kRecordBytes> record;  // NOLINT(*-member-init): SSL_read() fills it.
  do {
    const int count = FROM_OPENSSL(SSL_read)(ssl, record.data(), kRecordBytes);
    if (count <= 0) return state_->only_needs_more_bytes(count);
    plain.append(record.data(), static_cast<std::size_t>(count));
  } while (FROM_OPENSSL(BIO_ctrl_pending)(state_->incoming) > 0);
  return true;
}

}  // namespace stretto
