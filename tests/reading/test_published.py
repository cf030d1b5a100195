"""Layouts as they are published, and advice that works when a file is refused."""

import random
import re

import pytest

from stumpwork.errors import InvalidInputError
from stumpwork.reading.options import ReadOptions
from tests.reading.files import Opened
from tests.reading.published import N_ROWS, layouts

LAYOUTS = {description: (text, names) for description, text, names in layouts()}


@pytest.mark.parametrize(("text", "names"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_published_layout_is_read_with_no_options_and_again_like_itself(text, names):
    opened = Opened(text)
    assert (opened.names, len(opened.table.frame)) == (names, N_ROWS)
    assert "number" in opened.types and "ambiguous_column" not in opened.warnings
    assert Opened(text, like=opened).columns == opened.columns


ABOVE = [[], ["Sales"], ["Sales, by shop", ""], ["Source:,tills", "Made:,2026-01-31", ""], ["# a"]]
SECOND_ROWS = [[], [], [",,kg,EUR"], ["where,when,how many,how much", ",,kg,EUR"]]
BELOW = ["Source: us", "All shops,,,", "Sum,,{n},{x}", "Aim,,9,9.5", "", "a, b, c, d, e, f", "Z,9"]
ODD_ROWS = ["Z,9", "Z,2026-01-01,1,2,3", "", "Z,soon,ask,1.5", 'Z,2026-01-01,"1,250",2']
DAYS = ["2026-{1:02}-{0:02}", "{0:02}/{1:02}/2026", "{0}/{1}/55", "{0:02}/1{1}/2026"]
AMOUNTS = ["{}.25", '"{},250"', "{}.250", '"{},5"', "{}.10"]
GIVEN = [{}] * 6 + [{"decimal": ","}, {"decimal": "."}, {"date_order": "mdy"}, {"delimiter": ";"}]
GIVEN += [{"second_row": "units"}, {"ragged_rows": "fill"}]
_OPTION = "|".join(ReadOptions.model_fields)
_ADVICE = re.compile(
    rf"\b({_OPTION})=(.+?)(?=[.,]? (?:or|to|if|second_row|skip_rows)\b|\.?$)|Leave ({_OPTION}) out"
)


def messy_file(chance):
    day, amount = chance.choice(DAYS), chance.choice(AMOUNTS)
    numbers = [
        (chance.randint(1, 900), chance.randint(1, 900)) for _ in range(chance.choice([6, 30]))
    ]
    rows = [
        f"shop {at % 4},{day.format(at % 9 + 1, at % 5 + 1)},{n},{amount.format(x)}"
        for at, (n, x) in enumerate(numbers)
    ]
    for row in chance.sample(ODD_ROWS, chance.choice([0, 0, 1, 2])):
        rows.insert(chance.randrange(2, len(rows)), row)
    n, x = map(sum, zip(*numbers, strict=True))
    below = [line.format(n=n, x=x) for line in chance.sample(BELOW, chance.randint(0, 3))]
    top = [*chance.choice(ABOVE), "shop,day,n,x", *chance.choice(SECOND_ROWS)]
    return "\n".join([*top, *rows, *below]) + "\n"


def objection(text, options):
    """What stops the upload, or else training."""
    try:
        table = Opened(text, **options).table
    except InvalidInputError as error:
        return error.message
    return next((each.warnings[-1].message for each in table.columns if each.unsettled), None)


def followed(options, advice):
    key, value, unwanted = advice
    if unwanted:
        return {key: value for key, value in options.items() if key != unwanted}
    if key == "types":
        return options | {key: options.get(key, {}) | dict([value.split(":")])}
    return options | {key: [*options.get(key, []), value] if key == "missing_values" else value}


@pytest.mark.parametrize("block", range(5))
def test_whatever_a_refusal_advises_settles_it(block):
    """Each remedy removes its objection, and following any of them ends in a table."""
    n_followed = 0
    for seed in range(30 * block, 30 * block + 30):
        chance = random.Random(seed)
        text, options = messy_file(chance), chance.choice(GIVEN)
        seen, message = [], objection(text, options)
        while message:
            seen.append(message)
            ways = [followed(options, advice) for advice in _ADVICE.findall(message)]
            outcomes = [(way, objection(text, way)) for way in ways]
            assert outcomes and len(seen) < 20, (seed, options, message)
            assert all(outcome != message for _, outcome in outcomes), (seed, options, message)
            options, message = chance.choice(outcomes)
            n_followed += 1
    assert n_followed > 20
