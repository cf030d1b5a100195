"""A dataset's page changes the dataset."""

from playwright.sync_api import expect


def test_a_dataset_is_renamed_and_its_missing_values_are_cleared(visitor, plain_api):
    dataset = plain_api.upload("x,y\n-1,a\n2,b\n3,a\n", missing_values="-1")
    page = visitor.open(f"/datasets/{dataset['id']}")
    visitor.press("Rename")
    page.get_by_role("dialog").get_by_label("Name").fill("<b>Shops</b>")
    visitor.press("Save")
    expect(page.locator("h1")).to_have_text("<b>Shops</b>")

    visitor.settled()
    visitor.unfold("Correct decimal marks")
    visitor.field("missing_values").fill("")
    visitor.press("Read the cells again")
    expect(visitor.card("First rows").locator("tbody td").first).to_have_text("-1")
