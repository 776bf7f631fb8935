"""The constants of the rule for k, as `benchmarks/fit_k.py` and `materials.py` fit them.

The *spread* of points is their root mean square distance from their mean. Scores are in nats.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    """One column of the table of constants."""

    # Each point is blurred, so that smaller differences are no evidence of classes,
    blur: float  # by this share of the spread
    noise_blur: float  # and this multiple of the noise.

    # Blends and specks may belong to one more Gaussian, that of all the points, which is no class.
    background: float  # Its weight.
    background_blur: float  # It is widened by this share of the spread.

    # A point's weight is multiplied by (1 + rare_share / density) ** tempering, which fades back
    # to 1 for a density below `min_share`: a speck is no class.
    rare_share: float
    min_share: float
    tempering: float
    # The density is the share of the points within about one blur,
    reach: float  # plus this many of the points' own deviations in each direction,
    min_reach: float  # plus this share of the spread.

    temperature: float  # Below 1, the difference is a charge for the overlap of classes.
    width_charge: float  # For the variance within classes, as a share of all the variance.
    price: float  # Class number n costs price / n ** discount.
    discount: float

    def towards(self, other: "Rule", share: float) -> "Rule":
        """Return the rule that lies this `share` of the way to the `other`."""
        pairs = zip(self, other, strict=True)
        return Rule(*((1 - share) * own + share * theirs for own, theirs in pairs))


# A term is switched off by 0, and `tempering`, `temperature` and `discount` are plain at 1.
# fmt: off
_TABLE = {
    #                    Flat     Photograph  Materials
    "blur":             (0.047,   0.22,       0.028),
    "noise_blur":       (0.44,    0.0,        0.73),
    "background":       (1.5,     0.0,        0.66),
    "background_blur":  (0.2,     0.0,        0.0),
    "rare_share":       (1.0,     0.16,       0.01),
    "min_share":        (0.0,     0.0006,     0.0014),
    "tempering":        (0.61,    1.0,        0.67),
    "reach":            (0.0,     0.0,        0.74),
    "min_reach":        (0.078,   0.0,        0.044),
    "temperature":      (0.65,    1.0,        0.95),
    "width_charge":     (2.0,     1.3,        7.0),
    "price":            (0.18,    0.052,      0.089),
    "discount":         (1.0,     0.0,        1.3),
}
# fmt: on

FLAT, PHOTOGRAPH, MATERIALS = (
    Rule(**{name: row[column] for name, row in _TABLE.items()}) for column in range(3)
)


class PictureRule(NamedTuple):
    """The constants that only a palette needs. `classify` prepares its own points."""

    # In any picture:
    rounding: float = 1.7  # a difference of so many 8-bit levels may be rounding or JPEG,
    light: float = 0.007  # and a drift of this share of the brightness may be uneven light.
    texture: float = 0.06  # Flat up to a drift of this share of the spread; a photograph at twice.
    max_deviations: float = 1.6  # A class is lost if no centre is so near, by its own covariance.

    # In a flat picture, an edge is a step of
    edge: float = 0.25  # this share of the spread
    noise_edge: float = 5.6  # plus this multiple of the noise.
    purity_power: float = 6.0  # The higher, the less a blend weighs.
    edge_blur: float = 0.13  # A colour on edges is blurred by this share of its way to the mean,
    shade_blur: float = 0.14  # and any colour towards black, by up to this share of the spread.
    min_pixels: float = 21.0  # `min_share` is at least this many pixels.

    # In a photograph:
    shade_weight: float = 0.73  # what brightness counts, where chroma counts 1.
    knee: float = 0.7  # Past this share of the spread, either counts as its logarithm.


class Constants(NamedTuple):
    """All that decides a picture's k."""

    flat: Rule = FLAT
    photograph: Rule = PHOTOGRAPH
    picture: PictureRule = PictureRule()


FITTED = Constants()
