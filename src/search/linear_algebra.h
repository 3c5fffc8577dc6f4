#pragma once

// What the models need of Eigen, which is slow to compile and so stays in one file.

#include <cstddef>
#include <span>
#include <vector>

namespace stretto {

// Stored row by row.
class SquareMatrix {
 public:
  explicit SquareMatrix(std::size_t size = 0, double diagonal = 0);

  std::size_t size() const { return size_; }
  std::span<double> row(std::size_t index) { return entries().subspan(index * size_, size_); }
  std::span<const double> row(std::size_t index) const {
    return entries().subspan(index * size_, size_);
  }
  std::span<double> entries() { return entries_; }
  std::span<const double> entries() const { return entries_; }

 private:
  std::size_t size_;
  std::vector<double> entries_;
};

// These read only the lower triangle of a symmetric matrix.

// Replaces it by its Cholesky factor. False if it is not positive definite.
bool factorise(SquareMatrix& matrix);
// The lower triangle of the inverse of the matrix that has this Cholesky factor.
SquareMatrix inverse_from(const SquareMatrix& factor);

struct Eigensystem {
  // Rising.
  std::vector<double> values;
  // One in each row.
  SquareMatrix vectors;
};
Eigensystem eigensystem_of(const SquareMatrix& matrix);

}  // namespace stretto
