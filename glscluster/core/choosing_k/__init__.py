"""The paper's first step: a Gaussian mixture chooses k, for `cluster` and for `classify`.

`selection.py` is the rule, `rules.py` its constants, and `mixture.py` the fit. For a palette,
`survey.py` measures an image's edges, noise and texture, and `choice.py` applies the rule to it.
"""
