#include "program/secrets.h"

#include <algorithm>
#include <boost/regex.hpp>
#include <cstdlib>
#include <map>

#include "core/bytes.h"
#include "core/error.h"
#include "os/variables.h"

namespace stretto {
namespace {

constexpr std::string_view kMadeUpName = "STRETTO_SECRET_";

// The expressions begin their match at the secret, by \K.
std::string hide_matches(const std::string& whole, const boost::regex& expression,
                         const StandIn& stand_in) {
  static const boost::regex only_placeholders(R"((?:\$\{envvar:\w+\}|\$?\{[\w./-]+\}|\$\w+|:)*+)");
  return boost::regex_replace(whole, expression, [&](const boost::smatch& match) {
    const std::string found = match.str();
    return boost::regex_match(found, only_placeholders) ? found : stand_in(found);
  });
}

std::pair<std::string, std::string> parts_of(const std::string& entry) {
  return {std::string(variable_name(entry)), std::string(variable_value(entry))};
}

// Placeholders, a switch or small numbers, as in 0,1.
bool cannot_be_secret(const std::string& value) {
  static const boost::regex harmless(
      R"((?:\$\{envvar:\w+\}|\{[\w./-]+\}|[/,:])*+|(?i:true|false)|-?\d{1,3}(?:\.\d)?|\d(?:,\d)++)");
  return boost::regex_match(value, harmless);
}

// Enough to notice that a variable has another value now, and too little to find the value by.
std::int64_t check_of(const std::string& value) { return crc32c(value) & 0xFFU; }

}  // namespace

std::string asterisks(std::string_view /*secret*/) { return "***"; }

std::string hide_in_uris(std::string_view whole, const StandIn& stand_in) {
  // A password may have a slash, but digits and a slash are a port. On the web, a lone user is a
  // token.
  static const boost::regex user_part(
      R"(://?\K[^\s:/@]{0,256}+:(?!\d{1,5}/)\S{1,512}(?=@)|https?://?\K[^\s:/@]{1,512}+(?=@))");
  static const boost::regex secret_option(
      R"((?i)[?&;][\w-]{0,32}(?:sig|signature|token|key|secret|password|pwd|credential)=\K[^\s&;'"]++)");
  // A URI that was taken for a path has lost a slash.
  if (whole.find(":/") == std::string_view::npos) return std::string(whole);
  return hide_matches(hide_matches(std::string(whole), user_part, stand_in), secret_option,
                      stand_in);
}

std::vector<std::string> hide_in_command(std::vector<std::string> words, const StandIn& stand_in) {
  // A bare "token" or "key" at the end of a name is as often a tokenizer's or a dict's.
  static const boost::regex secret_name(
      R"((?i)-{0,2}(?:token|[\w.-]{0,64}(?:password|passwd|secret|(?:api|access|secret)[_-]?key|)"
      R"((?:api|access|auth|hf|hub|session)[_-]?token)))");
  static const boost::regex everything(R"(\A.++)");
  std::string previous;
  for (std::string& word : words) {
    const std::string before = std::exchange(previous, word);
    const std::string lead = word.starts_with("--env=") ? "--env=" : "";
    const auto [name, value] = parts_of(word.substr(lead.size()));
    const bool is_variable = before == "--env" || !lead.empty();
    if (!value.empty() &&
        (is_variable ? !cannot_be_secret(value) : boost::regex_match(name, secret_name))) {
      word = format("{}{}={}", lead, name, hide_matches(value, everything, stand_in));
    } else if (before.starts_with('-') && !word.starts_with('-') &&
               boost::regex_match(before, secret_name)) {
      word = hide_matches(word, everything, stand_in);
    } else {
      word = hide_in_uris(word, stand_in);
    }
  }
  return words;
}

std::vector<std::string> withhold_secrets(Program& program) {
  std::vector<std::string> secrets;
  program.command = hide_in_command(std::move(program.command), [&](std::string_view secret) {
    // Parameters in it must still be filled in.
    static const boost::regex placeholder(R"(\{(?:envvar:)?[\w./-]++\})");
    if (boost::regex_search(secret.begin(), secret.end(), placeholder)) return std::string(secret);
    const std::string name = format("{}{}", kMadeUpName, secrets.size() + 1);
    secrets.push_back(format("{}={}", name, secret));
    return format("${{envvar:{}}}", name);
  });
  std::map<std::string, std::string> last_given;
  for (const std::string& entry : std::exchange(program.environment, {})) {
    const auto [name, value] = parts_of(entry);
    last_given[name] = value;
  }
  for (const auto& [name, value] : last_given) {
    (cannot_be_secret(value) ? program.environment : secrets)
        .push_back(format("{}={}", name, value));
    if (!cannot_be_secret(value)) program.withheld.push_back({name, check_of(value)});
  }
  return secrets;
}

Program with_secrets(Program program, const std::vector<std::string>& given) {
  std::map<std::string, std::string> values;
  for (const std::string& entry : given) {
    const auto [name, value] = parts_of(entry);
    values[name] = value;
  }
  std::vector<std::string> missing;
  for (const auto& [key, check] : std::exchange(program.withheld, {})) {
    const std::string name = to_text(key);
    if (values.contains(name)) continue;
    if (const char* own = std::getenv(name.c_str()); own != nullptr && check == check_of(own)) {
      values[name] = own;
    } else {
      missing.push_back(format("--env {}=...", name));
    }
  }
  require(missing.empty(), "A run does not store the values of --env. Pass them again: {}",
          join(missing, " "));
  std::erase_if(program.environment,
                [&](const std::string& entry) { return values.contains(parts_of(entry).first); });
  for (const auto& [name, value] : values) {
    if (!name.starts_with(kMadeUpName)) program.environment.push_back(format("{}={}", name, value));
  }
  for (const auto& [name, word] : variables_named_in(program)) {
    const bool is_made_up = name.starts_with(kMadeUpName);
    const char* own = std::getenv(name.c_str());
    // In NAME=${envvar:NAME}, the value is this process's.
    const bool is_given = values.contains(name) && (is_made_up || own == nullptr);
    require(is_given || own != nullptr || !is_made_up,
            "A run does not store the secret in its command's '{}'. Pass it again: --env {}=...",
            word, name);
    require(is_given || own != nullptr, "The command needs the variable {}, which is not set.",
            name);
    set(program.variables, name, is_given ? values[name] : std::string(own));
  }
  return program;
}

}  // namespace stretto
