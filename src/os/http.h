// Beast behind a small header, since it takes long to compile.
#pragma once

#include <functional>
#include <string>

namespace stretto {

struct HttpRequest {
  std::string path;
  std::string query_string;
  bool is_post = false;
  // These headers are empty if they are absent.
  std::string host;
  std::string origin;
  std::string content_type;
  std::string body;

  // Empty if it is absent. It is not percent-decoded.
  std::string query(std::string_view name) const;
};

struct HttpAnswer {
  unsigned status = 200;
  std::string type;
  std::string body;
};

// Answers GET and POST requests for ever, one at a time. A slow client holds up no other.
[[noreturn]] void serve_http(int listener,
                             const std::function<HttpAnswer(const HttpRequest&)>& answer);

}  // namespace stretto
