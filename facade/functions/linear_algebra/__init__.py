"""`facade.linalg`, and its older spellings in `facade` itself. Importing a module runs its declarations."""

from facade.functions.linear_algebra import (
    cholesky,
    eigenvalues,
    ldl,
    least_squares,
    low_rank,
    lu,
    matrix_norms,
    older_names,
    powers,
    qr,
    singular_values,
    solving,
)
