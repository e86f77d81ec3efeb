"""Times gramian against its peers, public call to public call. Run it with `make bench`."""

import os
import sys

# These would hold the peers to slower kernels. OpenBLAS reads them once, as NumPy is imported.
for _variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    if os.environ.pop(_variable, None) and "numpy" in sys.modules:
        raise RuntimeError(f"NumPy was imported with {_variable} set, which slows it: unset it")
