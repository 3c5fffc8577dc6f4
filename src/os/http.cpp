#include "os/http.h"

#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <memory>

#include "core/text.h"

namespace stretto {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Answerer = std::function<HttpAnswer(const HttpRequest&)>;

constexpr auto kHttpTimeout = std::chrono::seconds(30);
constexpr std::uint64_t kMostBodyBytes = std::uint64_t{64} << 10U;

// One request and its answer. Beast only parses, since its streams are very slow to compile.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(tcp::socket socket, const Answerer& answer)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), answer_(answer) {
    parser_.eager(true);
    parser_.body_limit(kMostBodyBytes);
  }

  void start() {
    restart_timer();
    read();
  }

 private:
  void restart_timer() {
    timer_.expires_after(kHttpTimeout);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->socket_.close();
    });
  }

  void read() {
    socket_.async_read_some(asio::buffer(chunk_),
                            [self = shared_from_this()](error_code error, std::size_t count) {
                              if (!error) self->parse(count);
                            });
  }

  // The parser refuses a header or a body that is too long, which bounds what is kept here.
  void parse(std::size_t count) {
    unparsed_.append(chunk_.data(), count);
    error_code error;
    unparsed_.erase(0, parser_.put(asio::buffer(unparsed_), error));
    if (error == http::error::body_limit)
      return respond({413, "text/plain", "The request is too long.\n"});
    if (error && error != http::error::need_more) return;
    parser_.is_done() ? respond(answer()) : read();
  }

  HttpAnswer answer() const {
    const auto& request = parser_.get();
    const bool is_post = request.method() == http::verb::post;
    if (!is_post && request.method() != http::verb::get) return {405, "text/plain"};
    const std::string target(request.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    try {
      return answer_({target.substr(0, mark), target.substr(std::min(mark + 1, target.size())),
                      is_post, std::string(request[http::field::host]),
                      std::string(request[http::field::origin]),
                      std::string(request[http::field::content_type]), request.body()});
    } catch (const std::exception& error) {
      return {500, "text/plain", error.what()};
    }
  }

  void respond(const HttpAnswer& given) {
    response_ = format(
        "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: {}\r\n"
        "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
        "Referrer-Policy: no-referrer\r\nX-Frame-Options: DENY\r\n\r\n",
        given.status, std::string(http::obsolete_reason(http::int_to_status(given.status))),
        given.type, given.body.size());
    response_ += given.body;
    restart_timer();
    write_from(0);
  }

  void write_from(std::size_t sent) {
    if (sent == response_.size()) return;
    socket_.async_write_some(
        asio::buffer(response_) + sent,
        [self = shared_from_this(), sent](error_code error, std::size_t count) {
          if (!error) self->write_from(sent + count);
        });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  const Answerer& answer_;
  http::request_parser<http::string_body> parser_;
  std::array<char, 4096> chunk_{};
  std::string unparsed_;
  std::string response_;
};

}  // namespace

std::string HttpRequest::query(std::string_view name) const {
  for (const std::string& pair : split(query_string, '&')) {
    if (pair.starts_with(format("{}=", name))) return pair.substr(name.size() + 1);
  }
  return "";
}

void serve_http(int listener, const Answerer& answer) {
  asio::io_context context(1);
  tcp::acceptor acceptor(context, tcp::v4(), dup(listener));
  for (bool accepting = false; true; context.run_one()) {
    if (std::exchange(accepting, true)) continue;
    context.restart();
    acceptor.async_accept([&](error_code error, tcp::socket socket) {
      accepting = false;
      if (!error) std::make_shared<HttpConnection>(std::move(socket), answer)->start();
    });
  }
}

}  // namespace stretto
