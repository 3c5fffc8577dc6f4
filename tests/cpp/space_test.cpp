#include "space/space.h"

#include <cmath>
#include <map>

#include "space/sample.h"
#include "support.h"

namespace stretto {
namespace {

constexpr int kDraws = 20'000;

// The share of the draws that each value, or each group of values, gets.
std::map<double, double> shares(
    const Space& space, double (*group)(double) = [](double it) { return it; }) {
  Random random(1);
  std::map<double, double> result;
  for (int draw = 0; draw < kDraws; ++draw) {
    result[group(sample(space, 0, random).number().value_or(NAN))] += 1.0 / kDraws;
  }
  return result;
}

void expect_shares(const std::map<double, double>& drawn, const std::map<double, double>& wanted) {
  ASSERT_EQ(drawn.size(), wanted.size());
  for (const auto& [value, share] : wanted) {
    ASSERT_TRUE(drawn.contains(value)) << value;
    EXPECT_NEAR(drawn.at(value), share, 0.015) << value;
  }
}

TEST(Sampling, RealsAreEvenOnTheirScale) {
  expect_shares(shares(real_range(-1, 1, 0, false), [](double it) { return std::floor(it); }),
                {{-1, 0.5}, {0, 0.5}});
  expect_shares(
      shares(real_range(1e-4, 1, 0, true), [](double it) { return std::floor(std::log10(it)); }),
      {{-4, 0.25}, {-3, 0.25}, {-2, 0.25}, {-1, 0.25}});
  expect_shares(
      shares(normal(10, 2, 0), [](double it) { return std::abs(it - 10) < 2 ? 1.0 : 0.0; }),
      {{0, 0.317}, {1, 0.683}});
}

TEST(Sampling, StepsGiveExactMultiplesAndHalfWeightAtTheEnds) {
  expect_shares(shares(real_range(0.1, 0.3, 0.1, false)), {{0.1, 0.25}, {0.2, 0.5}, {0.3, 0.25}});
  expect_shares(shares(real_range(-1, 1, 1, false)), {{-1, 0.25}, {0, 0.5}, {1, 0.25}});
}

TEST(Sampling, IntegersExcludeTheUpperBoundUnlessTheyHaveAStep) {
  expect_shares(shares(integer_range(-1, 1, 1, false)), {{-1, 0.5}, {0, 0.5}});
  expect_shares(shares(integer_range(1, 10, 5, false)), {{5, 0.5}, {10, 0.5}});
  expect_shares(shares(integer_range(1, 4, 1, true)), {{1, 0.5}, {2, 0.292}, {3, 0.208}});
  Random random(1);
  EXPECT_NE(sample(integer_range(-0x1p63, 0x1p63, 1, false), 0, random).as<std::int64_t>(),
            nullptr);
}

TEST(Sampling, GridsCoverEveryPointWithTheFirstSortedKeyFastest) {
  const Space inner = grid({constant(1), grid({constant(2), constant(3)})});
  const Space space =
      dict_of({"b", "a"}, {grid({constant("x"), constant("y")}), tuple_of({inner})});
  ASSERT_EQ(grid_size(space), 6);
  std::vector<std::string> points;
  for (std::uint64_t point = 0; point < 6; ++point) {
    Random random(0);
    const Value config = sample(space, point, random);
    points.push_back(to_text(*config.find("a")) + to_text(*config.find("b")));
  }
  EXPECT_EQ(join(points, " "), "(1,)x (2,)x (3,)x (1,)y (2,)y (3,)y");
}

TEST(Sampling, ADrawDoesNotDependOnItsNeighboursBranch) {
  const Space unit = real_range(0, 1, 0, false);
  Random first(5);
  Random second(5);
  EXPECT_EQ(
      *sample(dict_of({"a", "b"}, {constant(0), unit}), 0, first).find("b"),
      *sample(dict_of({"a", "b"}, {choice({list_of({unit, unit})}), unit}), 0, second).find("b"));
}

TEST(Space, ListsTheParametersOfEveryBranch) {
  const Space sgd = dict_of({"momentum"}, {real_range(0, 1, 0, false)});
  const auto parameters =
      parameters_of(dict_of({"opt", "fixed"}, {choice({sgd, constant("adam")}), constant(1)}));
  ASSERT_EQ(parameters.size(), 2);
  EXPECT_EQ(parameters[1].name, "opt/momentum");
  EXPECT_EQ(parameters[1].in(Dict{{"opt", "adam"}}), nullptr);
}

TEST(Space, RefusesDomainsThatCannotBeDrawnFrom) {
  const auto refused = [](std::string_view words, const std::function<void()>& build) {
    return fails_with(ErrorKind::invalid, words, build);
  };
  EXPECT_TRUE(refused("Swap them", [] { real_range(1, 0, 0, false); }));
  EXPECT_TRUE(refused("log scale", [] { real_range(0, 1, 0, true); }));
  EXPECT_TRUE(refused("not a multiple", [] { real_range(0, 1, 0.3, false); }));
  EXPECT_TRUE(refused("finite", [] { real_range(0, NAN, 0, false); }));
  EXPECT_TRUE(refused("no value is left", [] { integer_range(3, 3, 1, false); }));
  EXPECT_TRUE(refused("nothing to choose", [] { choice({}); }));
  EXPECT_TRUE(refused("inside a choice", [] { choice({grid({constant(1)})}); }));
  EXPECT_TRUE(refused("The grid has more", [] {
    grid_size(list_of(std::vector(33, grid({constant(0), constant(1)}))));
  }));
}

TEST(Space, AMatchNamesChangedDomainsAndRefusesOtherKeys) {
  const Space stored = dict_of({"a", "b"}, {real_range(0, 1, 0, false), constant(1)});
  const Space given = dict_of({"b", "a"}, {constant(1), real_range(0, 2, 0, false)});
  EXPECT_EQ(join(match(stored, given).changed, " "), "a");
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "had the keys [a, b]",
                         [&] { match(stored, dict_of({}, {})); }));
}

}  // namespace
}  // namespace stretto
