from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import problem

CSV = """n,price,city,ok,day,code
1,2.5,"Oslo, N",true,2027-01-02,007
2, ,NA,FALSE,,12
,inf,,,2027-01-03,
"""


def test_an_upload_is_profiled_and_its_rows_come_back_as_they_were_read(api):
    dataset = api.post("/v1/datasets", files={"file": ("shops.csv", CSV)}).json()
    assert (dataset["name"], dataset["n_rows"]) == ("shops.csv", 3)
    assert [
        (c["name"], c["type"], c["n_missing"], c["n_distinct"]) for c in dataset["columns"]
    ] == [
        ("n", "number", 1, 2),
        ("price", "number", 1, 2),
        ("city", "category", 1, 2),
        ("ok", "boolean", 1, 2),
        ("day", "datetime", 1, 2),
        ("code", "category", 1, 2),
    ]
    assert [
        list(row.values()) for row in api.read_all(f"/v1/datasets/{dataset['id']}/rows", limit=2)
    ] == [
        [1, 2.5, "Oslo, N", True, "2027-01-02T00:00:00", "007"],
        [2, None, "NA", False, None, "12"],
        [None, "Infinity", None, None, "2027-01-03T00:00:00", None],
    ]
    assert api.read(f"/v1/datasets/{dataset['id']}") == dataset
    assert api.upload(CSV)["columns"] == dataset["columns"]


def test_datasets_are_listed_newest_first_and_deleted_with_their_files(api):
    first, second = api.upload(CSV, name="one"), api.upload(CSV, name="two")
    assert api.read_all("/v1/datasets", limit=1)[:2] == [second, first]
    files = set((api.folder / "data/datasets").iterdir())
    assert api.delete(f"/v1/datasets/{first['id']}").status_code == 204
    assert len(files - set((api.folder / "data/datasets").iterdir())) == 1
    problem(api.get(f"/v1/datasets/{first['id']}"), 404, "dataset_not_found")


def test_a_list_leaves_out_the_columns_of_a_wide_dataset(api):
    narrow, wide = (api.upload({f"x{at}": [1.5, 2.5] for at in range(n)}) for n in (100, 101))
    light = {"columns": None, "reading": wide["reading"] | {"columns": {}}}
    assert api.read("/v1/datasets", limit=2)["items"] == [wide | light, narrow]
    assert len(api.read(f"/v1/datasets/{wide['id']}")["columns"]) == wide["n_columns"] == 101


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "Line 3"),
        (b'a,b\n1,2\n"3,4\n', "Line 3"),
    ],
)
def test_an_unreadable_file_names_the_cause_and_stores_nothing(api, content, cause):
    def stored():
        return api.read_all("/v1/datasets"), set((api.folder / "data/datasets").iterdir())

    before = stored()
    assert cause in problem(api.post("/v1/datasets", content=content), 422)
    assert stored() == before


def test_a_dataset_is_renamed_without_being_read_again(api):
    dataset = api.upload(CSV, name="old")
    path, files = f"/v1/datasets/{dataset['id']}", set((api.folder / "data/datasets").iterdir())
    assert api.patch(path, json={"name": "new"}).json() == dataset | {"name": "new"}
    assert set((api.folder / "data/datasets").iterdir()) == files
    problem(api.patch(path, json={"name": "lost", "types": {"city": "number"}}), 422)
    assert api.patch(path, json={"types": {"n": "category"}}).json()["name"] == "new"


def test_a_dataset_can_be_read_while_it_is_corrected(plain_api):
    path = f"/v1/datasets/{plain_api.upload(CSV)['id']}"

    def correct():
        for kind in ["category", "number"] * 10:
            assert plain_api.patch(path, json={"types": {"n": kind}}).status_code == 200

    def read(part):
        while not correcting.done():
            assert plain_api.read(f"{path}/{part}")["items"]

    with ThreadPoolExecutor(5) as pool:
        correcting = pool.submit(correct)
        list(pool.map(read, ["rows", "distributions"] * 2))
    correcting.result()


def test_a_page_of_wide_rows_ends_early(plain_api):
    table = {f"x{at}": [at % 7 + row % 3 for row in range(300)] for at in range(1_000)}
    path = f"/v1/datasets/{plain_api.upload(table)['id']}/rows"
    page = plain_api.read(path, limit=300)
    rest = plain_api.read(path, limit=300, cursor=page["next_cursor"])
    assert (len(page["items"]), len(rest["items"]), rest["next_cursor"]) == (262, 38, None)


def test_a_form_without_the_file_field_says_what_to_send(api):
    assert "-F file=@" in problem(api.post("/v1/datasets", files={"table": ("a.csv", CSV)}), 422)
    broken = {"content-type": "multipart/form-data; boundary=x"}
    problem(api.post("/v1/datasets", content=b"nonsense", headers=broken), 422)


def test_any_column_name_stays_text(api):
    names = ["*", "^a.*$", "$round", "'; DROP TABLE jobs;--", "<b>größe</b>", "0"]
    table = {name: [(row + at) % 5 for row in range(30)] for at, name in enumerate(names)}
    dataset = api.upload(table)
    model = api.train(dataset_id=dataset["id"], target="*", method="tree")
    row = api.read(f"/v1/datasets/{dataset['id']}/rows")["items"][3]
    assert list(row) == names
    assert api.read(f"/v1/models/{model['id']}/predict", **row)["predictions"] == [3]


def test_every_sample_loads_in_one_call_and_only_once(api):
    for sample in api.read("/v1/samples")["items"]:
        dataset = api.post(f"/v1/samples/{sample['name']}").json()
        assert (dataset["id"], dataset["columns"][-1]["name"]) == (
            sample["dataset_id"],
            sample["target"],
        )
        assert api.post(f"/v1/samples/{sample['name']}").json() == dataset
    assert "'iris'" in problem(api.post("/v1/samples/irises"), 404)


def test_distributions_count_every_row(plain_api):
    table = {
        "amount": [*map(float, range(21)), None, float("inf")],
        "few": [3, 1, 3] * 7 + [2, 3],
        "word": [*"abcdefghijklmnopqrstt", "t", None],
        "day": [f"2026-01-{day:02}" for day in range(1, 22)] + [None] * 2,
        "vast": [1.7e308, -1.7e308, *range(21)],
        "empty": [None] * 23,
    }
    path = f"/v1/datasets/{plain_api.upload(table)['id']}/distributions"
    amount, few, word, day, vast, empty = plain_api.read_all(path, limit=4)
    assert amount["edges"] == pytest.approx(range(22)) and amount["typical"] == 10
    assert (amount["counts"], day["counts"]) == ([1] * 21, [1] * 19 + [2])
    assert (few["values"], few["counts"], few["typical"]) == ([1, 2, 3], [7, 1, 15], 3)
    assert (word["values"], word["counts"][:2]) == ([*"tabcdefghijk"], [3, 1])
    assert (day["edges"][0], day["typical"]) == ("2026-01-01T00:00:00", "2026-01-11T00:00:00")
    assert sum(vast["counts"]) == 23 and (empty["counts"], empty["typical"]) == ([], None)
