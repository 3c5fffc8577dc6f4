// Keeps what may be a secret out of all that is stored or printed.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"

namespace stretto {

// Gives the text that takes a secret's place.
using StandIn = std::function<std::string(std::string_view secret)>;

// Replaces the credentials of each URI.
std::string hide_in_uris(std::string_view whole, const StandIn& stand_in);
// It also hides the values of options such as --password, and those of `stretto run`'s --env.
std::vector<std::string> hide_in_command(std::vector<std::string> words, const StandIn& stand_in);
// A stand-in for messages.
std::string asterisks(std::string_view secret);

// Takes the secrets out of a program, so that it can be stored, and returns them as NAME=value.
// The command names its own as ${envvar:STRETTO_SECRET_1} and so on.
std::vector<std::string> withhold_secrets(Program& program);
// The program with all that it needs to run, from `given` or else from this process's variables.
// Refuses to go on without one.
Program with_secrets(Program program, const std::vector<std::string>& given);

}  // namespace stretto
