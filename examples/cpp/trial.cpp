// For: stretto run --param 'x=uniform(-5,5)' --metric loss --mode min --samples 30 -- ./trial
#include <stretto/tune.h>

int main() {
  const double x = stretto::tune::parameters().real("x");
  stretto::tune::report({{"loss", (x - 2) * (x - 2)}});
}
