"""The cases by name, and where their reference returns are kept."""

from pathlib import Path

from business import Freight, Maintenance, Markdown, Replenishment, TicketRouting
from control import Crane, Dosing, Sailing
from further import Battery, Retention, Touchdown

CASES = {
    "ticket-routing": TicketRouting(),
    "markdown": Markdown(),
    "maintenance": Maintenance(),
    "replenishment": Replenishment(),
    "freight": Freight(),
    "dosing": Dosing(),
    "crane": Crane(),
    "sailing": Sailing(),
    "retention": Retention(),
    "battery": Battery(),
    "touchdown": Touchdown(),
}
REFERENCES = Path(__file__).with_name("references.json")
