#include "cli/document.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <boost/nowide/utf/convert.hpp>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include "control/spec_parser.h"
#include "core/json.h"
#include "core/limits.h"
#include "os/files.h"

namespace stretto {
namespace {

constexpr std::size_t kMostBytes = std::size_t{1} << 20U;
// Values are counted with aliases expanded.
constexpr std::size_t kMostValues = 100'000;
constexpr std::size_t kMostExpandedBytes = 16 * kMostBytes;

// Integers in the other bases of YAML 1.1: 0x1F, 0b11, 017 and 1:30.
std::optional<Value> other_integer(std::string_view written) {
  const bool negative = written.starts_with('-');
  if (negative || written.starts_with('+')) written.remove_prefix(1);
  int base = written.starts_with('0') ? 8 : 10;
  if (written.starts_with("0x") || written.starts_with("0b")) {
    base = written[1] == 'x' ? 16 : 2;
    written.remove_prefix(2);
  }
  const std::vector<std::string> parts = split(replaced(std::string(written), "_", ""), ':');
  if (base == 10 ? parts.size() < 2 || parts.size() > 5 : parts.size() != 1) return std::nullopt;
  std::uint64_t whole = 0;
  std::uint64_t most = base == 10 ? INT32_MAX : INT64_MAX;
  for (const std::string& digits : parts) {
    std::uint64_t part = 0;
    const auto [end, error] = std::from_chars(digits.data(), &digits[digits.size()], part, base);
    if (error != std::errc() || *end != '\0' || part > std::exchange(most, 59)) return std::nullopt;
    whole = (whole * 60) + part;
  }
  return static_cast<std::int64_t>(whole) * (negative ? -1 : 1);
}

// W&B reads YAML 1.1, which has spellings that the command line does not.
Value plain_scalar(const std::string& written) {
  const auto among = [&](std::string_view words) {
    return std::ranges::count(split(words, ' '), written) > 0;
  };
  if (among("true True TRUE yes Yes YES on On ON")) return true;
  if (among("false False FALSE no No NO off Off OFF")) return false;
  if (among(".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF .nan .NaN .NAN"))
    return parse_number(replaced(written, ".", "")).value_or(Value());
  if (auto whole = other_integer(written)) return *std::move(whole);
  const Value number = parse_scalar(replaced(written, "_", ""));
  const bool grouped = number.number() && number.as<bool>() == nullptr && !written.starts_with('_');
  return grouped ? number : parse_scalar(written);
}

// The parser lets any bytes through, and takes a no-break space for a letter.
const std::string& checked_text(const YAML::Node& scalar) {
  const std::string& written = scalar.Scalar();
  const Node place{.line = scalar.Mark().line + 1};
  if (boost::nowide::utf::convert_string<char>(written) != written)
    place.refuse(format("{:?} is not UTF-8. Save the file as UTF-8.", cut(written, 80)));
  if (scalar.Tag() == "?" && written.find("\u00A0") != std::string::npos)
    place.refuse("It has a no-break space. Use a plain space, or put the text in quotes.");
  return written;
}

class Reader {
 public:
  Node read(const YAML::Node& yaml, int line, int depth) {
    // An empty value's own mark lies on the next line.
    Node node{.line = yaml.IsNull() || yaml.Mark().is_null() ? line : yaml.Mark().line + 1};
    if (depth > kMaxNesting)
      node.refuse(format("The file is nested more than {} levels deep.", kMaxNesting));
    bytes_ += yaml.IsScalar() ? yaml.Scalar().size() : 0;
    if (++values_ > kMostValues || bytes_ > kMostExpandedBytes)
      node.refuse(format("With its aliases expanded, the file has more than {} values or {}.",
                         kMostValues, bytes_text(kMostExpandedBytes)));
    if (yaml.IsScalar()) {
      node.written = checked_text(yaml);
      const std::string& tag = yaml.Tag();
      const bool is_plain =
          tag == "?" || tag.ends_with(":float") || tag.ends_with(":int") || tag.ends_with(":bool");
      node.scalar = is_plain ? plain_scalar(node.written) : Value(node.written);
      if (tag.ends_with(":float")) node.scalar = node.as_number();
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::list;
      for (const YAML::Node& element : yaml)
        node.members.push_back(read(element, node.line, depth + 1));
    } else if (yaml.IsMap()) {
      read_map(yaml, node, depth);
    }
    return node;
  }

 private:
  void read_map(const YAML::Node& yaml, Node& node, int depth) {
    node.kind = Node::Kind::map;
    std::set<std::string> keys;
    std::vector<Node> merged;
    for (const auto& entry : yaml) {
      const int line = entry.first.Mark().line + 1;
      Node member = read(entry.second, line, depth + 1);
      member.line = line;
      if (!entry.first.IsScalar())
        member.refuse("A key must be a word. Put a placeholder such as {lr} in quotes.");
      member.key = checked_text(entry.first);
      if (member.key == "<<") {
        merged = member.kind == Node::Kind::list ? member.members : std::vector{member};
      } else if (keys.insert(member.key).second) {
        node.members.push_back(std::move(member));
      } else {
        member.refuse("This key is given twice. Remove one.");
      }
    }
    for (const Node& base : merged) {
      for (const Node& member : base.as_map()) {
        if (keys.insert(member.key).second) node.members.push_back(member);
      }
    }
  }

  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

// The parser's time grows with the square of the depth, so this is found out first.
void require_shallow(std::string_view contents) {
  constexpr int kMostOpenBrackets = 1000;
  int open = 0;
  for (const char letter : contents) {
    if (letter == '[' || letter == '{') ++open;
    if (letter == ']' || letter == '}') open = std::max(open - 1, 0);
    require(open <= kMostOpenBrackets, "The file is nested more than {} levels deep.", kMaxNesting);
  }
}

// The parser's own words seldom name the slip, and it may notice one only on the next line. So both
// lines are shown, with what is invisible escaped.
std::string cause_of(const YAML::Exception& error, const std::string& contents) {
  if (error.msg == "bad file") return "it is nested too deeply";
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE))
    return "it has a \\u escape of half a character. Write the character itself";
  const std::vector<std::string> lines = split(contents, '\n');
  const auto at = std::min(static_cast<std::size_t>(error.mark.line), lines.size() - 1);
  const bool has_braces = lines[at].find('{', lines[at].find('[')) != std::string::npos;
  const std::string_view hint = has_braces
                                    ? R"(In a list, quote a word with braces, as in "--lr={lr}")"
                                    : "YAML needs plain spaces, and \\n or \\r\\n to end a line";
  return format("{} in {:?}{}. {}", error.msg, cut(lines[at], 80),
                at > 0 ? format(", after {:?}", cut(lines[at - 1], 80)) : "", hint);
}

// JSON escapes an emoji as two halves, which the YAML parser refuses. So each escape of a pair is
// decoded in place, which keeps the line numbers.
std::string with_pairs_decoded(std::string_view json) {
  constexpr std::size_t kPairLetters = 12;
  std::string out;
  while (!json.empty()) {
    const bool may_be_pair = json.starts_with("\\ud") || json.starts_with("\\uD");
    const auto pair =
        may_be_pair ? parse_json(format("\"{}\"", json.substr(0, kPairLetters))) : std::nullopt;
    // Only a pair gives one character of four bytes.
    if (const auto* text = pair ? pair->as<std::string>() : nullptr;
        text != nullptr && text->size() == 4 && text->front() >= '\xF0') {
      out += *text;
      json.remove_prefix(kPairLetters);
    } else {
      const std::string_view next = json.substr(0, json.starts_with('\\') ? 2 : 1);
      out += next;
      json.remove_prefix(next.size());
    }
  }
  return out;
}

std::string read_contents(const std::string& path) {
  const Fd file = open_to_read(path);
  std::string contents;
  while (read_some(file.get(), contents) == ReadResult::data)
    require(contents.size() <= kMostBytes, "A sweep file may have {} at most.",
            bytes_text(kMostBytes));
  return parse_json(contents) ? with_pairs_decoded(contents) : contents;
}

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Node::key);
  return found == members.end() || found->is_empty() ? nullptr : &*found;
}

Value Node::to_value() const {
  if (kind == Kind::scalar) return scalar;
  List list;
  Dict dict;
  for (const Node& member : members) {
    if (kind == Kind::list) list.push_back(member.to_value());
    if (kind == Kind::map) dict.push_back({member.key, member.to_value()});
  }
  return kind == Kind::list ? Value(std::move(list)) : Value(std::move(dict));
}

void Node::refuse(std::string_view why) const {
  fail(ErrorKind::invalid, "line {}{}: {}", line, key.empty() ? "" : format(", {}", cut(key, 80)),
       why);
}

const std::string& Node::as_text() const {
  if (kind == Kind::map && members.size() == 1 && members[0].is_empty())
    refuse(format("YAML reads {{{0}}} as a map. Write \"{{{0}}}\", in quotes.", members[0].key));
  if (kind != Kind::scalar || is_empty()) refuse("It must be one word or number.");
  return written;
}

double Node::as_number() const {
  const double number =
      (scalar.number() ? scalar : parse_number(as_text()).value_or(scalar)).number().value_or(NAN);
  if (!std::isfinite(number) || scalar.as<bool>() != nullptr)
    refuse(format("'{}' is not a number.", cut(written, 80)));
  return number;
}

const std::vector<Node>& Node::as_list() const {
  if (kind != Kind::list) refuse("It must be a list, as in [1, 2].");
  return members;
}

const std::vector<Node>& Node::as_map() const {
  if (kind != Kind::map) refuse("It must be a map of keys and values.");
  return members;
}

void Node::allow_only(const std::vector<std::string>& keys) const {
  for (const Node& member : as_map()) {
    if (std::ranges::find(keys, member.key) == keys.end())
      Node{.line = member.line}.blaming([&] { fail_unknown("key", member.key, keys); });
  }
}

Node read_document(const std::string& path) {
  const std::string contents = read_contents(path);
  require_shallow(contents);
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(contents);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    require(documents.size() == 1, "The file must hold one sweep, and it has {}.",
            documents.size());
    return Reader().read(documents[0], 1, 0);
  } catch (const YAML::Exception& error) {
    fail(ErrorKind::invalid, "line {}: It is not YAML or JSON: {}.", error.mark.line + 1,
         cause_of(error, contents));
  }
}

}  // namespace stretto
