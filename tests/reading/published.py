"""Made-up tables in the layouts that agencies, survey tools and pandas write.

Each has a description, its text, and the names that its columns should get.
"""

import random

import pandas as pd

N_ROWS = 30


def quoted(*rows, end=""):
    return "".join(
        ",".join(f'"{cell}"' for cell in row) + (end if row else "") + "\n" for row in rows
    )


def layouts(seed=0):
    chance = random.Random(seed)

    def amounts(count):
        return [chance.randint(1_000, 900_000) for _ in range(count)]

    def places(count):
        return [[f"Land {chr(65 + row % 26)}{row}", *amounts(count)] for row in range(N_ROWS)]

    def flagged(row, number):
        return {3: ": ", 4: ": c", 5: f"{number} b", 6: f"{number} ep"}.get(row % 9, f"{number} ")

    def padded(width, *rows):
        return quoted(*([*row, *[""] * (width - len(row))] for row in rows))

    years = ["2020", "2021", "2022", "2023", "2024"]
    bank = [["Data Source", "Indicators"], [], ["Last Updated Date", "2026-01-25"], []]
    bank += [["Country Name", *years], *places(5)]
    readings = [f"{1990 + row},{chance.uniform(-1, 1):.2f}" for row in range(N_ROWS)]
    answers = [
        [f"2026-01-{row % 28 + 1:02} 10:00:00", chance.randint(9, 900), f"R_{row}x", "ab"[row % 2]]
        for row in range(N_ROWS)
    ]
    questions = ["StartDate", "Duration", "ResponseId", "Q1"]
    yield "development indicators", quoted(*bank, end=","), ["Country Name", *years]
    yield "the same from a sheet", padded(6, *bank), ["Country Name", *years]
    yield (
        "a databank's notes",
        padded(
            6, *bank[4:], [], [], ["Data from database: Indicators"], ["Last Updated: 01/25/26"]
        ),
        ["Country Name", *years],
    )
    yield (
        "flags, and years that count down",
        "unit,geo\\time\t2019 \t2018 \n"
        + "".join(
            f"NR,C{row}\t{flagged(row, a)}\t{flagged(row + 2, b)}\n"
            for row, (_, a, b) in enumerate(places(2))
        ),
        ["unit,geo\\time", "2019", "2018"],
    )
    yield (
        "a key to flags",
        padded(
            6,
            ["Data extracted on 04/01/2026 from [STAT]"],
            ["Dataset:", "Population"],
            ["Last updated:", "12/12/2025 23:00"],
            [],
            ["Time frequency", "", "Annual"],
            [],
            ["TIME", *years],
            *places(5),
            [],
            ["Special value"],
            [":", "not available"],
            ["Available flags:"],
            ["b", "break in time series"],
        ),
        ["TIME", *years],
    )
    yield (
        "a series under its metadata",
        quoted(
            ["Title", "Prices, annual rate"],
            ["CDID", "X7Y7"],
            ["Source dataset ID", "MM00"],
            ["PreUnit", ""],
            ["Unit", "%"],
            ["Release date", "17-01-2026"],
            ["Next release", "14 February 2026"],
            ["Important notes", ""],
            *(line.split(",") for line in readings),
        ),
        ["Title", "Prices, annual rate"],
    )
    yield (
        "a query's settings",
        quoted(
            ["Population estimates"],
            ["Copyright reserved"],
            ["Sex:", "Total"],
            ["Age:", "All ages"],
            [],
            ["area", "people"],
            [],
            *places(1),
            [],
            ["Figures may not sum because of rounding."],
        ),
        ["area", "people"],
    )
    yield (
        "codes above labels",
        quoted(
            ["NAME", "B01_001E", "B01_001M"],
            ["Geographic Area Name", "Estimate!!Total:", "Margin of Error!!Total:"],
            *places(2),
            end=",",
        ),
        ["NAME", "B01_001E", "B01_001M"],
    )
    yield (
        "merged headings and footnotes",
        padded(
            5,
            ["Annual Estimates of the Population"],
            ["Area", "Base", "Estimate"],
            ["", "", *years[:3]],
            *places(4),
            ["Note: The estimates start from a base that was counted in April."],
            ["Suggested Citation:"],
            ["Release Date: December 2025"],
        ),
        ["Area", "Base", *(f"Estimate {year}" for year in years[:3])],
    )
    yield (
        "lines of settings",
        "\n".join(
            [
                "Land and Ocean, January",
                "Units: Degrees Celsius",
                "Base Period: 1901-2000",
                "Missing: -999",
                "Year,Anomaly",
                *readings,
            ]
        ),
        ["Year", "Anomaly"],
    )
    yield (
        "more comments than rows",
        "\n".join(["# Use freely, with credit, and cite us"] * 70 + ["year,mean", *readings]),
        ["year", "mean"],
    )
    yield (
        "a site above its readings",
        "\n".join(
            ["latitude,longitude,elevation", "52.5,13.4,38.0", "", "year,mean", *readings],
        ),
        ["year", "mean"],
    )
    yield (
        "sentences with commas below",
        "\n".join(
            ["year,mean", *readings, "", "Source: ships, buoys, and stations", "Provisional"]
        ),
        ["year", "mean"],
    )
    yield (
        "dates as names",
        quoted(["Region", "1/22/26", "1/23/26", "1/24/26"], *places(3)),
        ["Region", "1/22/26", "1/23/26", "1/24/26"],
    )
    yield (
        "questions and import ids",
        quoted(
            questions,
            ["Start Date", "Duration (in seconds)", "Response ID", "Which do you like?"],
            [f'{{""ImportId"":""{name}""}}' for name in questions],
            *answers,
        ),
        questions,
    )
    yield (
        "choices under questions",
        quoted(
            ["Respondent ID", "Your age?", "Which pets?", "", "Why?"],
            ["", "Response", "Cat", "Dog", "Open-Ended Response"],
            *(
                [
                    1100 + row,
                    ["18-29", "30-44"][row % 2],
                    "Cat" * (row % 2),
                    "Dog" * (row % 3 > 0),
                    "x",
                ]
                for row in range(N_ROWS)
            ),
        ),
        [
            "Respondent ID",
            "Your age? Response",
            "Which pets? Cat",
            "Which pets? Dog",
            "Why? Open-Ended Response",
        ],
    )

    yield (
        "one answer to each question",
        quoted(
            ["Respondent ID", "Happy?", "Age"],
            ["", "Response", "Open-Ended Response"],
            *([1100 + row, ["Yes", "No"][row % 2], 20 + row] for row in range(N_ROWS)),
        ),
        ["Respondent ID", "Happy? Response", "Age Open-Ended Response"],
    )
    for names in (["2020 [YR2020]", "2021 [YR2021]"], ["2020*", "2021 (p)"]):
        yield f"years such as {names[0]}", quoted(["Area", *names], *places(2)), ["Area", *names]
    yield (
        "padded keys and values, and a rule below",
        padded(3, ["Station", "Oslo"], ["Elevation", 94], ["place", "a", "b"], *places(2))
        + "__________\nFrom 2011 on a new basis\n",
        ["place", "a", "b"],
    )

    frame = pd.DataFrame(
        {"shop": range(N_ROWS), "kind": "a", "x": amounts(N_ROWS), "y": amounts(N_ROWS)}
    )
    by_shop = frame.groupby("shop").agg({"x": ["min", "max"], "y": "sum"})
    levels = ["x min", "x max", "y sum"]
    yield "levels of columns", by_shop.to_csv(), ["shop", *levels]
    yield "levels with no index name", by_shop.reset_index(drop=True).to_csv(), levels
    yield (
        "levels both ways",
        frame.groupby(["shop", "kind"])
        .agg({"x": "min", "y": "sum"})
        .set_axis(pd.MultiIndex.from_tuples([("x", "min"), ("y", "sum")]), axis=1)
        .to_csv(),
        ["shop", "kind", "x min", "y sum"],
    )
    by_year = by_shop.set_axis(
        pd.MultiIndex.from_product([["x"], [2021, 2022, 2023]], names=[None, "year"]), axis=1
    )
    yield "a pivot", by_year.to_csv(), ["shop", "x 2021", "x 2022", "x 2023"]
    yield (
        "an index of two unnamed levels",
        frame.set_index(["shop", "kind"]).rename_axis([None, None]).to_csv(),
        ["column_1", "column_2", "x", "y"],
    )
