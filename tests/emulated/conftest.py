"""These tests are for a cross build, named by PITCHPIPE_BUILD. `scripts/test --arch` runs them."""
from e2e.conftest import require, sandbox  # noqa: F401
