"""One declaration gives a flag, a keyword and a check."""

import inspect
from dataclasses import KW_ONLY

import click
import pytest

from glscluster import OptionError
from glscluster.options import (
    SWITCH,
    Options,
    choice,
    integer,
    option,
    option_group,
    with_keywords_of,
)
from glscluster.terminal.commands import command


@option_group()
class Brewing(Options):
    cups: int = option(1, integer(1, 9), "How many.")
    _: KW_ONLY
    with_milk: bool = option(True, SWITCH, "Add milk.")
    pot: str = option("clay", choice(["clay", "iron"]), "Which pot.", in_python="Any word.")


@with_keywords_of(Brewing)
def brew(tea, options):
    """Parameters
    ----------
    {options}
    """
    return tea, options.cups, options.with_milk, options.given


@command(Brewing)
@click.argument("tea")
def brew_command(tea, options):
    return brew.__wrapped__(tea, options)


def test_flags_and_keywords_give_the_same_options():
    typed = brew_command.main(["green", "--cups", "2", "--no-with-milk"], standalone_mode=False)
    assert typed == brew("green", 2, with_milk=False) == ("green", 2, False, {"cups", "with_milk"})
    assert brew_command.main(["green"], standalone_mode=False) == ("green", 1, True, set())


def test_both_are_checked_alike():
    with pytest.raises(OptionError, match="`cups=` must be a whole number from 1 to 9"):
        brew("green", cups=10)
    with pytest.raises(OptionError, match="`cups=` must be a whole number from 1 to 9"):
        brew_command.main(["green", "--cups", "10"], standalone_mode=False)


def test_help_shows_the_keywords():
    keywords = "cups: int = 1, *, with_milk: bool = True, pot: str = 'clay'"
    assert str(inspect.signature(brew)) == f"(tea, {keywords})"
    assert "cups : int, default 1\n    How many." in brew.__doc__
    assert "pot : {'clay', 'iron'}, default 'clay'\n    Which pot. Any word." in brew.__doc__
    assert "Any word" not in brew_command.get_help(click.Context(brew_command))


def test_options_are_frozen():
    with pytest.raises(AttributeError):
        Brewing().cups = 2


@pytest.mark.parametrize(
    ("positional", "named"), [((), {}), (("green", 2, False), {}), (("green", 2), {"cups": 3})]
)
def test_a_wrong_call_is_a_type_error(positional, named):
    with pytest.raises(TypeError):
        brew(*positional, **named)
