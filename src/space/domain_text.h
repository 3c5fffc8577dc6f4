// How domains are written: loguniform(1e-4, 0.1).
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "space/space.h"

namespace stretto {

struct RangeName {
  std::string_view name;
  SpaceKind kind;
  bool log;
  bool stepped;
};

inline constexpr std::array<RangeName, 10> kRangeNames = {
    {{"uniform", SpaceKind::real, false, false},
     {"loguniform", SpaceKind::real, true, false},
     {"quniform", SpaceKind::real, false, true},
     {"qloguniform", SpaceKind::real, true, true},
     {"randint", SpaceKind::integer, false, false},
     {"lograndint", SpaceKind::integer, true, false},
     {"qrandint", SpaceKind::integer, false, true},
     {"qlograndint", SpaceKind::integer, true, true},
     {"randn", SpaceKind::normal, false, false},
     {"qrandn", SpaceKind::normal, false, true}}};

std::string describe(const Space& domain);

}  // namespace stretto
