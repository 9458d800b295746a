"""How far out of order does a stream arrive, and what would each watermark delay drop?

`disorder` and `wait` measure files or a table in memory. `Recorder` measures inside a consumer, and
`arrears.spark.disorder` on a cluster.
"""

from ._errors import Error, Note
from ._measure import disorder, wait
from ._native import VERSION
from ._recorder import Collector, Recorder
from ._results import Comparison, Pricing, Profile, compare, load, merge

__version__ = VERSION

__all__ = [
    "Collector",
    "Comparison",
    "Error",
    "Note",
    "Pricing",
    "Profile",
    "Recorder",
    "compare",
    "disorder",
    "load",
    "merge",
    "wait",
]
