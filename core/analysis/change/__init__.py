"""What has changed: each area against itself at an earlier date."""

from .comparison import AreaChanges, compare_dates
from .dates import Shift
from .document import write_change_report

__all__ = ["AreaChanges", "Shift", "compare_dates", "write_change_report"]
