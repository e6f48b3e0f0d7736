from tests.helpers import CLUSTERING_CASES

CUSTOMERS_CSV = (CLUSTERING_CASES / "customers.csv").read_bytes()


def test_member_search_finds_customer_and_highlights_point(open_app, upload_file):
    app = upload_file(open_app("groups"), CUSTOMERS_CSV)

    def is_point_highlighted():
        return "circle-open" in app.get("plotly_chart")[0].proto.spec

    app.text_input(key="member-search").set_value("151").run()
    [matches] = app.dataframe
    assert matches.value["Row"].tolist() == [350, 151] and not is_point_highlighted()
    app.text_input(key="member-search").set_value("Olga Weber").run()
    assert app.dataframe[0].value.iloc[:, :3].to_numpy().tolist() == [["151", "Olga", "Weber"]]
    assert is_point_highlighted()


def test_ambiguous_number_lists_both_matches_and_selects_neither(open_app, upload_file, get_workspace):
    app = upload_file(open_app("outliers"), CUSTOMERS_CSV)
    assert list(app.dataframe[0].value)[:3] == ["Name", "First name", "Last name"]
    app.text_input(key="find-row").set_value("151").run()
    keys = {button.key for button in app.button}
    assert {"match-349", "match-150"} <= keys and "exclude-row" not in keys
    app.text_input(key="find-row").set_value("weber olga").run()
    app.button(key="exclude-row").click().run()
    assert get_workspace(app).settings.exclude_rows == (349,)


def test_unclustered_rows_are_listed_and_searchable(open_app):
    app = open_app("groups", sample="penguins")
    app.selectbox(key="members-of").set_value(-1).run()
    assert app.dataframe[0].value["Row"].tolist() == ["Row 4", "Row 272"]
    app.text_input(key="member-search").set_value("272").run()
    assert app.dataframe[0].value["Group"].tolist() == ["No group"]
    app = open_app("outliers", sample="penguins")
    app.text_input(key="find-row").set_value("4").run()
    assert "took no part" in app.warning[0].value and not app.subheader
