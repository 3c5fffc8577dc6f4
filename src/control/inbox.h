// A folder beside the journal, through which anyone who sees a run can instruct its driver. Each
// file is one instruction, named by its id. The driver records it, and then deletes the file.
#pragma once

#include <string>
#include <vector>

#include "journal/facts.h"

namespace stretto {

std::string inbox_directory(const std::string& folder);
void send_instruction(const std::string& folder, const Instruction& instruction);
// Oldest first. A file that holds no instruction, such as one of a newer release, is passed over.
std::vector<Instructed> read_inbox(const std::string& folder);

}  // namespace stretto
