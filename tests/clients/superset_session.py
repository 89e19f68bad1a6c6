"""Makes the requests that Superset's pages make. Its arguments are a query and the URLs of databases."""

import json
import secrets
import sys
from typing import Any

from flask_appbuilder import Model
from superset import db
from superset.app import create_app


def log_in() -> Any:
    """Sets Superset up as `superset init` does, but skips its hundreds of migrations. Gives an admin's browser."""
    app, password = create_app(), secrets.token_hex()
    with app.app_context():
        Model.metadata.create_all(db.engine)
        security = app.appbuilder.sm
        admin = security.add_role("Admin")
        app.appbuilder.add_permissions(update_perms=True)
        security.create_custom_permissions()
        admin.permissions = db.session.query(security.permissionview_model).all()
        security.add_user("admin", "An", "Admin", "admin@example.com", admin, password)
    browser = app.test_client()
    browser.post("/login/", data={"username": "admin", "password": password})
    return browser


def explore(browser: Any, url: str, every_type: str) -> dict[str, Any]:
    def request(path: str, body: dict[str, Any] | None = None) -> Any:
        response = browser.open(f"/api/v1/{path}", method="POST" if body else "GET", json=body)
        assert response.status_code in [200, 201], f"{path}: {response.status} {response.text}"
        return response.json

    connection = {"database_name": secrets.token_hex(4), "sqlalchemy_uri": url}
    request("database/test_connection/", connection)
    database = request("database/", connection)["id"]
    assert "public" in request(f"database/{database}/schemas/")["result"]
    tables = request(f"database/{database}/tables/?q=(schema_name:public)")["result"]
    columns = request(f"database/{database}/table_metadata/?name=kinds&schema=public")["columns"]
    rows = request("sqllab/execute/", {"database_id": database, "schema": "public", "sql": every_type})["data"]

    dataset = request("dataset/", {"database": database, "schema": "public", "table_name": "orders"})["id"]
    month = {"label": "placed", "sqlExpression": "placed", "columnType": "BASE_AXIS", "timeGrain": "P1M"}
    spent = {"label": "spent", "expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "total"}}
    query = {"columns": [month], "metrics": [spent], "orderby": [["placed", True]], "row_limit": 100}
    query["filters"] = [{"col": "placed", "op": "TEMPORAL_RANGE", "val": "2024-01-01 : 2025-01-01"}]
    [chart] = request("chart/data", {"datasource": {"id": dataset, "type": "table"}, "queries": [query]})["result"]
    return {"tables": tables, "columns": columns, "rows": rows, "chart": chart["data"]}


if __name__ == "__main__":
    admin_browser = log_in()
    print(json.dumps({url: explore(admin_browser, url, sys.argv[1]) for url in sys.argv[2:]}))
