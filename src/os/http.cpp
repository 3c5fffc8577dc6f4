#include "os/http.h"

#include <unistd.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <memory>

#include "core/text.h"

namespace stretto {
namespace {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;
using boost::system::error_code;
using Answerer = std::function<HttpAnswer(const HttpRequest&)>;

constexpr auto kPatience = std::chrono::seconds(30);

struct Exchange : std::enable_shared_from_this<Exchange> {
  explicit Exchange(tcp::socket socket) : stream(std::move(socket)) {}

  void start(const Answerer& answer) {
    stream.expires_after(kPatience);
    http::async_read(stream, buffer, request,
                     [self = shared_from_this(), &answer](error_code error, std::size_t) {
                       if (!error) self->respond(answer);
                     });
  }

  void respond(const Answerer& answer) {
    const std::string target(request.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    HttpAnswer given{405};
    try {
      if (request.method() == http::verb::get)
        given = answer({target.substr(0, mark), target.substr(std::min(mark + 1, target.size()))});
    } catch (const std::exception& error) {
      given = {500, "text/plain", error.what()};
    }
    response.result(given.status);
    response.keep_alive(false);
    response.set(http::field::content_type, given.type);
    response.set(http::field::cache_control, "no-store");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Referrer-Policy", "no-referrer");
    response.body() = std::move(given.body);
    response.prepare_payload();
    stream.expires_after(kPatience);
    http::async_write(stream, response, [self = shared_from_this()](error_code, std::size_t) {});
  }

  boost::beast::tcp_stream stream;
  boost::beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  http::response<http::string_body> response;
};

}  // namespace

std::string HttpRequest::query(std::string_view name) const {
  for (const std::string& pair : split(query_string, '&')) {
    if (pair.starts_with(format("{}=", name))) return pair.substr(name.size() + 1);
  }
  return "";
}

void serve_http(int listener, const Answerer& answer) {
  boost::asio::io_context context(1);
  tcp::acceptor acceptor(context, tcp::v4(), dup(listener));
  for (bool accepting = false; true; context.run_one()) {
    if (std::exchange(accepting, true)) continue;
    context.restart();
    acceptor.async_accept([&](error_code error, tcp::socket socket) {
      accepting = false;
      if (!error) std::make_shared<Exchange>(std::move(socket))->start(answer);
    });
  }
}

}  // namespace stretto
