"""Where to open next: what the surroundings of existing sites say of other places."""

from .backtest import Backtest
from .document import write_site_report
from .drivers import Driver
from .network import Prospect, Sites
from .study import SiteStudy
from .verdict import SiteVerdict, Skill

__all__ = [
    "Backtest",
    "Driver",
    "Prospect",
    "SiteStudy",
    "SiteVerdict",
    "Sites",
    "Skill",
    "write_site_report",
]
