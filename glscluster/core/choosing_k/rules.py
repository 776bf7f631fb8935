"""The constants of the rule for k. `python -m benchmarks.fit_k` fits them to labelled pictures.

The *spread* of points is their root mean square distance from their mean. Scores are in nats.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    """One column of the table of constants."""

    # Each point is blurred, so that smaller differences are no evidence of classes:
    blur: float  # in all directions, by this share of the spread,
    noise_blur: float  # and by this multiple of the noise;
    shade_blur: float  # towards black, by this share of the spread;
    edge_blur: float  # and if it lies on edges, by this share of its way to the mean.

    # A colour's purity is the share of its pixels that are no blends, to this power.
    purity_power: float
    # Impure points may belong to a broad background of this weight, which is no class.
    background: float

    # A point's weight is multiplied by (1 + rare_share / (density + min_share)) ** tempering.
    rare_share: float
    min_share: float
    tempering: float
    # The density is the share of the points within about this many deviations in each direction,
    reach: float
    min_reach: float  # plus this share of the spread.

    temperature: float  # Below 1, the difference is a charge for the overlap of classes.
    width_charge: float  # For the variance within classes, as a share of all the variance.
    price: float  # Class number n costs price / n ** discount.
    discount: float

    def towards(self, other: "Rule", share: float) -> "Rule":
        """Return the rule that lies this `share` of the way to the `other`."""
        pairs = zip(self, other, strict=True)
        return Rule(*(own + share * (theirs - own) for own, theirs in pairs))


# fmt: off
_TABLE = {
    #                 Flat     Photograph  Materials
    "blur":          (0.058,   0.18,       0.03),
    "noise_blur":    (0.35,    0.35,       0.95),
    "shade_blur":    (0.15,    0.13,       0.0),
    "edge_blur":     (0.31,    0.0,        0.0),
    "purity_power":  (4.0,     0.0,        1.0),
    "background":    (0.8,     0.03,       0.15),
    "rare_share":    (0.2,     0.04,       0.03),
    "min_share":     (1e-5,    3e-4,       0.001),
    "tempering":     (0.82,    0.95,       0.75),
    "reach":         (0.38,    0.62,       0.6),
    "min_reach":     (0.38,    0.08,       0.09),
    "temperature":   (0.37,    1.0,        0.65),
    "width_charge":  (2.1,     0.95,       9.0),
    "price":         (0.096,   0.066,      0.11),
    "discount":      (1.0,     0.0,        0.85),
}
# fmt: on

FLAT, PHOTOGRAPH, MATERIALS = (
    Rule(**{name: row[column] for name, row in _TABLE.items()}) for column in range(3)
)
