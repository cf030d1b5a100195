from playwright.sync_api import expect


def test_a_call_that_finds_the_service_busy_is_sent_again(visitor):
    visitor.provoked = {429}
    page = visitor.open("/")
    busy = {"status": 429, "code": "busy", "detail": "Busy."}
    page.route(
        "**/v1/datasets*",
        lambda route: route.fulfill(status=429, json=busy, headers={"Retry-After": "0"}),
        times=2,
    )
    visitor.upload("patient.csv", "x,y\n1,no\n2,yes\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("patient.csv")
    assert [each.method for each in visitor.requests].count("POST") == 3
