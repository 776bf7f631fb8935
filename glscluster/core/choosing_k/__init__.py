"""The paper's first step: a Gaussian mixture chooses k, for `cluster` and for `classify`.

`rules.py` has the constants, `selection.py` the model, and `mixture.py` its fit. For a palette,
`survey.py` says what a picture's layout adds to its colours, and `choice.py` gives each class a
centre.
"""
