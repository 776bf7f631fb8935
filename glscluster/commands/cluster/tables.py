"""The tables of `cluster`."""

from glscluster.reports.image_tables import palette_tables
from glscluster.reports.layouts import Layout

LAYOUT = Layout("Colour clusters", ("Before", "After"), palette_tables)
