"""Where to open next: what the surroundings of existing sites say of other places."""

from .backtest import Backtest, SiteVerdict, Skill
from .document import write_site_report
from .drivers import Driver
from .gains import Interaction
from .network import Closure, Prospect, Sites, Trial
from .study import SiteStudy

__all__ = [
    "Backtest",
    "Closure",
    "Driver",
    "Interaction",
    "Prospect",
    "SiteStudy",
    "SiteVerdict",
    "Sites",
    "Skill",
    "Trial",
    "write_site_report",
]
