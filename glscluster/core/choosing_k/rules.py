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
    background_blur: (
        float  # It has the covariance of all the points, plus this share of the spread.
    )

    # A point's weight is multiplied by (1 + rare_share / density) ** tempering, which fades back
    # to 1 for a density below `min_share`: a speck is no class.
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
    #                    Flat     Photograph  Materials
    "blur":             (0.051,   0.2,        0.03),
    "noise_blur":       (0.37,    0.35,       0.95),
    "shade_blur":       (0.163,   0.165,      0.0),
    "edge_blur":        (0.36,    0.0,        0.0),
    "purity_power":     (3.1,     0.0,        1.0),
    "background":       (0.5,     0.005,      0.15),
    "background_blur":  (0.12,    0.0,        0.0),
    "rare_share":       (0.7,     0.145,      0.03),
    "min_share":        (1.6e-05, 0.0006,     0.001),
    "tempering":        (0.78,    0.9,        0.75),
    "reach":            (0.3,     0.25,       0.6),
    "min_reach":        (0.44,    0.043,      0.09),
    "temperature":      (0.33,    0.92,       0.65),
    "width_charge":     (1.6,     1.33,       9.0),
    "price":            (0.135,   0.052,      0.11),
    "discount":         (0.86,    0.0,        0.85),
}
# fmt: on

FLAT, PHOTOGRAPH, MATERIALS = (
    Rule(**{name: row[column] for name, row in _TABLE.items()}) for column in range(3)
)


class PictureRule(NamedTuple):
    """How the survey of a picture is read."""

    # Between the flat column and the photographic one:
    texture: float = 0.09  # a drift of this share of the spread is halfway,
    light: float = 0.011  # but this share of the brightness may be uneven light,
    max_light: float = 0.15  # up to this share of the spread,
    rounding: float = 1.3  # and so many 8-bit levels of each band may be rounding and JPEG.

    # In a photograph:
    shade_weight: float = 0.73  # what brightness counts, where chroma counts 1.
    contrast_knee: float = 0.75  # Past this share of the spread, contrast counts as its logarithm,
    chroma_knee: float = 0.69  # and past this, chroma does.

    # In a flat picture, where the first two are shares of the spread:
    blend_depth: float = 0.085  # a pixel so far between its neighbours is a blend,
    edge_contrast: float = 0.22  # and one so far from a neighbour lies on an edge.
    noise_edge: float = 7.0  # This multiple of the noise is added to both.
    unseen_purity: float = 0.3  # Of a colour that the survey missed.
    min_pixels: float = 45.0  # `min_share` is at least this many pixels.

    min_levels: float = 1.95  # The blur is at least this many 8-bit levels.
    max_deviations: float = 1.6  # A class is lost if no centre is so near, by its own covariance.


class Constants(NamedTuple):
    """All that decides a picture's k."""

    flat: Rule = FLAT
    photograph: Rule = PHOTOGRAPH
    picture: PictureRule = PictureRule()


FITTED = Constants()
