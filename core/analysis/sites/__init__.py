"""Where to open next: what the surroundings of existing sites say of other places."""

from .backtest import Backtest, SiteVerdict, Skill
from .document import write_site_report
from .drivers import Driver
from .network import Prospect, Sites
from .study import SiteStudy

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
