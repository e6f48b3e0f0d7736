import io

import openpyxl
import pytest
import streamlit as st

from robustkm.dashboard.components import likert_scores
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY
from tests.helpers import READING_CASES, TRANSACTION_CASES

SHOPS_CSV = "shop,sales,staff\n" + "".join(
    f"Shop {chr(65 + row)},{(row * 37) % 101}.5,{999 if row == 3 else (row * 3) % 7 + 1}\n" for row in range(24)
)


def upload_data(app, data, name="shops.csv"):
    app.file_uploader[0].upload(name, data.encode() if isinstance(data, str) else data).run()
    assert not app.exception


def select_tab(app, title):
    app.session_state["connection"].client.ui_state.selected_tabs["data-tabs"] = title
    return app.run()


def get_page_text(app):
    texts = (*app.markdown, *app.caption, *app.warning)
    return " ".join(text.value for text in texts).replace("\\", "").replace("\u2060", "")


@pytest.fixture
def app(open_app):
    return open_app("data")


def test_column_settings_persist_across_pages_and_reparsing(app, get_workspace):
    upload_data(app, SHOPS_CSV)
    app.checkbox(key="log-sales").check().run()
    app.segmented_control(key="role-shop").set_value("ignore").run()
    app.switch_page("pages/watch.py").run().switch_page("pages/data.py").run()
    select_tab(app, "Reading options").text_input(key="read-missing_codes").set_value("999").run()
    assert "1 with gaps" in get_page_text(app)
    assert select_tab(app, "Columns").checkbox(key="log-sales").value
    assert app.segmented_control(key="role-shop").value == "ignore"
    select_tab(app, "Gaps and scaling").segmented_control(key="missing").set_value("drop").run()
    assert "23 grouped" in get_page_text(app)
    app.button(key="read-undo-missing_codes").click().run()
    assert get_workspace(app).table.frame["staff"].max() == 999
    assert select_tab(app, "Reading options").text_input(key="read-missing_codes").value == ""


def test_rfm_options_are_inferred_and_editable(app, get_workspace):
    upload_data(app, (TRANSACTION_CASES / "log-order-total.csv").read_bytes())
    app.button(key="question-0-per-0").click().run()
    selected_columns = [app.selectbox(key=f"read-log-{label}").value for label in ("Date", "Order", "Spend")]
    assert selected_columns == ["Order Date", "Order ID", "Order Total"]
    app.selectbox(key="read-log-Spend").set_value("Item Price").run()
    assert get_workspace(app).table.frame.Spend[0] < 678
    select_tab(app, "Rows").selectbox(key="read-log-Counted").set_value("Quantity").run()
    assert get_workspace(app).table.frame.Spend[0] == 678.06


def test_aggregation_is_applied_and_undone_with_one_click(app, get_workspace):
    upload_data(app, (READING_CASES / "long.csv").read_bytes())
    app.button(key="question-0-per-0").click().run()
    assert get_workspace(app).table.frame.shape == (15, 5)
    select_tab(app, "Rows").selectbox(key="read-spread").set_value("\n").run()
    assert "Mean score" in get_workspace(app).table.frame
    app.button(key="read-undo-per").click().run()
    assert len(get_workspace(app).table.frame) == 60


def test_likert_order_applies_to_all_columns_with_that_scale(app, get_workspace, monkeypatch):
    monkeypatch.setattr(likert_scores, "render_lazy_expander", st.expander)
    scale = ["Nunca", "A veces", "Siempre"]
    upload_data(app, "a,b,c\n" + "".join(f"{scale[n % 3]},{scale[n % 2]},{scale[n // 10]}\n" for n in range(30)))
    picker = next(widget for widget in app.multiselect if widget.key.startswith("question-0"))
    picker.set_value(scale).run()
    app.button(key=picker.key.replace("-order", "-go")).click().run()
    assert get_workspace(app).table.frame.iloc[2].tolist() == [3, 1, 1]

    def set_score(label, value):
        app.run()
        number_input = next(widget for widget in app.number_input if widget.label == label)
        number_input.set_value(value)
        app.button(key=f"{number_input.key.rpartition('-')[0]}-go").click().run()
        return get_workspace(app).table.frame.iloc[2].tolist()

    assert set_score("Siempre", 10) == [10, 1, 1]
    assert set_score("Siempre", 1) == [10, 1, 1]
    assert "both score 1" in app.error[0].value


def test_read_options_can_be_set_for_one_column(app, get_workspace):
    upload_data(app, SHOPS_CSV)
    select_tab(app, "Reading options").selectbox(key="read-column").set_value("staff").run()
    app.text_input(key="read-missing_in").set_value("999").run()
    assert get_workspace(app).table.frame["staff"].max() == 7
    app.selectbox(key="read-kind").set_value("text").run()
    assert get_workspace(app).table.frame["staff"].dtype == "str"


def test_suspected_sentinel_becomes_missing_only_in_its_column(app, get_workspace):
    upload_data(app, "pulse,pay\n" + "".join(f"{60 + n % 19 if n % 12 else 999},{980 + n % 41}\n" for n in range(96)))
    app.button(key="question-0-missing_in-0").click().run()
    assert get_workspace(app).table.frame.isna().sum().tolist() == [8, 0]


def test_automatic_log_transforms_are_reported_and_can_be_toggled(open_app, get_workspace):
    app = open_app("data", sample="spending")
    assert "on a log scale" in get_page_text(app)
    app.button(key="log-scales").click().run()
    assert not any(column.log_transform for column in get_workspace(app).displayed_run.features.columns)
    app.button(key="log-scales").click().run()
    assert app.checkbox(key="log-Drinks").value


def test_pasted_data_is_parsed(app):
    app.text_area(key="pasted").set_value(SHOPS_CSV.replace(",", "\t"))
    app.button(key="use-pasted").click().run()
    assert "24 rows read" in get_page_text(app)


def test_rejected_upload_loads_with_an_override_and_is_rejected_after_undo(app, get_workspace):
    upload_data(app, "name\trevenue\n" + "".join(f"s{n}\t{n},8{n}7\n" for n in range(1, 10)))
    assert "is not loaded yet" in get_page_text(app)
    app.selectbox(key="read-decimal").set_value(",").run()
    assert get_workspace(app).table.frame["revenue"][0] == 1.817
    app.button(key="read-undo-decimal").click().run()
    assert "is not loaded yet" in get_page_text(app)


def test_another_sheet_of_a_rejected_workbook_can_be_selected(app, get_workspace):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append([f"heading {number}" for number in range(600)])
    workbook.create_sheet("Shops")
    for line in SHOPS_CSV.splitlines():
        workbook["Shops"].append(line.split(","))
    workbook.save(file)
    upload_data(app, file.getvalue(), "shops.xlsx")
    assert app.error
    app.selectbox(key="read-sheet").set_value("Shops").run()
    assert get_workspace(app).table.frame.shape == (24, 3)


def test_fallback_button_clusters_an_all_text_file_despite_a_numeric_initialiser(open_app):
    app = open_app("data", init="ikm-od")
    upload_data(app, (SAMPLE_DATA_DIRECTORY / "survey.csv").read_bytes())
    assert "Every column holds text" in get_page_text(app)
    app.button(key="rescue").click().run()
    assert "400 grouped" in get_page_text(app)
    assert "**Fuzzy K-modes** takes over" in get_page_text(app)


def test_wide_table_supports_pagination_search_and_bulk_roles(app, get_workspace):
    app.query_params.update(file="yours", k="2")  # the upload inherits K from the link
    app.run()
    names = [f"{kind} {number}" for kind in ("height", "weight") for number in range(250)]
    rows = (
        [f"{((row + 1) ** 2 * (column + 1) ** 3 + row * column) % 521}.{row}" for column in range(500)]
        for row in range(30)
    )
    upload_data(app, "\n".join(map(",".join, (names, *rows))))
    assert sum(control.key.startswith("role-") for control in app.segmented_control) == 15
    app.pagination[0].set_value(34).run()
    assert app.segmented_control(key="role-weight 249").value == "group"
    app.text_input(key="column-search").set_value("WEIGHT").run()
    app.menu_button(key="role-for-all").click("ignore").run()
    assert get_workspace(app).displayed_run.features.names == names[:250]
