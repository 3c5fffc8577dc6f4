#include "wire/handshake.h"

#include <boost/hash2/hmac.hpp>
#include <boost/hash2/sha2.hpp>
#include <boost/hash2/siphash.hpp>

#include "core/error.h"
#include "os/secret.h"

namespace stretto {
namespace {

// The greeting is the same in every release, so that any two can tell each other theirs.
constexpr std::string_view kMark = "STRETTO\n";
constexpr std::size_t kReleaseSize = 24;
constexpr std::size_t kGreetingSize = 64;
constexpr std::size_t kProofSize = 32;
constexpr std::size_t kSealKeySize = 16;

const unsigned char* bytes_of(const std::string& key) {
  return reinterpret_cast<const unsigned char*>(key.data());
}

}  // namespace

std::uint64_t Seal::next_tag(std::string_view frame) {
  boost::hash2::siphash_64 hash(bytes_of(key_), key_.size());
  hash.update(&++count_, sizeof count_);
  hash.update(frame.data(), frame.size());
  return hash.result();
}

Handshake::Handshake(Side side, std::string secret, std::string_view release)
    : side_(side),
      secret_(std::move(secret)),
      greeting_(
          format("{}{:<{}}{}", kMark, cut(release, kReleaseSize), kReleaseSize, make_secret())),
      outgoing_(greeting_) {}

std::size_t Handshake::wanted() const {
  if (proved_) return 0;
  return peer_greeting_.empty() ? kGreetingSize : kProofSize;
}

void Handshake::step(std::string_view bytes) {
  if (peer_greeting_.empty()) {
    if (!bytes.starts_with(kMark)) fail(ErrorKind::corrupt, "it is not Stretto");
    peer_greeting_ = bytes;
    if (side_ == Side::agent) outgoing_ += mac("proof", side_);
    return;
  }
  if (!same_secret(bytes, mac("proof", peer())))
    fail(ErrorKind::corrupt, "it does not know this run's secret");
  proved_ = true;
  if (side_ == Side::controller) outgoing_ += mac("proof", side_);
}

std::string Handshake::peer_release() const {
  const std::string padded = peer_greeting_.substr(kMark.size(), kReleaseSize);
  return padded.substr(0, padded.find(' '));
}

Seals Handshake::seals() const {
  return {Seal(mac("seal", side_).substr(0, kSealKeySize)),
          Seal(mac("seal", peer()).substr(0, kSealKeySize))};
}

std::string Handshake::mac(std::string_view purpose, Side of) const {
  const std::string subject =
      format("{} of the {}: {}", purpose, of == Side::agent ? "agent" : "controller",
             side_ == Side::controller ? greeting_ + peer_greeting_ : peer_greeting_ + greeting_);
  boost::hash2::hmac_sha2_256 hash(bytes_of(secret_), secret_.size());
  hash.update(subject.data(), subject.size());
  const auto digest = hash.result();
  return {digest.begin(), digest.end()};
}

}  // namespace stretto
