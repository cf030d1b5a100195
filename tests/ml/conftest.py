import pytest
import scipy.linalg  # noqa: F401 (only loaded libraries can be limited)
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="package", autouse=True)
def one_blas_thread():
    """As in the service's workers. On tables this small, more threads would only spin."""
    with threadpool_limits(1, "blas"):
        yield
