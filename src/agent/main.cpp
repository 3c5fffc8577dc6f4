// stretto-agent: supervises one node's workers for a controller.
#include "agent/entry.h"

int main(int count, char** words) { return stretto::agent_main({words + 1, words + count}); }
