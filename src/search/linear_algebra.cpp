#include "search/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "search/simd.h"

namespace stretto {

SquareMatrix::SquareMatrix(std::size_t size, double diagonal) : size_(size), entries_(size * size) {
  for (std::size_t index = 0; index < size; ++index) row(index)[index] = diagonal;
}

bool factorise(SquareMatrix& matrix) {
  const auto size = static_cast<Eigen::Index>(matrix.size());
  // Eigen stores columns, so it sees the transpose.
  Eigen::Map<Eigen::MatrixXd> seen(matrix.entries().data(), size, size);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>, Eigen::Upper>(seen).info() == Eigen::Success;
}

Eigensystem eigensystem_of(const SquareMatrix& matrix) {
  const auto size = static_cast<Eigen::Index>(matrix.size());
  const Eigen::MatrixXd copy =
      Eigen::Map<const Eigen::MatrixXd>(matrix.entries().data(), size, size).transpose();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(copy);
  Eigensystem system{{solver.eigenvalues().begin(), solver.eigenvalues().end()},
                     SquareMatrix(matrix.size())};
  std::copy_n(solver.eigenvectors().data(), size * size, system.vectors.entries().begin());
  return system;
}

SquareMatrix inverse_from(const SquareMatrix& factor) {
  const std::size_t size = factor.size();
  SquareMatrix columns(size, 1);
  SquareMatrix inverse(size);
  for (std::size_t row = 0; row < size; ++row) {
    const std::span<double> column = columns.row(row).subspan(row);
    simd::solve_lower(factor.entries().subspan(row * (size + 1)), size, column);
    for (std::size_t other = 0; other <= row; ++other)
      inverse.row(row)[other] = simd::dot(column, columns.row(other).subspan(row));
  }
  return inverse;
}

}  // namespace stretto
