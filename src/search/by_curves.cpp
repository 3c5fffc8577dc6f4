// The model of the searcher named "auto" in a run with a scheduler. Whether that will cut trials
// short shows only once they report.

#include <utility>

#include "search/model.h"

namespace stretto {
namespace {

class ByCurves final : public Model {
 public:
  ByCurves(std::unique_ptr<Model> whole, std::unique_ptr<Model> partial)
      : whole_(std::move(whole)), partial_(std::move(partial)) {}

  std::vector<Point> propose(const Evidence& evidence, Random& random) override {
    return (evidence.has_partial_curves() ? partial_ : whole_)->propose(evidence, random);
  }

 private:
  std::unique_ptr<Model> whole_;
  std::unique_ptr<Model> partial_;
};

}  // namespace

std::unique_ptr<Model> by_curves(std::unique_ptr<Model> whole, std::unique_ptr<Model> partial) {
  return std::make_unique<ByCurves>(std::move(whole), std::move(partial));
}

}  // namespace stretto
