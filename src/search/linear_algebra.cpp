#include "search/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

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

}  // namespace stretto
