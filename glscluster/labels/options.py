"""The option of the commands that outline objects."""

from typing import Any

from glscluster.options import SWITCH, option


def geojson_option() -> Any:
    """Return the field for `geojson`."""
    meaning = "Also write each object's outline and measures as GeoJSON, for QuPath or QGIS."
    return option(False, SWITCH, meaning, section="Options")
